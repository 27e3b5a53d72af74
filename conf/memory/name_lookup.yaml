_target_: memories.NameLookup
evict: oldest
