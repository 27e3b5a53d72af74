# A multilingual model for a GPU. It is freed before the generator loads.
defaults: [local_llm, _self_]

model: Qwen/Qwen3-VL-8B-Instruct
dtype: bfloat16
entailer: null
