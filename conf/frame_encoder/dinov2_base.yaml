defaults: [dinov2_small, _self_]

model: facebook/dinov2-base
