_target_: memories.RandomStills
evict: oldest
