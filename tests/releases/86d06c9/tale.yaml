story_id: tale
entities:
  A: {name: Ada, kind: character, appearance: A woman with black hair in a red coat.}
  B: {name: Bo, kind: character, appearance: A man with a beard in a green jacket.}
scenes:
  - id: S1
    present: [A]
    actions:
      - Ada waits.
      - {action: Ada meets Bo., present: [A, B]}
      - {action: Bo leaves for good., present: [B], events: [{type: remove, eid: B}]}
      - Ada thinks of Bo.
