_target_: adapters.FrameEncoder
model: facebook/dinov2-small
revision: null
dtype: float32
device: ${device}
cache: ${cache}
cache_gib: ${cache_gib}
