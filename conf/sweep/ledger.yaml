# @package _global_
# The ledger against the paper's memories and three controls.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      memory: none,cards,bm25,name_lookup,frame_text,seg_uniform,seg_dino,seg_frame,ledger
      seed: 1,2,3
      stories: "[last_ferry,moon_orchard,one_ring_circus,rival_ovens,shaft_nine]"
