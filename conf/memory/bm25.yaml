_target_: memories.Bm25
