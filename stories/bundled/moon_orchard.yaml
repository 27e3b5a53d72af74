# A model-written story.
story_id: moon_orchard
title: The Moon Orchard
premise: A meteor strikes a lunar greenhouse, and its botanist must keep one tree alive until the relief ship lands.
entities:
  E1:
    name: Imani
    kind: character
    states:
      botanist: A woman with a black braid, in green overalls.
      suited: A woman with a black braid, in an orange spacesuit and a white helmet.
  E2:
    name: Commander Kato
    kind: character
    states:
      fit: A man with short grey hair, in a blue uniform.
      hurt: A man with short grey hair, in a white robe, leaning on a cane.
  E3:
    name: Sergei
    kind: character
    appearance: A man with a blond beard and spectacles, in a red jacket.
  E4:
    name: garden robot
    kind: prop
    states:
      working: A yellow robot with a square head.
      crushed: The yellow robot, wrecked and on its side.
  E5:
    name: kitchen robot
    kind: prop
    appearance: A teal robot with a square head.
  E6:
    name: laundry robot
    kind: prop
    appearance: A purple robot with a square head.
  E7:
    name: apple sapling
    kind: prop
    states:
      green: A green sapling in a pot.
      wilted: The sapling, wilted.
      blossom: The sapling, covered in pink blossom.
  E8:
    name: batteries
    kind: prop
    appearance: Four blue batteries.
  E9:
    name: bees
    kind: prop
    appearance: Three yellow bees.
  E10:
    name: main antenna
    kind: prop
    states:
      up: A white antenna pointed at the Earth.
      down: The white antenna, toppled.
  E11:
    name: greenhouse
    kind: location
    appearance: A greenhouse lit in pink.
  E12:
    name: crater
    kind: location
    appearance: A grey crater under the stars.
  E13:
    name: laboratory
    kind: location
    appearance: A laboratory with teal panels.
  E14:
    name: survey robot
    kind: prop
    appearance: A black robot caked in dust.
  E15:
    name: plastic fern
    kind: prop
    appearance: A blue fern that has never needed water.
  E16:
    name: Captain Oyelaran
    kind: character
    appearance: A man with short black hair, in a blue uniform and a white cap.
  E17:
    name: spare antenna
    kind: prop
    appearance: A small red antenna.
state_machines:
  E1: [botanist, suited]
  E2: [fit, hurt]
  E4: [working, crushed]
  E7: [green, wilted, blossom]
  E10: [up, down]
lookalike_pairs:
  - pair: [E5, E6]
    features:
      E5: The kitchen robot is teal.
      E6: The laundry robot is purple.
scenes:
  - id: S1
    setting: Routine
    present: [E1, E7, E11]
    actions:
      - In the greenhouse, Imani measures the apple sapling.
      - action: Imani lets three bees out of their sleeve.
        present: [E1, {eid: E9, count: 3}, E11]
      - action: The garden robot follows Imani with the watering can.
        present: [E1, E4, E11]
      - action: In the laboratory, Commander Kato beats Sergei at chess.
        present: [E2, E3, E13]
      - action: Sergei tests the four batteries of the reserve.
        present: [E3, {eid: E8, count: 4}, E13]
      - action: The kitchen robot announces soup.
        present: [E5, E13]
        lookalike_present: {pair: [E5, E6], members: [E5]}
      - action: The laundry robot bumps the kitchen robot in the doorway.
        present: [E5, E6, E13]
        lookalike_present: {pair: [E5, E6], members: [E5, E6]}
  - id: S2
    setting: Impact
    present: [E10, E12]
    actions:
      - Outside in the crater, the main antenna hums.
      - action: A meteor cuts down the main antenna.
        events:
          - {type: remove, eid: E10, to: down, reason: destroyed}
      - action: The garden robot throws itself against the breach, and holds it shut.
        present: [E4, E11]
        events:
          - {type: remove, eid: E4, to: crushed, reason: destroyed}
      - action: Imani seals the greenhouse with a minute to spare.
        present: [E1, E11]
      - action: Imani calls for the garden robot before she remembers.
        present: [E1, E11]
      - action: Commander Kato is dug out from under a rack.
        present: [E2, E13]
        events:
          - {type: state_change, eid: E2, to: hurt}
      - action: Sergei tells Commander Kato that the main antenna is past repair.
        present: [E2, E3, E13]
  - id: S3
    setting: The long night
    present: [E1, E7, E11]
    actions:
      - action: By the third dark day, Imani finds the apple sapling drooping.
        events:
          - {type: state_change, eid: E7, to: wilted}
      - Imani breathes on its leaves to warm them.
      - action: Imani asks Sergei for one of the four batteries.
        present: [E1, E3, {eid: E8, count: 4}, E13]
      - action: Sergei says no, and then says it again.
        present: [E1, E3, E13]
      - action: Commander Kato switches off the heat in his own cabin.
        present: [E2, E13]
      - action: As an apology, Sergei prints a plastic fern.
        present: [E3, {eid: E15, confusable_with: E7}, E13]
      - action: Imani almost smiles at the plastic fern.
        present: [E1, E15, E13]
      - action: The laundry robot gives up its own charge.
        present: [E6, E13]
        lookalike_present: {pair: [E5, E6], members: [E6]}
      - action: The kitchen robot serves the soup cold.
        present: [E5, E13]
        lookalike_present: {pair: [E5, E6], members: [E5]}
  - id: S4
    setting: The walk
    present: [E1, E13]
    actions:
      - action: Imani checks her seals at the lock.
        events:
          - {type: state_change, eid: E1, to: suited}
      - action: Imani lopes across the crater towards an old landing site.
        present: [E1, E12]
      - action: She passes the stump of the main antenna.
        present: [E1, E12]
      - action: In a hollow, Imani finds a survey robot from the first mission.
        present: [E1, {eid: E14, confusable_with: E4}, E12]
      - action: Imani talks to the survey robot as she once did to the garden robot.
        present: [E1, E14, E12]
      - action: From its back Imani unbolts a spare antenna.
        present: [E1, {eid: E17, confusable_with: E10}, E12]
      - action: Imani drags the spare antenna home through the dust.
        present: [E1, E17, E12]
      - action: Sergei wires the spare antenna to the console.
        present: [E3, E17, E13]
      - action: Sergei spends all four batteries on a single call.
        present: [E3, {eid: E8, count: 4}, E13]
      - action: Commander Kato and Sergei listen to the hiss.
        present: [E2, E3, E13]
      - action: A voice answers.
        present: [E2, E3, E13]
  - id: S5
    setting: Waiting
    present: [E1, E11]
    actions:
      - action: The log replays the woman who measured a tree each morning.
        present:
          - {eid: E1, state: botanist, anchor: {type: temporal, phrase: the woman who measured a tree each morning, resolves_to: E1}}
          - E11
      - action: It shows the man who always won at chess.
        present:
          - {eid: E2, state: fit, anchor: {type: temporal, phrase: the man who always won at chess, resolves_to: E2}}
          - E13
      - action: It lingers on the plant as it was before the dark.
        present:
          - {eid: E7, state: green, anchor: {type: temporal, phrase: the plant as it was before the dark, resolves_to: E7}}
          - E11
      - action: It ends on the three pollinators circling nothing.
        present:
          - {eid: E9, count: 3, anchor: {type: temporal, phrase: the three pollinators, resolves_to: E9}}
          - E11
  - id: S6
    setting: Relief
    present: [E16, E12]
    actions:
      - action: Captain Oyelaran climbs down into the crater.
        present: [{eid: E16, confusable_with: E2}, E12]
      - action: Captain Oyelaran salutes Commander Kato.
        present: [E16, E2, E13]
      - action: Sergei shows Captain Oyelaran the four batteries, all flat.
        present: [E16, E3, {eid: E8, count: 4}, E13]
      - action: Imani tells Captain Oyelaran that she is staying.
        present: [E16, E1, E13]
      - action: The sun comes back to the greenhouse.
        present: [E1, E11]
      - action: Imani kneels before the apple sapling.
        present: [E1, E7, E11]
        events:
          - {type: state_change, eid: E7, to: blossom}
      - action: Three bees find the apple sapling at once.
        present: [E7, {eid: E9, count: 3}, E11]
      - action: Imani writes down its height.
        present: [E1, E7, E11]
  - id: S7
    setting: Harvest
    present: [E2, E16, E12]
    actions:
      - Captain Oyelaran helps Commander Kato across the crater to the ship.
      - action: Imani and Sergei wave until the dust settles.
        present: [E1, E3, E12]
      - action: Two years pass in the greenhouse.
        present: [E1, E11]
      - action: Imani counts the buds on the apple sapling every morning.
        present: [E1, E7, E11]
      - action: Imani cuts the first fruit in half for Sergei.
        present: [E1, E3, E11]
      - action: It is very sour, and they eat the core too.
        present: [E1, E3, E11]
      - action: Sergei retires the plastic fern to the laboratory.
        present: [E3, E15, E13]
      - action: The laundry robot dusts it faithfully.
        present: [E6, E13]
        lookalike_present: {pair: [E5, E6], members: [E6]}
      - action: The kitchen robot announces pie.
        present: [E5, E13]
        lookalike_present: {pair: [E5, E6], members: [E5]}
