_target_: generators.KeyframeFirst
keyframe: ${keyframe}
video: ${video}
