# A model-written story.
story_id: last_ferry
title: The Last Ferry
premise: A flood takes a village's ferry, and the ferrywoman spends twenty years getting a bridge built in its place.
entities:
  E1:
    name: Odile
    kind: character
    states:
      ferrywoman: A broad-shouldered woman with a black braid, in a yellow raincoat.
      builder: A woman with a black braid, in an orange apron and a white helmet.
      old: An elderly woman with white hair in a bun, in a purple shawl, leaning on a cane.
  E2:
    name: Bram
    kind: character
    states:
      boy: A freckled boy with ginger hair, in a green jacket and a red cap.
      grown: A grown man with ginger hair and a beard, in a green coat.
  E3:
    name: Tavi
    kind: character
    appearance: A freckled boy with ginger hair, in a green jacket and a blue cap.
  E4:
    name: Mayor Voss
    kind: character
    appearance: A stout bald man with a grey beard and spectacles, in a black robe.
  E5:
    name: ferry
    kind: prop
    states:
      afloat: A squat red ferry with one tall funnel.
      sunk: The red ferry, capsized and sinking.
  E6:
    name: landing bell
    kind: prop
    states:
      whole: A yellow bell the size of a bucket.
      cracked: The yellow bell, cracked from lip to shoulder.
  E7:
    name: geese
    kind: prop
    appearance: Three white geese with loud opinions.
  E8:
    name: cider barrels
    kind: prop
    appearance: Four brown barrels with iron hoops.
  E9:
    name: toll book
    kind: prop
    appearance: A thick blue book of fares and names.
  E10:
    name: river
    kind: location
    appearance: A wide slow river under a blue sky.
  E11:
    name: village square
    kind: location
    appearance: A cobbled square between yellow houses.
  E12:
    name: forge
    kind: location
    appearance: A smoky forge with orange walls.
  E13:
    name: coal barge
    kind: prop
    appearance: A long black barge, low in the water.
  E14:
    name: Ilse
    kind: character
    appearance: A young woman with a brown braid, in a yellow raincoat and a teal hat.
  E15:
    name: school bell
    kind: prop
    appearance: A small grey bell on a bracket.
  E16:
    name: works ledger
    kind: prop
    appearance: A slim green ledger with a ribbon.
state_machines:
  E1: [ferrywoman, builder, old]
  E2: [boy, grown]
  E5: [afloat, sunk]
  E6: [whole, cracked]
lookalike_pairs:
  - pair: [E2, E3]
    features:
      E2: 'Bram: a red cap.'
      E3: 'Tavi: a blue cap.'
scenes:
  - id: S1
    setting: The morning crossing
    present: [E1, E5, E10]
    actions:
      - At dawn on the river, Odile unties the ferry from its post.
      - action: Odile rings the landing bell to call the first passengers.
        present: [E1, E6, E10]
      - action: Three geese march past Odile without paying.
        present: [E1, {eid: E7, count: 3}, E10]
      - action: Odile opens the toll book and writes down their debt.
        present: [E1, E9, E10]
  - id: S2
    setting: The twins
    present: [E2, E8, E11]
    actions:
      - action: In the village square, Bram guards four cider barrels bound for the far bank.
        present: [E2, {eid: E8, count: 4}, E11]
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: Tavi runs up beside Bram, late as always.
        present: [E2, E3, E11]
        lookalike_present: {pair: [E2, E3], members: [E2, E3]}
      - action: Tavi stays behind in the village square to look for a lost coin.
        present: [E3, E11]
        lookalike_present: {pair: [E2, E3], members: [E3]}
  - id: S3
    setting: The flood
    present: [E1, E2, E5, E10]
    actions:
      - Rain falls on the river as Bram climbs aboard the ferry with Odile.
      - The water rises, and Odile fights the current.
      - action: A drifting trunk rams the ferry, which rolls over in the brown water.
        present: [E5, E10]
        events:
          - {type: remove, eid: E5, to: sunk, reason: destroyed}
      - action: Odile drags Bram up the bank of the river.
        present: [E1, E2, E10]
      - action: Odile stares at the place where the ferry went down.
        present: [E1, E10]
      - action: In her anger Odile strikes the landing bell too hard.
        present: [E1, E6, E10]
        events:
          - {type: state_change, eid: E6, to: cracked}
  - id: S4
    setting: The petition
    present: [E1, E4, E11]
    actions:
      - In the village square, Odile plants herself in front of Mayor Voss.
      - Mayor Voss says that the ferry was never insured.
      - Odile draws a long arch in the dust.
      - action: Mayor Voss rubs the drawing out with his heel.
        present: [E4, E11]
      - action: A coal barge slides down the river, and Odile waves at it in vain.
        present: [E1, {eid: E13, confusable_with: E5}, E10]
      - action: The coal barge shrinks into the haze.
        present: [E1, E13, E10]
  - id: S5
    setting: Learning iron
    present: [E1, E12]
    actions:
      - action: Odile knocks at the door of the forge and asks to be taught.
        events:
          - {type: state_change, eid: E1, to: builder}
      - Odile beats a glowing rivet flat.
      - Winter passes, and she is still at the anvil.
      - action: Odile sets the landing bell on a shelf in the forge.
        present: [E1, E6, E12]
      - action: Sparks drift past the shelf all night.
        present: [E1, E6, E12]
      - action: Odile buys a works ledger and heads the first page with the word bridge.
        present: [E1, {eid: E16, confusable_with: E9}, E12]
      - action: Odile adds up the rivets in the works ledger.
        present: [E1, E16, E12]
  - id: S6
    setting: The first pier
    present: [E1, E10]
    actions:
      - Odile wades into the river with a measuring line.
      - action: Ilse comes down the towpath and asks Odile for work.
        present: [E1, {eid: E14, confusable_with: E1}, E10]
      - action: Odile tells Ilse how the ferry used to cross in six minutes.
        present: [E1, E14, E10]
      - action: Ilse drives the first pile into the mud.
        present: [E14, E10]
      - action: Mayor Voss watches Ilse from the bank, counting votes.
        present: [E4, E14, E10]
  - id: S7
    setting: The mayor's end
    present: [E4, E11]
    actions:
      - Mayor Voss signs the order for the bridge in the village square.
      - action: That autumn Mayor Voss leaves for the capital, never to return.
        events:
          - {type: remove, eid: E4, reason: departed}
      - action: Odile finds the chair of Mayor Voss empty.
        present: [E1, E11]
      - action: Ilse hangs a school bell over the square while Odile holds her steady.
        present: [E1, E14, {eid: E15, confusable_with: E6}, E11]
      - action: Ilse tries the school bell once, softly.
        present: [E14, E15, E11]
  - id: S8
    setting: Twenty years on
    present: [E1, E10]
    actions:
      - action: Twenty years later, Odile walks slowly down to the river.
        events:
          - {type: state_change, eid: E1, to: old}
      - action: Three geese are first in the queue, as Odile knew they would be.
        present: [E1, {eid: E7, count: 3}, E10]
      - action: Bram comes home along the river for the opening.
        present: [E2, E10]
        events:
          - {type: state_change, eid: E2, to: grown}
      - action: Bram has brought the four cider barrels that never crossed.
        present: [E2, {eid: E8, count: 4}, E10]
      - action: Odile shows Bram the last line in the toll book.
        present: [E1, E2, E9, E10]
      - action: Odile and Bram broach one of the four cider barrels.
        present: [E1, E2, {eid: E8, count: 4}, E10]
  - id: S9
    setting: What Odile remembers
    present: [E1, E10]
    actions:
      - action: Long ago again, the woman who cast off at dawn coils a wet line.
        present:
          - {eid: E1, state: ferrywoman, anchor: {type: temporal, phrase: the woman who cast off at dawn, resolves_to: E1}}
          - E10
      - action: The boy who was pulled from the flood sits on a kerb, swinging his legs.
        present:
          - {eid: E2, state: boy, anchor: {type: temporal, phrase: the boy who was pulled from the flood, resolves_to: E2}}
          - E11
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: The boy who came late finds his coin at last.
        present:
          - {eid: E3, anchor: {type: temporal, phrase: the boy who came late, resolves_to: E3}}
          - E11
        lookalike_present: {pair: [E2, E3], members: [E3]}
      - action: The bell that called the first passengers swings in the morning light.
        present:
          - {eid: E6, state: whole, anchor: {type: temporal, phrase: the bell that called the first passengers, resolves_to: E6}}
          - E10
  - id: S10
    setting: The crossing
    present: [E1, E2, E10]
    actions:
      - Odile takes Bram by the arm and steps onto the bridge.
      - action: Halfway over, Odile stands aside for the three geese.
        present: [E1, {eid: E7, count: 3}, E10]
