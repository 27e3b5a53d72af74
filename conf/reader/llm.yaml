# Any OpenAI-compatible server. The judge's will do.
_target_: memories.ledger.llm_reader.LlmReader
url: http://localhost:8000/v1
model: Qwen/Qwen3-VL-32B-Instruct
key_env: null
max_tokens: 1024 # null leaves the field out of the request
temperature: 0 # likewise
extra: {} # more fields
timeout: 300
retries: 4
backoff: 1.0
