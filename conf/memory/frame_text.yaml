_target_: memories.FrameText
text_frame_encoder: ${text_frame_encoder}
index_device: ${index_device}
evict: oldest
