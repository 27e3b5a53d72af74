# @package _global_
# The paper's models, on one GPU with 80 GB.
defaults:
  - override /keyframe: flux_klein_9b_kv
  - override /video: wan_turbo
  - override /prompt_encoder: qwen3_4b
  - override /text_frame_encoder: siglip2_512
  - override /frame_encoder: dinov3_base
  - override /judge: local_vlm_32b
  - override /locator: grounding_dino
  - override /reader: local_llm_8b

device: cuda
turbo_shift: 8 # as Turbo's own pipeline, which the paper used, samples
