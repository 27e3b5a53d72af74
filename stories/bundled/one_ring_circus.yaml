# A model-written story.
story_id: one_ring_circus
title: The One-Ring Circus
premise: After its tent burns, a small circus plays the streets until two sisters stop competing for the top of the bill.
entities:
  E1:
    name: Zora
    kind: character
    states:
      flyer: A slim woman with black hair in a bun, in a red dress.
      injured: A slim woman with black hair in a bun, in a grey cardigan, on a crutch.
      ringmaster: A slim woman with black hair in a bun, in a red coat and a black hat.
  E2:
    name: Vesna
    kind: character
    appearance: A slim woman with black hair in a bun, in a blue dress.
  E3:
    name: Baldo
    kind: character
    appearance: A round bald man with a black moustache, in a green coat and a yellow hat.
  E4:
    name: Pim
    kind: character
    states:
      stowaway: A small boy with brown hair, in a brown shirt.
      clown: A small boy with brown hair, in purple overalls and a pink cap.
  E5:
    name: big tent
    kind: prop
    states:
      raised: A tall yellow tent.
      burnt: The tent, charred and collapsed.
  E6:
    name: elephant
    kind: prop
    appearance: A patient grey elephant.
  E7:
    name: parade drum
    kind: prop
    states:
      whole: A red drum with crossed sticks.
      split: The red drum, its skin split.
  E8:
    name: juggling balls
    kind: prop
    appearance: Five orange balls.
  E9:
    name: ponies
    kind: prop
    appearance: Two white ponies.
  E10:
    name: meadow
    kind: location
    appearance: A green meadow at the edge of town.
  E11:
    name: high street
    kind: location
    appearance: A street of pink houses.
  E12:
    name: winter theatre
    kind: location
    appearance: A theatre with a purple backcloth.
  E13:
    name: army tent
    kind: prop
    appearance: A low green tent.
  E14:
    name: Fenwick
    kind: character
    appearance: A round man with a brown moustache, in a green coat and a grey hat.
  E15:
    name: toy drum
    kind: prop
    appearance: A small teal drum.
  E16:
    name: Lotte
    kind: character
    appearance: A slim woman with blonde hair in a bun, in a red dress.
state_machines:
  E1: [flyer, injured, ringmaster]
  E4: [stowaway, clown]
  E5: [raised, burnt]
  E7: [whole, split]
lookalike_pairs:
  - pair: [E1, E2]
    features:
      E1: 'Zora: dressed in red.'
      E2: 'Vesna: dressed in blue.'
scenes:
  - id: S1
    setting: Pitching
    present: [E3, E5, E10]
    actions:
      - In a meadow, Baldo hauls the big tent upright.
      - action: The elephant leans on the last rope for Baldo.
        present: [E3, E6, E10]
      - action: Two ponies trot a circle into the grass.
        present: [{eid: E9, count: 2}, E10]
      - action: Behind the wagons, Pim borrows five juggling balls.
        present: [E4, {eid: E8, count: 5}, E10]
  - id: S2
    setting: Top of the bill
    present: [E1, E10]
    actions:
      - action: Zora chalks her hands and studies the wire.
        lookalike_present: {pair: [E1, E2], members: [E1]}
      - action: Vesna tells Zora that tonight she will go first.
        present: [E1, E2, E10]
        lookalike_present: {pair: [E1, E2], members: [E1, E2]}
      - action: Vesna beats the parade drum to drown the answer.
        present: [E2, E7, E10]
        lookalike_present: {pair: [E1, E2], members: [E2]}
  - id: S3
    setting: Fire
    present: [E3, E5, E10]
    actions:
      - After the show, Baldo smells smoke inside the big tent.
      - action: In four minutes the big tent is gone.
        present: [E5, E10]
        events:
          - {type: remove, eid: E5, to: burnt, reason: destroyed}
      - action: Baldo stands in the black circle where the big tent stood.
        present: [E3, E10]
      - action: To pay the farmer, Baldo sells the elephant, and it is led away.
        present: [E3, E6, E10]
        events:
          - {type: remove, eid: E6, reason: sold}
      - action: Baldo still fills a pail for the elephant, out of habit.
        present: [E3, E10]
  - id: S4
    setting: The streets
    present: [E1, E2, E11]
    actions:
      - action: Zora and Vesna string a wire across the high street.
        lookalike_present: {pair: [E1, E2], members: [E1, E2]}
      - action: Vesna crosses first, to thin applause.
        present: [E2, E11]
        lookalike_present: {pair: [E1, E2], members: [E2]}
      - action: Zora tries a somersault that she has never landed.
        present: [E1, E11]
        lookalike_present: {pair: [E1, E2], members: [E1]}
      - action: A month later Zora hobbles out into the high street.
        present: [E1, E11]
        events:
          - {type: state_change, eid: E1, to: injured}
      - action: Baldo drums for pennies until the parade drum gives way.
        present: [E3, E7, E11]
        events:
          - {type: state_change, eid: E7, to: split}
      - action: Baldo catches Pim asleep among the costumes.
        present: [E3, E4, E11]
      - action: Pim trips over his own feet, and a passer-by laughs.
        present: [E3, E4, E11]
      - action: Next morning Pim has a costume of his own.
        present: [E4, E11]
        events:
          - {type: state_change, eid: E4, to: clown}
      - action: Pim marches up the high street with a toy drum.
        present: [E4, {eid: E15, confusable_with: E7}, E11]
      - action: Windows open all along the way.
        present: [E4, E15, E11]
  - id: S5
    setting: The offer
    present: [E3, E13, E10]
    actions:
      - action: Baldo pitches a borrowed army tent in the meadow.
        present: [E3, {eid: E13, confusable_with: E5}, E10]
      - Baldo tells nobody how many seats the big tent had.
      - action: Fenwick picks his way across the mud.
        present: [{eid: E14, confusable_with: E3}, E10]
      - action: Fenwick offers Vesna a contract for one.
        present: [E14, E2, E10]
      - action: Fenwick presents Lotte, who could be her new partner.
        present: [E14, {eid: E16, confusable_with: E1}, E10]
      - action: Vesna and Lotte rehearse, always half a beat apart.
        present: [E2, E16, E10]
      - action: Vesna hands the contract back to Fenwick.
        present: [E2, E14, E10]
      - action: Fenwick and Lotte take the evening coach.
        present: [E14, E16, E10]
  - id: S6
    setting: A new act
    present: [E1, E12]
    actions:
      - Zora rents the winter theatre for one night.
      - action: From the floor, Zora calls each step to Vesna.
        present: [E1, E2, E12]
      - action: They work until the candles are out.
        present: [E1, E2, E12]
      - action: Baldo sets the parade drum on the stage as a stool.
        present: [E3, E7, E12]
      - action: Baldo tells Pim about the day the elephant curtsied.
        present: [E3, E4, E12]
  - id: S7
    setting: Opening night
    present: [E1, E12]
    actions:
      - action: The curtain rises on Zora.
        events:
          - {type: state_change, eid: E1, to: ringmaster}
      - action: Zora whistles, and the two ponies bow.
        present: [E1, {eid: E9, count: 2}, E12]
      - action: Pim keeps all five juggling balls in the air.
        present: [E4, {eid: E8, count: 5}, E12]
      - action: The five juggling balls come down on his head, in order.
        present: [E4, {eid: E8, count: 5}, E12]
      - action: Vesna lands the somersault.
        present: [E2, E12]
  - id: S8
    setting: In the wings
    present: [E3, E12]
    actions:
      - In the wings, Baldo shuts his eyes.
      - action: He sees the flyer who chalked her hands on the first evening.
        present:
          - {eid: E1, state: flyer, anchor: {type: temporal, phrase: the flyer who chalked her hands, resolves_to: E1}}
          - E10
        lookalike_present: {pair: [E1, E2], members: [E1]}
      - action: He sees the boy who hid behind the wagons.
        present:
          - {eid: E4, state: stowaway, anchor: {type: temporal, phrase: the boy who hid behind the wagons, resolves_to: E4}}
          - E10
      - action: He hears the drum that drowned a quarrel.
        present:
          - {eid: E7, state: whole, anchor: {type: temporal, phrase: the drum that drowned a quarrel, resolves_to: E7}}
          - E10
      - action: He sees the two horses that drew the first ring.
        present:
          - {eid: E9, count: 2, anchor: {type: temporal, phrase: the two horses that drew the first ring, resolves_to: E9}}
          - E10
  - id: S9
    setting: Curtain
    present: [E1, E2, E12]
    actions:
      - Zora and Vesna take the call together.
      - action: Baldo hands Zora his whistle for good.
        present: [E3, E1, E12]
  - id: S10
    setting: The road again
    present: [E1, E12]
    actions:
      - Zora counts the takings twice on the empty stage.
      - action: Zora tells Baldo that it is nearly enough to buy back the elephant.
        present: [E1, E3, E12]
      - action: In spring Baldo paces out a ring in the meadow.
        present: [E3, E10]
      - action: Vesna tests the new wire with one foot.
        present: [E2, E10]
        lookalike_present: {pair: [E1, E2], members: [E2]}
      - action: Zora tells Vesna to go first.
        present: [E1, E2, E10]
        lookalike_present: {pair: [E1, E2], members: [E1, E2]}
      - action: Pim plaits ribbons for the two ponies.
        present: [E4, {eid: E9, count: 2}, E10]
      - action: Pim leads the parade up the high street with the toy drum.
        present: [E4, E15, E11]
      - action: Baldo puts up the army tent, and it is full.
        present: [E3, E13, E10]
