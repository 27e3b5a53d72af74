# A model-written story.
story_id: honey_feud
title: The Honey Feud
premise: Two neighbours go to law over a swarm, and their grandchildren settle it by marrying.
entities:
  E1:
    name: Greta
    kind: character
    appearance: An old woman with grey hair in a bun, in a yellow apron and a white hat.
  E2:
    name: Anselm
    kind: character
    states:
      alive: An old man with a white beard, in a brown jacket and a green cap.
      dead: The old man with the white beard and the brown jacket, lying dead.
  E3:
    name: Lise
    kind: character
    states:
      girl: A girl with a ginger braid, in a blue dress.
      bride: A grown woman with a ginger braid, in a white gown and a yellow crown.
  E4:
    name: Jonas
    kind: character
    states:
      boy: A boy with blond hair, in a red shirt.
      groom: A grown man with blond hair, in a black suit.
  E5:
    name: Lawyer Hugo
    kind: character
    appearance: A bald man with spectacles, in a black robe.
  E6:
    name: Lawyer Bruno
    kind: character
    appearance: A bald man with spectacles, in a purple robe.
  E7:
    name: boundary oak
    kind: prop
    states:
      standing: A great green oak.
      felled: The green oak, fallen.
  E8:
    name: prize hive
    kind: prop
    states:
      whole: A yellow hive, heavy with honey.
      smashed: The yellow hive, smashed open.
      mended: The yellow hive, mended with twine.
  E9:
    name: goats
    kind: prop
    appearance: Three brown goats.
  E10:
    name: honey jars
    kind: prop
    appearance: Six orange jars.
  E11:
    name: old deed
    kind: prop
    appearance: A white scroll, the deed to both farms.
  E12:
    name: orchard
    kind: location
    appearance: A green orchard behind a picket fence.
  E13:
    name: courtroom
    kind: location
    appearance: A courtroom with blue arches.
  E14:
    name: market
    kind: location
    appearance: A market with red awnings.
  E15:
    name: young tree
    kind: prop
    appearance: A slender yellow tree.
  E16:
    name: Matthis
    kind: character
    appearance: An old man with a grey beard, in a brown jacket and a blue cap.
  E17:
    name: borrowed hive
    kind: prop
    appearance: A small grey hive.
  E18:
    name: sealed scroll
    kind: prop
    appearance: A pink scroll tied with string.
state_machines:
  E2: [alive, dead]
  E3: [girl, bride]
  E4: [boy, groom]
  E7: [standing, felled]
  E8: [whole, smashed, mended]
lookalike_pairs:
  - pair: [E5, E6]
    features:
      E5: 'Lawyer Hugo: a black robe.'
      E6: 'Lawyer Bruno: a purple robe.'
scenes:
  - id: S1
    setting: The swarm
    present: [E1, E8, E12]
    actions:
      - In her orchard, Greta lifts the lid of the prize hive.
      - action: Greta lines up six honey jars on the wall.
        present: [E1, {eid: E10, count: 6}, E12]
      - action: Across the fence, Anselm dozes under the boundary oak.
        present: [E2, E7, E12]
      - action: Three goats eat the newspaper off his knees as Anselm snores.
        present: [E2, {eid: E9, count: 3}, E12]
      - action: A swarm settles in the boundary oak, and both Greta and Anselm claim it.
        present: [E1, E2, E7, E12]
      - action: Lise and Jonas trade plums through a gap in the fence.
        present: [E3, E4, E12]
  - id: S2
    setting: War
    present: [E2, E7, E12]
    actions:
      - At night Anselm takes a saw to the boundary oak.
      - action: The boundary oak comes down the wrong way.
        present: [E7, E12]
        events:
          - {type: remove, eid: E7, to: felled, reason: destroyed}
      - action: In the morning Greta finds the prize hive under the branches.
        present: [E1, E8, E12]
        events:
          - {type: state_change, eid: E8, to: smashed}
      - action: Greta and Anselm shout across the stump of the boundary oak.
        present: [E1, E2, E12]
      - action: Lise is forbidden to go near the fence.
        present: [E3, E12]
  - id: S3
    setting: At law
    present: [E1, E5, E13]
    actions:
      - action: In the courtroom, Greta hires Lawyer Hugo.
        lookalike_present: {pair: [E5, E6], members: [E5]}
      - action: Anselm hires Lawyer Bruno.
        present: [E2, E6, E13]
        lookalike_present: {pair: [E5, E6], members: [E6]}
      - action: Lawyer Hugo and Lawyer Bruno unroll the old deed between them.
        present: [E5, E6, E11, E13]
        lookalike_present: {pair: [E5, E6], members: [E5, E6]}
      - action: Lawyer Hugo speaks for two days about the roots of the boundary oak.
        present: [E5, E13]
        lookalike_present: {pair: [E5, E6], members: [E5]}
      - action: Lawyer Bruno speaks for three about its shade.
        present: [E6, E13]
        lookalike_present: {pair: [E5, E6], members: [E6]}
      - action: Lawyer Hugo and Lawyer Bruno go to lunch together.
        present: [E5, E6, E13]
        lookalike_present: {pair: [E5, E6], members: [E5, E6]}
  - id: S4
    setting: The cost
    present: [E1, E14]
    actions:
      - At the market, Greta sells her spoons to pay the fees.
      - action: Anselm sells his winter hay.
        present: [E2, E14]
      - action: Greta starts again with a borrowed hive.
        present: [E1, {eid: E17, confusable_with: E8}, E12]
      - action: No bee will stay in the borrowed hive.
        present: [E1, E17, E12]
      - action: Ten winters on, Anselm coughs as he mends the fence.
        present: [E2, E12]
      - action: In secret, Anselm works on the prize hive.
        present: [E2, E8, E12]
        events:
          - {type: state_change, eid: E8, to: mended}
      - action: Anselm leaves the prize hive at her gate.
        present: [E2, E8, E12]
      - action: In March, Anselm does not wake.
        present: [E2, E12]
        events:
          - {type: remove, eid: E2, to: dead, reason: deceased}
  - id: S5
    setting: Nobody to quarrel with
    present: [E1, E8, E12]
    actions:
      - Greta stands a long time before the prize hive.
      - action: Greta thinks of a fine insult for Anselm, too late.
        present: [E1, E12]
      - action: At the market, Greta hurries after Matthis.
        present: [E1, {eid: E16, confusable_with: E2}, E14]
      - action: Matthis turns round, and Greta begs his pardon.
        present: [E1, E16, E14]
      - action: In the courtroom, Lawyer Bruno opens a sealed scroll.
        present: [E6, {eid: E18, confusable_with: E11}, E13]
        lookalike_present: {pair: [E5, E6], members: [E6]}
      - action: 'Lawyer Bruno reads Greta the words of Anselm: the swarm was hers.'
        present: [E1, E6, E18, E13]
        lookalike_present: {pair: [E5, E6], members: [E6]}
      - action: Greta withdraws her suit.
        present: [E1, E13]
      - action: Greta plants a young tree on the boundary.
        present: [E1, {eid: E15, confusable_with: E7}, E12]
      - action: She waters it every evening.
        present: [E1, E15, E12]
  - id: S6
    setting: The wedding
    present: [E1, E9, E12]
    actions:
      - action: Greta takes in the three goats, who eat her hat ribbon.
        present: [E1, {eid: E9, count: 3}, E12]
      - action: Greta orders a cask of mead at the market.
        present: [E1, E14]
      - action: In July, Lise walks out into the orchard.
        present: [E3, E12]
        events:
          - {type: state_change, eid: E3, to: bride}
      - action: Jonas waits where the gap in the fence used to be.
        present: [E4, E12]
        events:
          - {type: state_change, eid: E4, to: groom}
      - action: Lise and Jonas pull out the last fence post.
        present: [E3, E4, E12]
      - action: Greta brings out the six honey jars that she saved.
        present: [E1, {eid: E10, count: 6}, E12]
  - id: S7
    setting: The toast
    present: [E3, E12]
    actions:
      - action: The toast recalls the girl who was forbidden the fence.
        present:
          - {eid: E3, state: girl, anchor: {type: temporal, phrase: the girl who was forbidden the fence, resolves_to: E3}}
          - E12
      - action: It recalls the boy with his pockets full of plums.
        present:
          - {eid: E4, state: boy, anchor: {type: temporal, phrase: the boy with his pockets full of plums, resolves_to: E4}}
          - E12
      - action: It recalls the hive in its best summer.
        present:
          - {eid: E8, state: whole, anchor: {type: temporal, phrase: the hive in its best summer, resolves_to: E8}}
          - E12
      - action: It recalls the six jars on the wall, shining.
        present:
          - {eid: E10, count: 6, anchor: {type: temporal, phrase: the six jars on the wall, resolves_to: E10}}
          - E12
  - id: S8
    setting: Evening
    present: [E1, E11, E12]
    actions:
      - Greta uses the old deed to light the smoker.
      - action: Lise and Jonas chase the three goats away from the cake.
        present: [E3, E4, {eid: E9, count: 3}, E12]
      - action: A new swarm pours into the prize hive, and Greta lets it be anyone's.
        present: [E1, E8, E12]
