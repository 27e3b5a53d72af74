# @package _global_
# One GPU with 24 GB. The two pipelines take turns on it.
defaults:
  - override /keyframe: flux_klein_4b
  - override /video: wan_turbo
  - override /prompt_encoder: qwen3_600m
  - override /text_frame_encoder: siglip2_512
  - override /frame_encoder: dinov2_base
  - override /judge: local_vlm_8b
  - override /locator: grounding_dino
  - override /reader: local_llm_8b

device: cuda
offload: model
