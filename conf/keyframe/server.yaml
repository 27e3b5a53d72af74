_target_: generators.ServedPainter
url: http://localhost:8000/v1 # or a list of replicas
model: null # needed where the server has several
key_env: null # the variable that holds the key, if the server wants one
width: 832
height: 480
steps: null # null leaves a field out of the request
guidance: null
caption_template: "Image {number} shows {caption}." # a line for each captioned reference, or null
image_field: image # the name under which references are uploaded
extra: {} # more fields, or null for one to leave out
probe: true # test that it heeds the seed and the pictures
concurrency: ${concurrency}
timeout: 600
patience: 1200 # seconds for which an outage is waited out
retries: 4
backoff: 1.0
