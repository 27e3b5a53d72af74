_target_: generators.H3FromReferences
model: MiniMaxAI/MiniMax-H3
revision: null
width: 832
height: 480
frames: 124
steps: 50
reference_side: 2048 # the shorter side to which H3 brings each reference
caption_template: "<Subject {number}> is {caption} in <Picture {number}>."
device: ${device}
dtype: bfloat16
offload: ${offload}
attention: sdpa
compile: false
