# The models of `memreel revisit`. These are the published ones: with another `model`, a metric's
# columns carry that model's name.
device: cpu
research_python: null # the interpreter that has ImageReward and VBench; see docs/revisit.md

models:
  dino:
    _target_: adapters.encoders.PatchEncoder
    model: facebook/dinov2-base
    device: ${device}
  clip:
    _target_: adapters.plain_gelu.GeluEncoder
    model: openai/clip-vit-base-patch32
    device: ${device}
  depth:
    _target_: adapters.backbones.DepthEstimator
    model: depth-anything/Depth-Anything-V2-Small-hf
    device: ${device}
  sam:
    _target_: adapters.backbones.Segmenter
    model: facebook/sam3
    device: ${device}
  lpips:
    _target_: adapters.perceptual.Lpips
    net: alex
    device: ${device}
  aesthetic:
    _target_: adapters.perceptual.ImageScorer
    metric: laion_aes
    scale: 10
    device: ${device}
  aesthetic_gelu: # the same weights, as MemoBench builds them
    _target_: adapters.plain_gelu.GeluScorer
    metric: ${..aesthetic.metric}
    scale: ${..aesthetic.scale}
    device: ${..aesthetic.device}
  clipiqa:
    _target_: adapters.perceptual.ImageScorer
    metric: clipiqa+
    scale: 1
    device: ${device}
  musiq:
    _target_: adapters.perceptual.ImageScorer
    metric: musiq-spaq
    scale: 100
    device: ${device}
  raft:
    _target_: adapters.torchvision_models.Raft
    model: C_T_SKHT_V2
    iterations: 12
    device: ${device}
  raft_things:
    _target_: adapters.torchvision_models.Raft
    model: C_T_V1 # torchvision's port of raft-things.pth
    iterations: 20
    device: ${device}
  vgg:
    _target_: adapters.torchvision_models.VggStyle
    short_side: 512 # as published with CUDA; without, it uses 128
    device: ${device}
  reward:
    _target_: adapters.research_packages.ImageReward
    model: ImageReward-v1.0
    python: ${research_python}
    device: ${device}
  poses:
    _target_: adapters.research_packages.MapAnything
    model: facebook/map-anything-apache
    device: ${device}
  amt:
    _target_: adapters.research_packages.FrameInterpolator
    path: ~/.cache/vbench/amt_model/amt-s.pth
    python: ${research_python}
    device: ${device}
  vlm:
    _target_: analysis.revisit.memobench.vqa.Answerer
    url: null # any OpenAI-compatible server
    model: gemini-3.1-pro-preview
    key_env: null
    frames: 16
    max_side: 832
    max_tokens: 4096
    timeout: 300
    retries: 4
    backoff: 1.0
