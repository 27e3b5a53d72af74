# @package _global_
# How many references to hand over, by how many stills to keep.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      memory: none,bm25
      budget: 1,3,6
      capacity: "4,8,16,null"
