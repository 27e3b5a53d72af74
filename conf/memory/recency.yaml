_target_: memories.Recency
evict: oldest
