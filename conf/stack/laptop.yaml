# @package _global_
# The defaults of config.yaml: the cut-out world and small encoders, on the CPU.
device: cpu
