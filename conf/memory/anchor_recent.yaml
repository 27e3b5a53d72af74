_target_: memories.AnchorRecent
anchors: 3
evict: oldest
