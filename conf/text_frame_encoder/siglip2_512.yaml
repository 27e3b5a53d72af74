defaults: [siglip2_224, _self_]

model: google/siglip2-base-patch16-512
