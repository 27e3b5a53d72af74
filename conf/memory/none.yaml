_target_: memories.NoMemory
