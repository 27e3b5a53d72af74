_target_: memories.SegUniform
prompt_encoder: ${prompt_encoder}
shortlist: 5
spread: false
index_device: ${index_device}
evict: oldest
