# A model-written story.
story_id: amber_theft
title: The Amber Theft
premise: A detective hunts a stolen jewel through a museum whose two porters give each other alibis.
entities:
  E1:
    name: Inspector Rao
    kind: character
    states:
      on_duty: A tall woman with short black hair, in a brown coat and a grey hat.
      disguised: A woman with short black hair and spectacles, in a pink apron.
  E2:
    name: Lucian
    kind: character
    states:
      alive: A thin old man with white hair and spectacles, in a purple jacket.
      dead: The old man in the purple jacket, lying dead, his white hair spread on the floor.
  E3:
    name: Otto
    kind: character
    states:
      porter: A heavy man with a black beard, in a blue uniform and a blue cap.
      prisoner: A heavy man with a black beard, bareheaded, in an orange shirt.
  E4:
    name: Emil
    kind: character
    appearance: A heavy man with a brown beard, in a blue uniform and a red cap.
  E5:
    name: amber jewel
    kind: prop
    states:
      whole: An orange jewel as large as a fist.
      chipped: The orange jewel, chipped along one edge.
  E6:
    name: dynasty vase
    kind: prop
    states:
      whole: A tall teal vase with two handles.
      broken: The teal vase, shattered.
  E7:
    name: vault keys
    kind: prop
    appearance: Five yellow keys, each with its own number.
  E8:
    name: museum cat
    kind: prop
    appearance: A sleepy grey cat.
  E9:
    name: river statues
    kind: prop
    appearance: Two green statues with heavy brows.
  E10:
    name: gallery
    kind: location
    appearance: A long gallery with red walls.
  E11:
    name: archive
    kind: location
    appearance: A green archive, shelved to the ceiling.
  E12:
    name: quay
    kind: location
    appearance: A foggy grey quay.
  E13:
    name: paste jewel
    kind: prop
    appearance: A pink jewel that sparkles too eagerly.
  E14:
    name: Corvin
    kind: character
    appearance: A thin old man with grey hair and spectacles, in a black jacket.
  E15:
    name: water jug
    kind: prop
    appearance: A plain brown jug.
  E16:
    name: stray cat
    kind: prop
    appearance: A lean orange cat with a torn-looking scowl.
state_machines:
  E1: [on_duty, disguised]
  E2: [alive, dead]
  E3: [porter, prisoner]
  E5: [whole, chipped]
  E6: [whole, broken]
lookalike_pairs:
  - pair: [E3, E4]
    features:
      E3: 'Otto: black beard, blue cap.'
      E4: 'Emil: brown beard, red cap.'
scenes:
  - id: S1
    setting: Closing time
    present: [E2, E5, E10]
    actions:
      - At closing time in the gallery, Lucian polishes the amber jewel.
      - action: Lucian counts the five vault keys onto their hook.
        present: [E2, {eid: E7, count: 5}, E10]
      - action: Lucian nods goodnight to the two river statues.
        present: [E2, {eid: E9, count: 2}, E10]
      - action: The museum cat curls up beside the dynasty vase.
        present: [E8, E6, E10]
  - id: S2
    setting: The night shift
    present: [E3, E11]
    actions:
      - action: In the archive, Otto yawns over his rounds.
        lookalike_present: {pair: [E3, E4], members: [E3]}
      - action: Emil arrives to relieve Otto, and they trade a look.
        present: [E3, E4, E11]
        lookalike_present: {pair: [E3, E4], members: [E3, E4]}
      - action: Emil turns out the lights, one aisle at a time.
        present: [E4, E11]
        lookalike_present: {pair: [E3, E4], members: [E4]}
  - id: S3
    setting: The crime
    present: [E2, E5, E10]
    actions:
      - Hearing a step, Lucian hurries back to the amber jewel.
      - action: In the dark, Lucian stumbles against the dynasty vase.
        present: [E2, E6, E10]
        events:
          - {type: remove, eid: E6, to: broken, reason: destroyed}
      - action: At dawn they find Lucian at the foot of the empty plinth.
        present: [E2, E10]
        events:
          - {type: remove, eid: E2, to: dead, reason: deceased}
  - id: S4
    setting: The inspector
    present: [E1, E10]
    actions:
      - Inspector Rao ducks under the cordon in the gallery.
      - Inspector Rao chalks the spot where Lucian fell.
      - She measures the ring of dust left by the dynasty vase.
      - action: Inspector Rao finds all five vault keys on their hook.
        present: [E1, {eid: E7, count: 5}, E10]
  - id: S5
    setting: Two alibis
    present: [E1, E3, E11]
    actions:
      - action: In the archive, Inspector Rao questions Otto.
        lookalike_present: {pair: [E3, E4], members: [E3]}
      - action: Otto swears that he never left his brother's side.
        lookalike_present: {pair: [E3, E4], members: [E3]}
      - action: Emil gives Inspector Rao the same story, word for word.
        present: [E1, E4, E11]
        lookalike_present: {pair: [E3, E4], members: [E4]}
      - action: Inspector Rao reads the last note that Lucian wrote.
        present: [E1, E11]
      - action: Behind a shelf, Inspector Rao finds a water jug with a false bottom.
        present: [E1, {eid: E15, confusable_with: E6}, E11]
      - action: Out of the water jug drops a ticket for the night sailing.
        present: [E1, E15, E11]
  - id: S6
    setting: Under cover
    present: [E1, E12]
    actions:
      - action: On the quay, Inspector Rao sets up as a seller of hot chestnuts.
        events:
          - {type: state_change, eid: E1, to: disguised}
      - Inspector Rao watches the gangways through the fog.
      - action: A stray cat adopts Inspector Rao for the warmth.
        present: [E1, {eid: E16, confusable_with: E8}, E12]
      - action: Three nights pass, and only the stray cat comes.
        present: [E1, E16, E12]
      - action: On the fourth night, Corvin steps out of the fog.
        present: [{eid: E14, confusable_with: E2}, E12]
      - action: For a moment Inspector Rao takes Corvin for the ghost of Lucian.
        present: [E1, E14, E12]
      - action: Corvin unwraps a paste jewel and holds it to the light.
        present: [E14, {eid: E13, confusable_with: E5}, E12]
      - action: Corvin laughs, for he has been cheated.
        present: [E14, E13, E12]
      - action: Inspector Rao lays a hand on Corvin.
        present: [E1, E14, E12]
      - action: Corvin names the colour of a cap.
        present: [E1, E14, E12]
  - id: S7
    setting: The trap
    present: [E1, E11]
    actions:
      - Inspector Rao waits behind the shelves of the archive.
      - action: At midnight Otto creeps in and kneels by a loose board.
        present: [E3, E11]
        lookalike_present: {pair: [E3, E4], members: [E3]}
      - action: Inspector Rao steps into the light, and Otto bolts.
        present: [E1, E3, E11]
        lookalike_present: {pair: [E3, E4], members: [E3]}
      - action: Emil blocks the door and will not let Otto by.
        present: [E3, E4, E11]
        lookalike_present: {pair: [E3, E4], members: [E3, E4]}
      - action: Emil sits down, ashamed of his lie.
        present: [E4, E11]
        lookalike_present: {pair: [E3, E4], members: [E4]}
  - id: S8
    setting: Recovered
    present: [E1, E11]
    actions:
      - Inspector Rao prises up the loose board.
      - action: Under it are wax copies, which Inspector Rao lays beside the five vault keys.
        present: [E1, {eid: E7, count: 5}, E11]
      - She reaches in to the shoulder.
      - action: Inspector Rao draws out the amber jewel.
        present: [E1, E5, E11]
        events:
          - {type: state_change, eid: E5, to: chipped}
      - action: The museum cat sniffs at the amber jewel.
        present: [E8, E5, E11]
  - id: S9
    setting: The trial
    present: [E3, E10]
    actions:
      - action: The court sits in the gallery, and Otto is led in.
        events:
          - {type: state_change, eid: E3, to: prisoner}
      - action: The court hears how the woman who ducked under the cordon began her search.
        present:
          - {eid: E1, state: on_duty, anchor: {type: temporal, phrase: the woman who ducked under the cordon, resolves_to: E1}}
          - E10
      - action: It hears of the man who yawned over his rounds.
        present:
          - {eid: E3, state: porter, anchor: {type: temporal, phrase: the man who yawned over his rounds, resolves_to: E3}}
          - E11
        lookalike_present: {pair: [E3, E4], members: [E3]}
      - action: It is shown the jewel as it was on that last evening.
        present:
          - {eid: E5, state: whole, anchor: {type: temporal, phrase: the jewel as it was on that last evening, resolves_to: E5}}
          - E10
      - action: Last comes the man who turned out the lights.
        present:
          - {eid: E4, anchor: {type: temporal, phrase: the man who turned out the lights, resolves_to: E4}}
          - E11
        lookalike_present: {pair: [E3, E4], members: [E4]}
  - id: S10
    setting: Reopening
    present: [E1, E9, E10]
    actions:
      - action: Inspector Rao passes between the two river statues.
        present: [E1, {eid: E9, count: 2}, E10]
      - action: Inspector Rao returns the amber jewel to its plinth.
        present: [E1, E5, E10]
      - action: The museum cat falls asleep below the two river statues.
        present: [E8, {eid: E9, count: 2}, E10]
  - id: S11
    setting: Loose ends
    present: [E4, E10]
    actions:
      - action: Emil is given the night shift again, alone.
        lookalike_present: {pair: [E3, E4], members: [E4]}
      - action: Inspector Rao hands Emil the lamp that Lucian used to carry.
        present: [E1, E4, E10]
      - action: In the archive, Inspector Rao ties up the file.
        present: [E1, E11]
      - action: Inspector Rao keeps the water jug for her pencils.
        present: [E1, E15, E11]
