_target_: memories.Bm25
evict: oldest
