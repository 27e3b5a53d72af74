story_id: two
entities:
  A: {name: Cy, kind: character, appearance: A woman with black hair in a red coat.}
  B: {name: Di, kind: character, appearance: A man with a beard in a green jacket.}
scenes:
  - id: S1
    present: [A]
    actions:
      - Cy waits for two days.
      - {action: Cy meets Di., present: [A, B]}
      - {action: Di leaves for good., present: [B], events: [{type: remove, eid: B}]}
      - Cy thinks of Di.
