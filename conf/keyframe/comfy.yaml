_target_: generators.ComfyPainter
url: http://localhost:8188 # or a list of replicas
workflow: flux2_klein_4b # a file from ComfyUI's Export (API), or this bundled one
key_env: null # the variable that holds the key, if a proxy wants one
width: null # null keeps the workflow's own
height: null
caption_template: "Image {number} shows {caption}." # a line for each captioned reference, or null
probe: true # test that it heeds the seed and the pictures
concurrency: ${concurrency}
timeout: 3600
patience: 1200 # seconds for which an outage is waited out
retries: 4
backoff: 1.0
