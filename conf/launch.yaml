# What a Hydra launcher sees: only the number of a unit that is already planned.
defaults:
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - _self_

unit: 0

hydra:
  output_subdir: null
  job:
    name: memreel
    chdir: false
  sweep:
    subdir: .
