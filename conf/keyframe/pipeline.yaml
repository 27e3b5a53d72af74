_target_: generators.ImagePipeline
model: ??? # any diffusers image pipeline, by its id or folder
revision: null
width: 832
height: 480
references_as: image # the pipeline's argument for a list of pictures
arguments: {} # any of its others, such as num_inference_steps
caption_template: "Image {number} shows {caption}." # a line for each captioned reference, or null
device: ${device}
dtype: bfloat16
offload: ${offload}
attention: sdpa
compile: false
