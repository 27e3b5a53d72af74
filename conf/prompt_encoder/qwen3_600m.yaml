defaults: [minilm, _self_]

model: Qwen/Qwen3-Embedding-0.6B
pooling: last
# The model's stock instruction.
query_prefix: "Instruct: Given a web search query, retrieve relevant passages that answer the query\nQuery:"
max_tokens: 512
dtype: float16
