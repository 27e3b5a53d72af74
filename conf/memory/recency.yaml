_target_: memories.Recency
