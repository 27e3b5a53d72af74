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
compile: false # the transformer's repeated blocks
cache: ${cache} # encoded prompts
cache_gib: ${cache_gib}
vae_dtype: float32
decode_dtype: null # bfloat16 decodes faster, in half the memory
vae_tiling: ${vae_tiling}
