_target_: generators.ServedVideo
url: http://localhost:8000/v1 # or a list of replicas
model: null # needed where the server has several
key_env: null # the variable that holds the key, if the server wants one
width: null # by default the keyframe's
height: null
frames: 121
fps: 24
steps: null # null leaves a field out of the request
guidance: null
extra: {} # more fields, or null for one to leave out
probe: true # test that it heeds the seed and the pictures
concurrency: ${concurrency}
timeout: 3600
patience: 1200 # seconds for which an outage is waited out
retries: 4
backoff: 1.0
