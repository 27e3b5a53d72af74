# The paper's second judge.
defaults: [vlm, _self_]

model: OpenGVLab/InternVL3_5-30B-A3B
