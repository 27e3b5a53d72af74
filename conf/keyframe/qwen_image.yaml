defaults: [pipeline, _self_]

model: Qwen/Qwen-Image-2.1
caption_template: "<image{number}> shows {caption}."
arguments:
  num_inference_steps: 40
  output_resolution: 1024 # each reference is brought to about this side
