_target_: adapters.locators.DetrLocator
text_frame_encoder: ${text_frame_encoder}
detr:
  _target_: adapters.detr.Detr
  model: facebook/detr-resnet-50
  revision: null
  threshold: 0.3
  device: ${device}
threshold: 0.05
most: 8
