#!/usr/bin/env bash
# Serves a Qwen3-VL judge with vLLM: serve_judge.sh MODEL [OPTION...]
# It listens on this machine only. Before adding --host, set VLLM_API_KEY.
set -euo pipefail
exec vllm serve "$1" --host 127.0.0.1 --max-model-len 16384 \
    --limit-mm-per-prompt '{"image": 16, "video": 0}' \
    --mm-processor-kwargs '{"max_pixels": 692224}' \
    --structured-outputs-config '{"backend": "xgrammar", "disable_any_whitespace": true}' "${@:2}"
