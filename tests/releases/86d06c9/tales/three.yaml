story_id: three
entities:
  A: {name: Eve, kind: character, appearance: A woman with black hair in a red coat.}
  B: {name: Flo, kind: character, appearance: A man with a beard in a green jacket.}
scenes:
  - id: S1
    present: [A]
    actions:
      - Eve waits for three days.
      - {action: Eve meets Flo., present: [A, B]}
      - {action: Flo leaves for good., present: [B], events: [{type: remove, eid: B}]}
      - Eve thinks of Flo.
