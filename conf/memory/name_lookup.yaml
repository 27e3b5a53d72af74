_target_: memories.NameLookup
