defaults: [dinov2_small, _self_]

model: facebook/dinov3-vitb16-pretrain-lvd1689m
