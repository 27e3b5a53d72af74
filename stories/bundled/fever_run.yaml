# A model-written story.
story_id: fever_run
title: The Fever Run
premise: A nurse and a musher carry serum across a glacier to a snowed-in town, and arrive with less than they set out with.
entities:
  E1:
    name: Sanna
    kind: character
    states:
      nurse: A young woman with a blonde braid, in a red parka and a white hood.
      frostbitten: A woman with a blonde braid, in a grey cloak, leaning on a crutch.
  E2:
    name: Ukko
    kind: character
    states:
      musher: A weathered man with a grey beard, in a brown parka and a black hat.
      dead: The man with the grey beard and the brown parka, lying lifeless.
  E3:
    name: Aki
    kind: character
    states:
      sick: A pale girl with long black hair, in a white gown.
      well: A girl with long black hair, in a pink jacket and a yellow cap.
  E4:
    name: Doctor Noor
    kind: character
    appearance: A woman with black hair in a bun and spectacles, in a teal coat.
  E5:
    name: Nurse Nadia
    kind: character
    appearance: A woman with black hair in a bun, in a teal apron.
  E6:
    name: freight sled
    kind: prop
    states:
      sound: A long blue sled with curled runners.
      wrecked: The blue sled, wrecked and upside down.
  E7:
    name: serum chest
    kind: prop
    states:
      sealed: A green chest with a heavy clasp.
      dented: The green chest, dented and split at one corner.
      mended: The green chest, patched with tape.
  E8:
    name: huskies
    kind: prop
    appearance: Four grey huskies in harness.
  E9:
    name: trail flags
    kind: prop
    appearance: Three orange flags on thin poles.
  E10:
    name: field radio
    kind: prop
    appearance: A yellow radio with a long aerial.
  E11:
    name: depot
    kind: location
    appearance: A railway depot with a red roof.
  E12:
    name: glacier
    kind: location
    appearance: A vast blue glacier.
  E13:
    name: ice cave
    kind: location
    appearance: A cave of teal ice.
  E14:
    name: fever ward
    kind: location
    appearance: A ward with white walls.
  E15:
    name: mail sled
    kind: prop
    appearance: A short red sled.
  E16:
    name: Henrik
    kind: character
    appearance: A weathered man with a brown beard, in a brown parka and a green hat.
  E17:
    name: lone wolf
    kind: prop
    appearance: A white wolf with its head held low.
  E18:
    name: tackle chest
    kind: prop
    appearance: A rusty brown chest full of hooks.
state_machines:
  E1: [nurse, frostbitten]
  E2: [musher, dead]
  E3: [sick, well]
  E6: [sound, wrecked]
  E7: [sealed, dented, mended]
lookalike_pairs:
  - pair: [E4, E5]
    features:
      E4: 'Doctor Noor: spectacles and a coat.'
      E5: 'Nurse Nadia: an apron, no spectacles.'
scenes:
  - id: S1
    setting: The call
    present: [E4, E3, E14]
    actions:
      - action: In the fever ward, Doctor Noor bends over Aki.
        lookalike_present: {pair: [E4, E5], members: [E4]}
      - action: Nurse Nadia tells Doctor Noor that the last dose is gone.
        present: [E4, E5, E14]
        lookalike_present: {pair: [E4, E5], members: [E4, E5]}
      - action: Nurse Nadia winds the field radio and calls for help.
        present: [E5, E10, E14]
        lookalike_present: {pair: [E4, E5], members: [E5]}
  - id: S2
    setting: The railhead
    present: [E1, E7, E11]
    actions:
      - At the depot, Sanna signs for the serum chest.
      - action: Ukko lashes down the freight sled while Sanna watches the sky.
        present: [E1, E2, E6, E11]
      - action: Ukko calls his four huskies by name.
        present: [E2, {eid: E8, count: 4}, E11]
  - id: S3
    setting: The crevasse
    present: [E1, E2, E6, E12]
    actions:
      - Sanna and Ukko ride the freight sled out onto the glacier.
      - action: Ukko marks the safe line with three trail flags.
        present: [E2, {eid: E9, count: 3}, E12]
      - action: The snow opens, and the freight sled plunges in.
        present: [E6, E12]
        events:
          - {type: remove, eid: E6, to: wrecked, reason: destroyed}
      - action: Ukko throws Sanna clear and falls hard on the ice.
        present: [E1, E2, E12]
      - action: By nightfall Sanna can do no more for Ukko.
        present: [E1, E2, E12]
        events:
          - {type: remove, eid: E2, to: dead, reason: deceased}
  - id: S4
    setting: Alone
    present: [E1, E12]
    actions:
      - Sanna builds a cairn for Ukko on the glacier.
      - action: Sanna digs the serum chest out of a drift.
        present: [E1, E7, E12]
        events:
          - {type: state_change, eid: E7, to: dented}
      - action: With the freight sled gone, Sanna takes the serum chest on her back.
        present: [E1, E7, E12]
      - action: The four huskies fall in behind Sanna.
        present: [E1, {eid: E8, count: 4}, E12]
      - She walks until the stars blur.
  - id: S5
    setting: The cave
    present: [E1, E13]
    actions:
      - Sanna crawls into an ice cave to wait out the storm.
      - action: Sanna binds up the serum chest with surgical tape.
        present: [E1, E7, E13]
        events:
          - {type: state_change, eid: E7, to: mended}
      - action: Sanna sleeps curled around it.
        present: [E1, E7, E13]
      - action: A lone wolf appears at the mouth of the ice cave.
        present: [{eid: E17, confusable_with: E8}, E13]
      - action: Sanna and the lone wolf consider each other.
        present: [E1, E17, E13]
      - action: The four huskies close ranks around Sanna.
        present: [E1, {eid: E8, count: 4}, E13]
      - In the morning Sanna repeats what Ukko taught her about the wind.
  - id: S6
    setting: The trapper
    present: [E1, E12]
    actions:
      - Sanna limps on across the glacier.
      - action: Far off, Henrik straightens up from his snares.
        present: [{eid: E16, confusable_with: E2}, E12]
      - action: Sanna calls the name of Ukko, but it is Henrik who turns.
        present: [E1, E16, E12]
      - action: Henrik hauls a mail sled out from under a tarpaulin.
        present: [E16, {eid: E15, confusable_with: E6}, E12]
      - action: Henrik throws off his tackle chest to make room.
        present: [E16, {eid: E18, confusable_with: E7}, E12]
      - action: Sanna ties the serum chest to the mail sled.
        present: [E1, E7, E15, E12]
      - action: Henrik points Sanna towards a smudge of smoke.
        present: [E1, E16, E15, E12]
      - action: Sanna pushes off down the last slope.
        present: [E1, E15, E12]
      - action: The four huskies run as Sanna has never seen them run.
        present: [E1, {eid: E8, count: 4}, E12]
  - id: S7
    setting: The ward
    present: [E5, E14]
    actions:
      - action: In the fever ward, Nurse Nadia lifts her head at a sound.
        lookalike_present: {pair: [E4, E5], members: [E5]}
      - action: Sanna falls through the door into the arms of Nurse Nadia.
        present: [E1, E5, E14]
        lookalike_present: {pair: [E4, E5], members: [E5]}
      - action: Doctor Noor breaks the seal of the serum chest.
        present: [E4, E7, E14]
        lookalike_present: {pair: [E4, E5], members: [E4]}
      - action: Doctor Noor gives Aki the first dose.
        present: [E4, E3, E14]
        lookalike_present: {pair: [E4, E5], members: [E4]}
      - action: All night Aki breathes a little more slowly.
        present: [E3, E14]
      - action: At sunrise the field radio crackles with good news.
        present: [E10, E14]
  - id: S8
    setting: The thaw
    present: [E1, E14]
    actions:
      - action: Six weeks later, Sanna takes her first steps.
        events:
          - {type: state_change, eid: E1, to: frostbitten}
      - action: Aki skips in to ask Sanna for the story.
        present: [E1, E3, E14]
        events:
          - {type: state_change, eid: E3, to: well}
      - action: It begins with the woman who signed at the railhead.
        present:
          - {eid: E1, state: nurse, anchor: {type: temporal, phrase: the woman who signed at the railhead, resolves_to: E1}}
          - E11
      - action: There is the chest before its fall, without a scratch.
        present:
          - {eid: E7, state: sealed, anchor: {type: temporal, phrase: the chest before its fall, resolves_to: E7}}
          - E11
      - action: There are the four dogs that knew their names.
        present:
          - {eid: E8, count: 4, anchor: {type: temporal, phrase: the four dogs that knew their names, resolves_to: E8}}
          - E11
      - action: And far away lies the girl who could not wait.
        present:
          - {eid: E3, state: sick, anchor: {type: temporal, phrase: the girl who could not wait, resolves_to: E3}}
          - E14
  - id: S9
    setting: The cairn
    present: [E1, E3, E12]
    actions:
      - In summer Sanna leads Aki up onto the glacier.
      - action: Sanna finds the three trail flags still standing.
        present: [E1, {eid: E9, count: 3}, E12]
      - Aki lays a stone on the cairn for Ukko.
