_target_: generators.WanImageToVideo
model: Wan-AI/Wan2.2-TI2V-5B-Diffusers
revision: null
width: 1280
height: 704
frames: 121
fps: 24
steps: 50
guidance: 5.0
negative_prompt: ""
shift: null # of the noise levels; by default the model's own, and 5 for Turbo
lead_in: "A beautiful cinematic video of "
device: ${device}
dtype: bfloat16
offload: ${offload}
attention: sdpa # or one of diffusers' backends: see docs/gpu.md
compile: ${compile}
vae_dtype: float32
decode_dtype: ${.dtype} # null decodes in vae_dtype
vae_tiling: ${vae_tiling}
version: 2 # of decoding and resizing; studies that were begun with 1 keep it
