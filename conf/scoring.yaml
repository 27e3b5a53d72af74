# @package _global_
# Settings of `memreel score`. None of them is part of a run's identity.
questions: null # strict, unless the study has been scored with `paper`
retry_unparsable: false # ask again where the saved reply was unparsable
measures: null # names from the list below; by default `views` for films, else none
# Drafts the cast of a story without gold. Not in `measure`, whose settings are stored and compared.
cast_reader: ${reader}

measure:
  views:
    _target_: analysis.measures.views.ReferenceViews
    frame_encoder: ${frame_encoder}
  identity:
    _target_: analysis.measures.identity.IdentityAcrossReturns
    locator: ${locator}
    frame_encoder: ${frame_encoder}
  faces:
    _target_: analysis.measures.identity.FacesAcrossReturns
    locator: ${locator}
    faces:
      _target_: adapters.recognisers.ArcFace
      model: buffalo_l # or a folder of its ONNX files
      device: ${device}
  places:
    _target_: analysis.measures.identity.PlacesAcrossReturns
    places:
      _target_: adapters.recognisers.MegaLoc
      code: gmberton/MegaLoc:1af071c68fc3ab6c6018c5c868391763516e50f7 # or a checkout
      device: ${device}
  same_entity:
    _target_: analysis.measures.same_entity.SameEntity
    judge: ${judge}
  quality:
    _target_: analysis.measures.quality.ClipQuality
    frame_encoder: ${frame_encoder}
    text_frame_encoder: ${text_frame_encoder}
    frames: 5
  lpips:
    _target_: analysis.measures.quality.ShotDistance
    lpips:
      _target_: adapters.perceptual.Lpips
      net: alex
      device: ${device}
  aesthetics:
    _target_: analysis.measures.quality.Aesthetics
    frames: 5
    imaging:
      _target_: adapters.perceptual.ImageScorer
      metric: musiq-spaq
      scale: 100
      device: ${device}
    aesthetic:
      _target_: adapters.perceptual.ImageScorer
      metric: laion_aes
      scale: 10
      device: ${device}
