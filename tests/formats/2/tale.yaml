story_id: tale
entities:
  A: {name: Ada, kind: character, appearance: A woman in a red coat.}
  B: {name: Bo, kind: character, appearance: A man in a green jacket.}
scenes:
  - id: S1
    present: [A]
    actions:
      - {action: Ada loses Bo., present: [A, B], events: [{type: remove, eid: B}]}
      - Ada thinks of Bo.
      - Ada walks on.
