# @package _global_
# A simulated room, for stories that follow a camera.
defaults:
  - override /generator: room

stories: loops
