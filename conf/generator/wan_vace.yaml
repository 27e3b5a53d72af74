_target_: generators.WanVace
model: Wan-AI/Wan2.1-VACE-1.3B-diffusers
revision: null
width: 832
height: 480
frames: 81
fps: 16
steps: 30
guidance: 5.0
negative_prompt: ""
shift: null
device: cuda
dtype: bfloat16
offload: ${offload}
attention: sdpa # or one of diffusers' backends: see docs/gpu.md
compile: ${compile}
vae_dtype: float32
decode_dtype: ${.dtype} # null decodes in vae_dtype
vae_tiling: ${vae_tiling}
version: 2 # of decoding and resizing; studies that were begun with 1 keep it
