# The paper's judge, on a card with 80 GB.
defaults: [local_vlm_8b, _self_]

model: Qwen/Qwen3-VL-32B-Instruct
