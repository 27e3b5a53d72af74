_target_: generators.H3FromReferences
model: MiniMaxAI/MiniMax-H3
revision: null
width: 832
height: 480
frames: 124
steps: 50
reference_side: 2048 # the shorter side to which H3 brings each reference
device: ${device}
dtype: bfloat16
offload: ${offload}
attention: sdpa
compile: false
