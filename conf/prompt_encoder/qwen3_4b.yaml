defaults: [qwen3_600m, _self_]

model: Qwen/Qwen3-Embedding-4B
