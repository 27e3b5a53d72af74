_target_: memories.SegDino
frame_encoder: ${frame_encoder}
keyframes: 3
prompt_encoder: ${prompt_encoder}
shortlist: 5
spread: false
index_device: ${index_device}
evict: oldest
