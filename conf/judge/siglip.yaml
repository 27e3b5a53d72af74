_target_: analysis.judges.siglip.SiglipJudge
text_frame_encoder: ${text_frame_encoder}
# Calibrated for SigLIP2 base 224 in the cut-out world, and refused on other pictures: see docs/judges.md.
threshold: 0.087
place_threshold: 0.037
frames: 1
regions: 8
