_target_: memories.LastSeen
evict: oldest
