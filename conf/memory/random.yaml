_target_: memories.RandomStills
