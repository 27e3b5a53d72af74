# OpenAI's hosted image models. They take no seed, so a probe could show little for its cost.
defaults: [server, _self_]

url: https://api.openai.com/v1
model: gpt-image-2.6-flare
width: 1536
height: 864
image_field: image[]
extra:
  seed: null
  response_format: null
  quality: medium
probe: false
