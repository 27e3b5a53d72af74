_target_: memories.FieldOfView
age_penalty: 0 # WorldMem's is 0.2
evict: oldest
