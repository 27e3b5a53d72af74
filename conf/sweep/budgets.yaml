# @package _global_
# The paper's budget sweep, with the baseline.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      memory: none,frame_text,seg_uniform,seg_dino,seg_frame
      budget: 1,2,4,8,16
