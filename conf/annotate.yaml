# Settings of `memreel annotate`.
defaults:
  - text_frame_encoder: siglip2_224
  - frame_encoder: dinov2_small
  - locator: detr
  - _self_

device: cpu
cache: null # each segment is embedded once
cache_gib: 4

drafter: &server # any OpenAI-compatible server
  _target_: analysis.annotation.by_server.ServedAnnotator
  url: null
  model: Qwen/Qwen3-VL-32B-Instruct
  key_env: null
  frames: 8
  max_side: 832
  max_tokens: 2048
  temperature: 0
  extra: {}
  schema: true
  timeout: 300
  retries: 4
  backoff: 1.0

reviewer: *server # the second model, if it is given a url

pictures:
  _target_: analysis.annotation.by_pictures.PictureAnnotator
  locator: ${locator}
  frame_encoder: ${frame_encoder}
  frames: 3
  threshold: 0.5 # the least cosine with an entity's picture
