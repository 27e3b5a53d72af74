_target_: memories.LastSeen
