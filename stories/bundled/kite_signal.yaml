# A model-written story.
story_id: kite_signal
title: The Kite Signal
premise: Two children and an old signalman are wrecked on an island, and build one thing after another to be seen.
entities:
  E1:
    name: Mika
    kind: character
    states:
      schoolgirl: A girl with a black ponytail, in a red jumper.
      castaway: A girl with a black ponytail, in a green poncho and a yellow hat.
      captain: A grown woman with a black ponytail, in a white uniform and a blue cap.
  E2:
    name: Juno
    kind: character
    appearance: A small boy with blond hair, in an orange shirt and a teal cap.
  E3:
    name: Remy
    kind: character
    appearance: A small boy with blond hair, in an orange shirt and a purple cap.
  E4:
    name: Oskar
    kind: character
    states:
      alive: An old man with a white beard, in a blue coat and a black cap.
      dead: The old man with the white beard and the blue coat, lying still in death.
  E5:
    name: mail sloop
    kind: prop
    states:
      sailing: A trim white sloop.
      wrecked: The white sloop, wrecked on her side.
  E6:
    name: signal kite
    kind: prop
    states:
      new: A big red kite.
      torn: The red kite, torn across.
      patched: The red kite, patched with sailcloth.
  E7:
    name: spyglass
    kind: prop
    appearance: A yellow spyglass on three legs.
  E8:
    name: crabs
    kind: prop
    appearance: Four pink crabs.
  E9:
    name: message bottles
    kind: prop
    appearance: Three green bottles with corks.
  E10:
    name: parrot
    kind: prop
    appearance: A noisy blue parrot.
  E11:
    name: harbour
    kind: location
    appearance: A busy harbour under a blue sky.
  E12:
    name: beach
    kind: location
    appearance: A long yellow beach.
  E13:
    name: jungle
    kind: location
    appearance: A steaming green jungle.
  E14:
    name: peak
    kind: location
    appearance: A windy peak under a purple sky.
  E15:
    name: empty skiff
    kind: prop
    appearance: A weathered brown skiff.
  E16:
    name: little kite
    kind: prop
    appearance: A little purple kite.
  E17:
    name: wild parrot
    kind: prop
    appearance: A shy green parrot.
  E18:
    name: Skipper Dunn
    kind: character
    appearance: An old man with a grey beard, in a yellow coat and a black cap.
state_machines:
  E1: [schoolgirl, castaway, captain]
  E4: [alive, dead]
  E5: [sailing, wrecked]
  E6: [new, torn, patched]
lookalike_pairs:
  - pair: [E2, E3]
    features:
      E2: 'Juno: a teal cap.'
      E3: 'Remy: a purple cap.'
scenes:
  - id: S1
    setting: Sailing
    present: [E1, E5, E11]
    actions:
      - In the harbour, Mika boards the mail sloop for the new term.
      - action: Juno waves goodbye to Remy, who has measles and must stay.
        present: [E2, E3, E11]
        lookalike_present: {pair: [E2, E3], members: [E2, E3]}
      - action: Remy watches from the end of the harbour until nothing is left to see.
        present: [E3, E11]
        lookalike_present: {pair: [E2, E3], members: [E3]}
      - action: On the mail sloop, Oskar sweeps the horizon with his spyglass.
        present: [E4, E7, E5]
      - action: A parrot repeats every order that Oskar gives.
        present: [E4, E10, E5]
      - action: Oskar shows Mika a line of black cloud.
        present: [E1, E4, E5]
      - action: At midnight the mail sloop is flung onto a beach.
        present: [E5, E12]
        events:
          - {type: remove, eid: E5, to: wrecked, reason: destroyed}
  - id: S2
    setting: Ashore
    present: [E1, E2, E12]
    actions:
      - action: Mika finds Juno sitting in the shallows.
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: Mika helps Oskar up the beach.
        present: [E1, E4, E12]
      - action: Oskar says that nobody will look for the mail sloop so far south.
        present: [E4, E12]
      - action: Four crabs inspect Juno and are not impressed.
        present: [E2, {eid: E8, count: 4}, E12]
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: Mika throws three message bottles into the surf.
        present: [E1, {eid: E9, count: 3}, E12]
      - action: The tide returns all three message bottles to Mika.
        present: [E1, {eid: E9, count: 3}, E12]
  - id: S3
    setting: The kite
    present: [E1, E4, E13]
    actions:
      - In the jungle, Oskar shows Mika which canes will bend.
      - action: From the flags of the mail sloop, Oskar sews a signal kite.
        present: [E4, E6, E12]
      - action: Mika runs the signal kite up into the wind.
        present: [E1, E6, E12]
      - action: Juno holds the string all afternoon.
        present: [E2, E6, E12]
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: By the second month, Mika has woven herself new clothes.
        present: [E1, E13]
        events:
          - {type: state_change, eid: E1, to: castaway}
      - action: A wild parrot leads Mika to fresh water.
        present: [E1, {eid: E17, confusable_with: E10}, E13]
      - action: Mika leaves it half her fruit.
        present: [E1, E17, E13]
  - id: S4
    setting: The rains
    present: [E6, E12]
    actions:
      - action: A squall dashes the signal kite on the rocks.
        events:
          - {type: state_change, eid: E6, to: torn}
      - action: Oskar shivers with fever while Mika keeps off the rain.
        present: [E1, E4, E13]
      - action: Oskar makes Mika promise to try the high ground.
        present: [E1, E4, E13]
      - action: When the rains end, Oskar is gone from them.
        present: [E4, E13]
        events:
          - {type: remove, eid: E4, to: dead, reason: deceased}
      - action: Mika and Juno spell the name of Oskar in shells.
        present: [E1, E2, E12]
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: An empty skiff drifts in, and Mika runs to meet it.
        present: [E1, {eid: E15, confusable_with: E5}, E12]
      - action: The empty skiff has no bottom left.
        present: [E1, E15, E12]
      - action: To cheer her, Juno makes a little kite out of leaves.
        present: [E2, {eid: E16, confusable_with: E6}, E12]
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: Mika watches the little kite climb, and gets up.
        present: [E1, E16, E12]
  - id: S5
    setting: The high ground
    present: [E1, E6, E12]
    actions:
      - action: Mika stitches the signal kite as Oskar would have.
        events:
          - {type: state_change, eid: E6, to: patched}
      - action: Mika and Juno cut their way up through the jungle.
        present: [E1, E2, E13]
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: On the third day, Mika stands on the peak.
        present: [E1, E14]
      - action: Mika pays out every yard of line to the signal kite.
        present: [E1, E6, E14]
      - action: Juno takes the night watch.
        present: [E2, E6, E14]
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: Nine days go by.
        present: [E1, E14]
      - action: The parrot drops out of the sky, shouting land ho.
        present: [E10, E14]
      - action: Through the spyglass, Mika sees smoke.
        present: [E1, E7, E14]
  - id: S6
    setting: Found
    present: [E18, E12]
    actions:
      - action: Skipper Dunn wades up the beach.
        present: [{eid: E18, confusable_with: E4}, E12]
      - action: Juno asks Skipper Dunn whether he knew Oskar.
        present: [E2, E18, E12]
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: Skipper Dunn tells Mika that he saw the signal kite from twelve miles out.
        present: [E1, E18, E6, E12]
      - action: Juno takes formal leave of the four crabs.
        present: [E2, {eid: E8, count: 4}, E12]
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: At the harbour, Remy is still at the end of the wall.
        present: [E3, E11]
        lookalike_present: {pair: [E2, E3], members: [E3]}
      - action: Juno and Remy are now an inch apart in height.
        present: [E2, E3, E11]
        lookalike_present: {pair: [E2, E3], members: [E2, E3]}
  - id: S7
    setting: Thirty years later
    present: [E1, E11]
    actions:
      - action: Thirty years later, Mika takes command in the same harbour.
        events:
          - {type: state_change, eid: E1, to: captain}
      - action: Mika keeps the three message bottles on her desk.
        present: [E1, {eid: E9, count: 3}, E11]
      - action: She still dreams of the girl who sailed for the new term.
        present:
          - {eid: E1, state: schoolgirl, anchor: {type: temporal, phrase: the girl who sailed for the new term, resolves_to: E1}}
          - E11
      - action: She dreams of the kite on its first flight.
        present:
          - {eid: E6, state: new, anchor: {type: temporal, phrase: the kite on its first flight, resolves_to: E6}}
          - E12
      - action: She dreams of the four small inspectors, still unimpressed.
        present:
          - {eid: E8, count: 4, anchor: {type: temporal, phrase: the four small inspectors, resolves_to: E8}}
          - E12
      - action: She dreams of the girl who kept her promise.
        present:
          - {eid: E1, state: castaway, anchor: {type: temporal, phrase: the girl who kept her promise, resolves_to: E1}}
          - E14
      - action: Each morning Mika turns the spyglass to the south.
        present: [E1, E7, E11]
