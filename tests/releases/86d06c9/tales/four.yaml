story_id: four
entities:
  A: {name: Gus, kind: character, appearance: A woman with black hair in a red coat.}
  B: {name: Hal, kind: character, appearance: A man with a beard in a green jacket.}
scenes:
  - id: S1
    present: [A]
    actions:
      - Gus waits for four days.
      - {action: Gus meets Hal., present: [A, B]}
      - {action: Hal leaves for good., present: [B], events: [{type: remove, eid: B}]}
      - Gus thinks of Hal.
