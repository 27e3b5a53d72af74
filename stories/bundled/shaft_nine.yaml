# A model-written story.
story_id: shaft_nine
title: Shaft Nine
premise: A roof fall traps two miners, and the surveyor whose warning was ignored digs for them from an abandoned working.
entities:
  E1:
    name: Dilys
    kind: character
    states:
      surveyor: A woman with short brown hair and spectacles, in a teal jacket.
      rescuer: A woman with short brown hair and spectacles, in orange overalls and a yellow helmet.
  E2:
    name: Gethin
    kind: character
    states:
      fit: A big man with a black beard, in a blue shirt and a red helmet.
      lame: A big man with a black beard, bareheaded, in a green cardigan, on a crutch.
  E3:
    name: Rhys
    kind: character
    appearance: A big man with a black beard, in a blue shirt and a white helmet.
  E4:
    name: Mr Pryce
    kind: character
    appearance: A sleek man with grey hair, in a black suit and a black hat.
  E5:
    name: Nesta
    kind: character
    appearance: An old woman with white hair, in a purple shawl and a grey headscarf.
  E6:
    name: pit pony
    kind: prop
    appearance: A stubby brown pony.
  E7:
    name: steam pump
    kind: prop
    states:
      running: A green pump with a great toothed wheel.
      burst: The green pump, smashed.
  E8:
    name: survey map
    kind: prop
    states:
      clean: A blue map of the seams.
      muddy: The blue map, stained with mud.
  E9:
    name: safety lanterns
    kind: prop
    appearance: Four yellow lanterns.
  E10:
    name: canaries
    kind: prop
    appearance: Two orange canaries.
  E11:
    name: mine
    kind: location
    appearance: A low mine with black walls.
  E12:
    name: pit office
    kind: location
    appearance: An office papered in green.
  E13:
    name: hillside
    kind: location
    appearance: A bare hillside under a grey sky.
  E14:
    name: hand pump
    kind: prop
    appearance: A small red pump.
  E15:
    name: old chart
    kind: prop
    appearance: A brown chart, a hundred years old.
  E16:
    name: farm pony
    kind: prop
    appearance: A shaggy white pony.
  E17:
    name: Mr Lloyd
    kind: character
    appearance: A sleek man with grey hair and spectacles, in a grey suit and a black hat.
state_machines:
  E1: [surveyor, rescuer]
  E2: [fit, lame]
  E7: [running, burst]
  E8: [clean, muddy]
lookalike_pairs:
  - pair: [E2, E3]
    features:
      E2: 'Gethin: the elder, with a red helmet at work.'
      E3: 'Rhys: a white helmet.'
scenes:
  - id: S1
    setting: The warning
    present: [E1, E8, E12]
    actions:
      - In the pit office, Dilys spreads out the survey map.
      - action: Dilys tells Mr Pryce that the ninth shaft runs under water.
        present: [E1, E4, E12]
      - action: On the hillside, Nesta feeds two canaries before the shift.
        present: [E5, {eid: E10, count: 2}, E13]
      - action: Gethin and Rhys draw four safety lanterns for their gang.
        present: [E2, E3, {eid: E9, count: 4}, E13]
        lookalike_present: {pair: [E2, E3], members: [E2, E3]}
  - id: S2
    setting: Below
    present: [E2, E6, E11]
    actions:
      - action: Deep in the mine, Gethin shares his bread with the pit pony.
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: Rhys oils the steam pump and frowns at the gauge.
        present: [E3, E7, E11]
        lookalike_present: {pair: [E2, E3], members: [E3]}
      - action: A trickle runs down the wall behind it.
        present: [E3, E7, E11]
        lookalike_present: {pair: [E2, E3], members: [E3]}
      - action: The wall gives way and takes the steam pump with it.
        present: [E7, E11]
        events:
          - {type: remove, eid: E7, to: burst, reason: destroyed}
      - action: The pit pony tears loose from Gethin and is swept into the dark.
        lookalike_present: {pair: [E2, E3], members: [E2]}
        events:
          - {type: remove, eid: E6, reason: lost}
      - action: Gethin pulls Rhys onto a ledge as the roof comes down.
        present: [E2, E3, E11]
        lookalike_present: {pair: [E2, E3], members: [E2, E3]}
      - action: Rhys listens for the steam pump and hears only water.
        present: [E3, E11]
        lookalike_present: {pair: [E2, E3], members: [E3]}
      - action: Gethin whistles for the pit pony until his lips crack.
        present: [E2, E11]
        lookalike_present: {pair: [E2, E3], members: [E2]}
  - id: S3
    setting: Above
    present: [E4, E12]
    actions:
      - In the pit office, Mr Pryce drafts a notice of regret.
      - action: Dilys tears it from under the pen of Mr Pryce.
        present: [E1, E4, E12]
      - action: At the back of a drawer, Dilys finds an old chart.
        present: [E1, {eid: E15, confusable_with: E8}, E12]
      - action: On the old chart, a forgotten adit passes within ten yards.
        present: [E1, E15, E12]
      - action: That night Mr Pryce empties the safe and flees abroad.
        events:
          - {type: remove, eid: E4, reason: fled}
      - action: Dilys moves into the room that Mr Pryce left.
        present: [E1, E12]
  - id: S4
    setting: The adit
    present: [E1, E13]
    actions:
      - action: Dilys leads thirty volunteers up the hillside.
        events:
          - {type: state_change, eid: E1, to: rescuer}
      - action: A neighbour lends Dilys a farm pony.
        present: [E1, {eid: E16, confusable_with: E6}, E13]
      - action: The farm pony drags away the first load of stone.
        present: [E1, E16, E13]
      - action: Inside the mine, Dilys rigs a hand pump.
        present: [E1, {eid: E14, confusable_with: E7}, E11]
      - action: It moves a tenth of what the steam pump did.
        present: [E1, E14, E11]
      - action: Dilys crawls forward with the survey map in her teeth.
        present: [E1, E8, E11]
        events:
          - {type: state_change, eid: E8, to: muddy}
      - action: Dilys marks off the seventh yard.
        present: [E1, E8, E11]
  - id: S5
    setting: The ledge
    present: [E2, E3, E9, E11]
    actions:
      - action: Gethin and Rhys burn the four safety lanterns one at a time.
        present: [E2, E3, {eid: E9, count: 4}, E11]
        lookalike_present: {pair: [E2, E3], members: [E2, E3]}
      - action: Rhys taps on a pipe, three and three.
        present: [E3, E11]
        lookalike_present: {pair: [E2, E3], members: [E3]}
      - action: Gethin sings the bass line of a hymn.
        present: [E2, E11]
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: The last of the four safety lanterns gutters beside Rhys.
        present: [E3, {eid: E9, count: 4}, E11]
        lookalike_present: {pair: [E2, E3], members: [E3]}
      - action: Dilys holds up a hand for silence.
        present: [E1, E11]
      - action: She hears it, three and three.
        present: [E1, E11]
  - id: S6
    setting: Through
    present: [E1, E11]
    actions:
      - Dilys breaks through at the tenth yard.
      - action: Dilys hauls Rhys out by the belt.
        present: [E1, E3, E11]
        lookalike_present: {pair: [E2, E3], members: [E3]}
      - action: Dilys goes back for Gethin, whose leg is pinned.
        present: [E1, E2, E11]
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: On the hillside, Nesta has not moved for four days.
        present: [E5, E13]
      - action: Rhys walks out into the rain, and Nesta scolds him for it.
        present: [E5, E3, E13]
        lookalike_present: {pair: [E2, E3], members: [E3]}
      - action: Nesta opens the cage of the two canaries.
        present: [E5, {eid: E10, count: 2}, E13]
  - id: S7
    setting: The inquiry
    present: [E17, E12]
    actions:
      - action: Mr Lloyd opens the inquiry in the pit office.
        present: [{eid: E17, confusable_with: E4}, E12]
      - action: Gethin is helped to a seat before Mr Lloyd.
        present: [E17, E2, E12]
        events:
          - {type: state_change, eid: E2, to: lame}
      - action: He tells of the woman who gave the warning.
        present:
          - {eid: E1, state: surveyor, anchor: {type: temporal, phrase: the woman who gave the warning, resolves_to: E1}}
          - E12
      - action: He tells of the map that nobody would look at.
        present:
          - {eid: E8, state: clean, anchor: {type: temporal, phrase: the map that nobody would look at, resolves_to: E8}}
          - E12
      - action: He tells of the man he was when he shared his bread.
        present:
          - {eid: E2, state: fit, anchor: {type: temporal, phrase: the man he was when he shared his bread, resolves_to: E2}}
          - E11
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: He tells of the four lanterns, and how long each lasted.
        present:
          - {eid: E9, count: 4, anchor: {type: temporal, phrase: the four lanterns, resolves_to: E9}}
          - E11
      - action: Dilys lays the survey map before Mr Lloyd.
        present: [E17, E1, E8, E12]
      - Mr Lloyd signs a warrant for Mr Pryce.
  - id: S8
    setting: Closed
    present: [E1, E2, E13]
    actions:
      - Dilys and Gethin watch the shaft being capped.
      - action: The two canaries have come back to Nesta anyway.
        present: [E5, {eid: E10, count: 2}, E13]
      - action: Rhys takes work on a farm, under the open sky.
        present: [E3, E13]
        lookalike_present: {pair: [E2, E3], members: [E3]}
      - action: Gethin is made keeper of the records in the pit office.
        present: [E2, E12]
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: Gethin hangs the old chart where everyone must pass it.
        present: [E2, E15, E12]
      - action: Dilys packs her instruments for the next valley.
        present: [E1, E12]
      - action: Rhys brings round the farm pony to carry them.
        present: [E3, E16, E13]
        lookalike_present: {pair: [E2, E3], members: [E3]}
      - action: Dilys asks Rhys whether he still dreams of the pit pony.
        present: [E1, E3, E13]
