# A judge that fits a 24 GB card, once the rollout has left it. docs/gpu.md has the `vllm serve` line.
defaults: [vlm, _self_]

model: Qwen/Qwen3-VL-8B-Instruct
concurrency: 4
