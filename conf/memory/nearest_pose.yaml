_target_: memories.NearestPose
evict: oldest
