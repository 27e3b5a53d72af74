_target_: memories.SegFrame
text_frame_encoder: ${text_frame_encoder}
prompt_encoder: ${prompt_encoder}
shortlist: 5
spread: false
index_device: ${index_device}
evict: oldest
