_target_: generators.ComfyVideo
url: http://localhost:8188 # or a list of replicas
workflow: wan22_5b # a file from ComfyUI's Export (API), or this bundled one
key_env: null # the variable that holds the key, if a proxy wants one
width: null # null keeps the workflow's own
height: null
frames: null
fps: null
probe: true # test that it heeds the seed and the pictures
concurrency: ${concurrency}
timeout: 3600
patience: 1200 # seconds for which an outage is waited out
retries: 4
backoff: 1.0
