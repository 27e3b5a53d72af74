_target_: memories.Ledger
reader: ${reader}
locator: ${locator}
text_frame_encoder: ${text_frame_encoder}
without: null # ideas to switch off, one or a list: see docs/ledger.md
descriptions: false # also add each entity's latest description to the prompt
