_target_: adapters.TextFrameEncoder
model: google/siglip2-base-patch16-224
revision: null
dtype: float32
device: ${device}
cache: ${cache}
cache_gib: ${cache_gib}
