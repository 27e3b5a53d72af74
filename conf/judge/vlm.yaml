# The paper's judge, on a vLLM server, which examples/serve_judge.sh starts.
_target_: analysis.judges.vlm.VlmJudge
url: http://localhost:8000/v1
model: Qwen/Qwen3-VL-32B-Instruct
key_env: null # the variable that holds the key, if the server wants one
mode: roster # or yes_no: one question per entry, for small models
frames: 10
max_side: 832
max_tokens: 1536 # null leaves the field out of the request
temperature: 0 # likewise
extra: {} # more fields, such as judge.extra.max_completion_tokens=4096
schema: true # send response_format
concurrency: 8
timeout: 300
retries: 4
backoff: 1.0
