# A model-written story.
story_id: rival_ovens
title: Rival Ovens
premise: A baker loses her grandmother's recipe a week before the county contest, and has to work it out by taste.
entities:
  E1:
    name: Marisol
    kind: character
    states:
      baker: A woman with a black braid, in a yellow apron and a white cap.
      floury: A woman with a white braid, floured from head to foot, in a white apron.
      champion: A woman with a black braid, in a red dress and a yellow crown.
  E2:
    name: Teo
    kind: character
    appearance: A lanky boy with black hair, in a green shirt.
  E3:
    name: Gaspard
    kind: character
    states:
      haughty: A man with a brown moustache, in a blue jacket and a white hat.
      humbled: A man with a brown moustache, bareheaded, in a grey apron.
  E4:
    name: Judge Ada
    kind: character
    appearance: An old woman with grey hair in a bun and spectacles, in a pink robe.
  E5:
    name: Judge Ida
    kind: character
    appearance: An old woman with grey hair in a bun and spectacles, in a teal robe.
  E6:
    name: recipe book
    kind: prop
    states:
      whole: A fat red book, soft with use.
      burnt: The book, burnt to a block.
  E7:
    name: copper pot
    kind: prop
    states:
      bright: An orange pot with two handles.
      dented: The orange pot, badly dented.
  E8:
    name: lemons
    kind: prop
    appearance: Five yellow lemons.
  E9:
    name: hens
    kind: prop
    appearance: Three brown hens.
  E10:
    name: delivery bicycle
    kind: prop
    states:
      sound: A green bicycle with a wide carrier.
      wrecked: The green bicycle, wrecked.
  E11:
    name: festival cake
    kind: prop
    appearance: A tall pink cake.
  E12:
    name: bakery
    kind: location
    appearance: A bakery with yellow walls.
  E13:
    name: back yard
    kind: location
    appearance: A yard with a white fence.
  E14:
    name: county fair
    kind: location
    appearance: A fair with blue awnings.
  E15:
    name: hotel manual
    kind: prop
    appearance: A stiff blue manual of pastry.
  E16:
    name: racing bicycle
    kind: prop
    appearance: A thin purple bicycle.
  E17:
    name: Pilar
    kind: character
    appearance: A woman with a brown braid, in a yellow apron and a red headscarf.
  E18:
    name: show cake
    kind: prop
    appearance: A perfect white cake.
state_machines:
  E1: [baker, floury, champion]
  E3: [haughty, humbled]
  E6: [whole, burnt]
  E7: [bright, dented]
  E10: [sound, wrecked]
lookalike_pairs:
  - pair: [E4, E5]
    features:
      E4: 'Judge Ada: a pink robe.'
      E5: 'Judge Ida: a teal robe.'
scenes:
  - id: S1
    setting: Seven days
    present: [E1, E6, E12]
    actions:
      - In the bakery, Marisol props the recipe book beside the oven.
      - action: Marisol takes down the copper pot that came with the shop.
        present: [E1, E7, E12]
      - action: In the back yard, Teo negotiates with three hens.
        present: [E2, {eid: E9, count: 3}, E13]
      - action: Teo picks the only five lemons of the year.
        present: [E2, {eid: E8, count: 5}, E13]
      - action: At the county fair, Judge Ada and Judge Ida nail up the rules.
        present: [E4, E5, E14]
        lookalike_present: {pair: [E4, E5], members: [E4, E5]}
      - action: Gaspard assures Judge Ada that he will win again.
        present: [E3, E4, E14]
        lookalike_present: {pair: [E4, E5], members: [E4]}
      - action: Teo wheels out the delivery bicycle.
        present: [E2, E10, E13]
  - id: S2
    setting: Disaster
    present: [E1, E6, E12]
    actions:
      - Marisol turns to answer the door, and a page lifts in the heat.
      - action: The recipe book catches like a wick.
        present: [E6, E12]
        events:
          - {type: remove, eid: E6, to: burnt, reason: destroyed}
      - action: Marisol sifts the ashes of the recipe book for a single line.
        present: [E1, E12]
      - action: Racing for water, Teo rides the delivery bicycle into the wall.
        present: [E2, E10, E13]
        events:
          - {type: remove, eid: E10, to: wrecked, reason: destroyed}
      - action: Marisol picks Teo out of the hedge.
        present: [E1, E2, E13]
      - action: Teo does his round on foot, mourning the delivery bicycle.
        present: [E2, E13]
  - id: S3
    setting: By trial
    present: [E1, E7, E12]
    actions:
      - Marisol starts from memory, stirring the copper pot.
      - action: Teo tastes, and tries to be kind to Marisol.
        present: [E1, E2, E12]
      - action: After the ninth attempt Marisol throws the copper pot.
        events:
          - {type: state_change, eid: E7, to: dented}
      - action: Gaspard calls on Marisol to enjoy the smell of burning.
        present: [E1, E3, E12]
      - action: Gaspard leaves her a hotel manual, with his compliments.
        present: [E3, {eid: E15, confusable_with: E6}, E12]
      - action: Marisol finds nothing in the hotel manual that the recipe book would have allowed.
        present: [E1, E15, E12]
      - action: At three in the morning a sack bursts over Marisol.
        present: [E1, E12]
        events:
          - {type: state_change, eid: E1, to: floury}
      - action: She sits down on the floor and laughs.
        present: [E1, E12]
  - id: S4
    setting: Help
    present: [E2, E16, E13]
    actions:
      - action: Teo borrows a racing bicycle and sets off across the county.
        present: [E2, {eid: E16, confusable_with: E10}, E13]
      - He is back by dusk, with a passenger on the way.
      - action: Pilar lets herself in at the gate of the back yard.
        present: [{eid: E17, confusable_with: E1}, E13]
      - action: Pilar tells Marisol that their grandmother never once opened the recipe book.
        present: [E1, E17, E12]
      - action: Marisol shuts her eyes while Pilar hums the old kitchen song.
        present: [E1, E17, E12]
      - action: Marisol stirs the copper pot for exactly three verses.
        present: [E1, E7, E12]
      - action: Teo tastes, and for once says nothing.
        present: [E1, E2, E12]
      - action: Marisol knows that one thing is still missing.
        present: [E1, E2, E12]
  - id: S5
    setting: The rival
    present: [E3, E18, E12]
    actions:
      - action: Across the road, Gaspard ices a show cake.
        present: [E3, {eid: E18, confusable_with: E11}, E12]
      - Gaspard has never tasted it, and does not now.
      - action: At the county fair, Judge Ida lays out the forks.
        present: [E5, E14]
        lookalike_present: {pair: [E4, E5], members: [E5]}
      - action: Judge Ada skips breakfast on principle.
        present: [E4, E14]
        lookalike_present: {pair: [E4, E5], members: [E4]}
  - id: S6
    setting: The last night
    present: [E1, E13]
    actions:
      - Marisol paces the back yard under the moon.
      - action: The three hens have laid for Marisol, just in time.
        present: [E1, {eid: E9, count: 3}, E13]
      - action: Teo remembers the five lemons, and Marisol kisses the top of his head.
        present: [E1, E2, {eid: E8, count: 5}, E13]
      - action: Marisol grates all five lemons into the batter.
        present: [E1, {eid: E8, count: 5}, E12]
      - action: At sunrise Marisol lifts out the festival cake.
        present: [E1, E11, E12]
  - id: S7
    setting: The tasting
    present: [E5, E18, E14]
    actions:
      - action: Judge Ida admires the show cake and puts down her fork.
        lookalike_present: {pair: [E4, E5], members: [E5]}
      - action: Judge Ada and Judge Ida try the festival cake.
        present: [E4, E5, E11, E14]
        lookalike_present: {pair: [E4, E5], members: [E4, E5]}
      - action: Judge Ada asks for a second slice, which is against the rules.
        present: [E4, E11, E14]
        lookalike_present: {pair: [E4, E5], members: [E4]}
      - action: Marisol is called up before the whole county fair.
        present: [E1, E14]
        events:
          - {type: state_change, eid: E1, to: champion}
  - id: S8
    setting: For the newspaper
    present: [E1, E12]
    actions:
      - action: The paper prints the baker as she was a week ago.
        present:
          - {eid: E1, state: baker, anchor: {type: temporal, phrase: the baker as she was a week ago, resolves_to: E1}}
          - E12
      - action: It prints the pot before it was thrown.
        present:
          - {eid: E7, state: bright, anchor: {type: temporal, phrase: the pot before it was thrown, resolves_to: E7}}
          - E12
      - action: It prints the three birds that drove a hard bargain.
        present:
          - {eid: E9, count: 3, anchor: {type: temporal, phrase: the three birds that drove a hard bargain, resolves_to: E9}}
          - E13
      - action: Somebody has even caught the woman laughing on the floor.
        present:
          - {eid: E1, state: floury, anchor: {type: temporal, phrase: the woman laughing on the floor, resolves_to: E1}}
          - E12
  - id: S9
    setting: Monday
    present: [E3, E12]
    actions:
      - action: On Monday, Gaspard comes to the bakery asking for lessons.
        events:
          - {type: state_change, eid: E3, to: humbled}
      - action: Marisol hands Gaspard the copper pot and starts to hum.
        present: [E1, E3, E7, E12]
      - Gaspard asks how many grams there are in a verse.
      - action: Teo asks Marisol whether she will write a new recipe book.
        present: [E1, E2, E12]
      - action: Marisol wedges the hotel manual under the short leg of the table.
        present: [E1, E15, E12]
      - action: In the back yard, Marisol walks Pilar to the gate.
        present: [E1, E17, E13]
      - action: Teo finds five lemons already swelling for next year.
        present: [E2, {eid: E8, count: 5}, E13]
      - action: Teo is given the racing bicycle to keep.
        present: [E2, E16, E13]
