generator_ckpt: base.pt
seed: 1
