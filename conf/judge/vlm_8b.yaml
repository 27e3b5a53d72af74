# A judge that fits a 24 GB card, once the rollout has left it. docs/judges.md says how to serve it.
defaults: [vlm, _self_]

model: Qwen/Qwen3-VL-8B-Instruct
concurrency: 4
