# @package _global_
# The paper's six conditions.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      memory: none,last_seen,frame_text,seg_uniform,seg_dino,seg_frame
