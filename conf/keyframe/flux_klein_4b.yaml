_target_: generators.FluxKlein
model: black-forest-labs/FLUX.2-klein-4B
revision: null
kv: false
width: 832
height: 480
steps: 4
guidance: 1.0
style: cinematic film still
caption_template: "Image {number} shows {caption}." # a line for each captioned reference, or null
device: ${device}
dtype: bfloat16
offload: ${offload}
attention: sdpa # or one of diffusers' backends: see docs/gpu.md
compile: ${compile}
