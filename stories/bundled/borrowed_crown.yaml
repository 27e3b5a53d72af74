# A model-written story.
story_id: borrowed_crown
title: The Borrowed Crown
premise: When the king dies, a kitchen maid who looks like the missing princess holds the throne until she can be found.
entities:
  E1:
    name: King Aldous
    kind: character
    states:
      reigning: An old man with a white beard, in a red robe and a yellow crown.
      dead: The old man with the white beard and the red robe, lying dead.
  E2:
    name: Wrenna
    kind: character
    states:
      maid: A young woman with long brown hair, in a grey apron.
      queen: A young woman with long brown hair, in a purple gown and a yellow crown.
      envoy: A young woman with long brown hair, in a green cloak.
  E3:
    name: Isolde
    kind: character
    states:
      princess: A young woman with long brown hair, in a pink gown.
      shepherd: A young woman with long brown hair, in a brown shawl and a blue headscarf.
  E4:
    name: Duke Morcant
    kind: character
    appearance: A tall man with a black beard, in a black cloak.
  E5:
    name: Sergeant Pell
    kind: character
    appearance: A stocky man with ginger hair, in a blue tunic and a grey helmet.
  E6:
    name: royal sword
    kind: prop
    states:
      whole: A long yellow sword.
      snapped: The yellow sword, snapped.
  E7:
    name: falcon
    kind: prop
    appearance: A brown falcon with jesses.
  E8:
    name: vigil candles
    kind: prop
    appearance: Five white candles.
  E9:
    name: sheep
    kind: prop
    appearance: Three black sheep.
  E10:
    name: locket
    kind: prop
    appearance: A teal locket on a string of beads.
  E11:
    name: great hall
    kind: location
    appearance: A hall of purple arches.
  E12:
    name: kitchen
    kind: location
    appearance: A hot kitchen with orange walls.
  E13:
    name: mountain
    kind: location
    appearance: A bare mountain under a grey sky.
  E14:
    name: Brother Ansgar
    kind: character
    appearance: An old man with a white beard, in a brown robe.
  E15:
    name: tin sword
    kind: prop
    appearance: A grey sword from a mummers' chest.
  E16:
    name: messenger hawk
    kind: prop
    appearance: A white hawk with a ring on its leg.
  E17:
    name: Captain Roake
    kind: character
    appearance: A stocky man with black hair, in a red tunic and a grey helmet.
state_machines:
  E1: [reigning, dead]
  E2: [maid, queen, envoy]
  E3: [princess, shepherd]
  E6: [whole, snapped]
lookalike_pairs:
  - pair: [E2, E3]
    features:
      E2: 'Wrenna: works in the kitchen.'
      E3: 'Isolde: was born to the throne.'
scenes:
  - id: S1
    setting: The old king
    present: [E1, E6, E11]
    actions:
      - In the great hall, King Aldous can barely lift the royal sword.
      - action: King Aldous gives Isolde a locket and names her his heir.
        present: [E1, E3, E10, E11]
        lookalike_present: {pair: [E2, E3], members: [E3]}
      - action: Isolde looses her falcon from the window and envies it.
        present: [E3, E7, E11]
        lookalike_present: {pair: [E2, E3], members: [E3]}
      - action: Down in the kitchen, Wrenna scours a griddle.
        present: [E2, E12]
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: Isolde slips past Wrenna and out by the scullery door.
        present: [E2, E3, E12]
        lookalike_present: {pair: [E2, E3], members: [E2, E3]}
      - action: Duke Morcant tells King Aldous that his daughter has fled.
        present: [E1, E4, E11]
      - action: King Aldous does not live to see the morning.
        present: [E1, E11]
        events:
          - {type: remove, eid: E1, to: dead, reason: deceased}
      - action: Sergeant Pell lights five vigil candles.
        present: [E5, {eid: E8, count: 5}, E11]
      - action: Duke Morcant tries the chair of King Aldous for size.
        present: [E4, E11]
  - id: S2
    setting: The substitute
    present: [E5, E2, E12]
    actions:
      - In the kitchen, Sergeant Pell stares at Wrenna.
      - Sergeant Pell tells Wrenna the last wish of King Aldous.
      - action: At noon Wrenna walks into the great hall.
        present: [E2, E11]
        events:
          - {type: state_change, eid: E2, to: queen}
      - action: Duke Morcant bows to Wrenna, not very low.
        present: [E2, E4, E11]
      - action: Wrenna swears her oath on the royal sword.
        present: [E2, E6, E11]
      - action: She lowers the tax on flour, since she knows its price.
        present: [E2, E11]
      - action: At night Wrenna confesses to the five vigil candles.
        present: [E2, {eid: E8, count: 5}, E11]
  - id: S3
    setting: Suspicion
    present: [E4, E2, E11]
    actions:
      - Duke Morcant notices the burns on the hands of Wrenna.
      - action: Duke Morcant pays Captain Roake to watch her door.
        present: [E4, {eid: E17, confusable_with: E5}, E11]
      - action: Captain Roake asks in the kitchen after a missing maid.
        present: [E17, E12]
      - action: In a rage Duke Morcant breaks the royal sword across his knee.
        present: [E4, E6, E11]
        events:
          - {type: remove, eid: E6, to: snapped, reason: destroyed}
      - action: Sergeant Pell hangs a tin sword in the empty place.
        present: [E5, {eid: E15, confusable_with: E6}, E11]
      - action: Wrenna hopes that nobody will ask for the royal sword.
        present: [E2, E15, E11]
      - action: A messenger hawk brings Wrenna a tuft of black wool.
        present: [E2, {eid: E16, confusable_with: E7}, E11]
      - action: Sergeant Pell knows which hills the messenger hawk comes from.
        present: [E5, E16, E11]
  - id: S4
    setting: The search
    present: [E2, E12]
    actions:
      - action: Wrenna leaves through the kitchen before dawn.
        events:
          - {type: state_change, eid: E2, to: envoy}
      - action: Wrenna climbs the mountain for three days.
        present: [E2, E13]
      - action: Three sheep stare at Wrenna from a ledge.
        present: [E2, {eid: E9, count: 3}, E13]
      - action: Brother Ansgar comes out of the mist, and Wrenna nearly kneels.
        present: [E2, {eid: E14, confusable_with: E1}, E13]
      - action: Brother Ansgar tells Wrenna that he once taught King Aldous to read.
        present: [E2, E14, E13]
      - action: Brother Ansgar points up the last path.
        present: [E14, E13]
      - action: Meanwhile Duke Morcant orders Captain Roake to ring for a coronation.
        present: [E4, E17, E11]
      - action: Sergeant Pell stands by the five vigil candles and will not move.
        present: [E5, {eid: E8, count: 5}, E11]
      - action: Duke Morcant gives Sergeant Pell until sunset.
        present: [E4, E5, E11]
      - action: Wrenna reaches the high pasture.
        present: [E2, E13]
      - action: A falcon circles above a stone fold.
        present: [E7, E13]
      - action: Isolde looks up from her spinning.
        present: [E3, E13]
        lookalike_present: {pair: [E2, E3], members: [E3]}
        events:
          - {type: state_change, eid: E3, to: shepherd}
      - action: Wrenna tells Isolde what has become of her house.
        present: [E2, E3, E13]
        lookalike_present: {pair: [E2, E3], members: [E2, E3]}
      - action: Isolde opens the locket at last.
        present: [E3, E10, E13]
        lookalike_present: {pair: [E2, E3], members: [E3]}
      - action: Isolde says goodbye to the three sheep.
        present: [E3, {eid: E9, count: 3}, E13]
        lookalike_present: {pair: [E2, E3], members: [E3]}
  - id: S5
    setting: Sunset
    present: [E4, E11]
    actions:
      - Duke Morcant mounts the steps of the great hall.
      - action: The doors open on Wrenna and Isolde, side by side.
        present: [E2, E3, E11]
        lookalike_present: {pair: [E2, E3], members: [E2, E3]}
      - action: Sergeant Pell marches Duke Morcant into exile.
        present: [E4, E5, E11]
        events:
          - {type: remove, eid: E4, reason: banished}
  - id: S6
    setting: The chronicle
    present: [E2, E12]
    actions:
      - action: The chronicle opens with the maid who scoured a griddle.
        present:
          - {eid: E2, state: maid, anchor: {type: temporal, phrase: the maid who scoured a griddle, resolves_to: E2}}
          - E12
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: Its second page shows the princess who envied a bird.
        present:
          - {eid: E3, state: princess, anchor: {type: temporal, phrase: the princess who envied a bird, resolves_to: E3}}
          - E11
        lookalike_present: {pair: [E2, E3], members: [E3]}
      - action: Its third shows the queen who knew the price of flour.
        present:
          - {eid: E2, state: queen, anchor: {type: temporal, phrase: the queen who knew the price of flour, resolves_to: E2}}
          - E11
      - action: The margin is painted with the five candles that kept her secret.
        present:
          - {eid: E8, count: 5, anchor: {type: temporal, phrase: the five candles that kept her secret, resolves_to: E8}}
          - E11
  - id: S7
    setting: Two chairs
    present: [E2, E3, E11]
    actions:
      - action: Isolde gives Wrenna the seat that was meant for Duke Morcant.
        lookalike_present: {pair: [E2, E3], members: [E2, E3]}
      - action: Isolde leaves the window open for the falcon.
        present: [E3, E7, E11]
      - action: On feast days Wrenna still goes down to the kitchen.
        present: [E2, E12]
        lookalike_present: {pair: [E2, E3], members: [E2]}
      - action: Sergeant Pell finds Wrenna there, arguing about the bread.
        present: [E2, E5, E12]
      - action: Wrenna and Sergeant Pell carry the first loaf up to the great hall.
        present: [E2, E5, E11]
      - action: Isolde is asked when a new blade will be forged.
        present: [E3, E11]
        lookalike_present: {pair: [E2, E3], members: [E3]}
      - action: Isolde says that the tin sword will do very well.
        present: [E3, E15, E11]
