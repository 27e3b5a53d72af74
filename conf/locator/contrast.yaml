_target_: adapters.locators.ContrastLocator
text_frame_encoder: ${text_frame_encoder}
threshold: 0.05
most: 8
