# A judge that fits a 24 GB card, once the rollout has left it.
defaults: [local_vlm, _self_]

model: Qwen/Qwen3-VL-8B-Instruct
dtype: bfloat16
mode: roster
frames: 10
max_side: 832
