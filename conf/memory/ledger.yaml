_target_: memories.Ledger
reader: ${reader}
locator: ${locator}
text_frame_encoder: ${text_frame_encoder}
threshold: 0.06 # the least cosine between a description and a crop that is trusted
without: null # ideas to switch off, one or a list: see docs/ledger.md
