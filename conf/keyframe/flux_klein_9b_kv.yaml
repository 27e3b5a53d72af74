defaults: [flux_klein_4b, _self_]

model: black-forest-labs/FLUX.2-klein-9b-kv
kv: true
