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
lead_in: "A beautiful cinematic video of "
device: ${device}
dtype: bfloat16
offload: ${offload}
attention: sdpa # or xformers
vae_dtype: float32
vae_tiling: ${vae_tiling}
