# A VLM in this process. These settings suit a CPU; the GPU stacks have local_vlm_8b and _32b.
_target_: analysis.judges.local_vlm.LocalVlmJudge
model: HuggingFaceTB/SmolVLM2-500M-Video-Instruct
revision: null
device: ${device}
dtype: float32
mode: yes_no # or roster, which also asks for looks and counts, and needs a larger model
frames: 3
max_side: 512
concurrency: 4 # clips that are decoded and prepared at once; the model takes one at a time
