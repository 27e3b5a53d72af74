# What the reader's model is shown before a story: each request, and its reply without empty fields.
# The films are model-written. A change here needs a new _VERSION in reader.py.
story:
- - |-
    You keep the continuity record of a film. For each shot, report:
    - place: the most specific room or location that the shot names. If it names none, the earlier place where it is set.
    - characters: every person, animal or creature that is visible, living or dead, but nobody who is only spoken of.
    - objects: the main objects that the shot names, but no clothes, furniture, light, weather, camera work or mood.
    - changed: whoever puts on other clothes, or has grown older.
    - gone: whoever dies or leaves for ever in this shot, and whatever is destroyed in it.
    - flashback: whether the shot is set in the past of the story.
    Resolve pronouns and roles to the names already used. Copy new names exactly, without translating them.

    New film.
    Shot: In a draughty barn on the Faroe Islands, Greta, a stout woman with grey braids and a green apron, fills a tin bucket for a brown goat.
  - {place: barn, characters: [Greta, goat], objects: [tin bucket]}
- - 'Shot: Her son Anton runs in with a violin, thin and freckled, wearing a striped shirt. She smiles at him. Soft rim light, shallow focus.'
  - {place: barn, characters: [Anton, Greta], objects: [violin]}
- - 'What does Anton look like?'
  - {look: "a thin and freckled boy, wearing a striped shirt"}
- - 'Shot: He and his mother cross the crowded market square. A policeman asks them about the goat, and two children watch from behind.'
  - {place: market square, characters: [Anton, Greta, policeman, children]}
- - 'What does policeman look like?'
  - {look: a policeman}
- - |-
    Shot: Old Ravi (a bent pedlar in a turban) unrolls the silk prayer rug (blue, with a gold fringe) by the harbour fish stall (a low wooden shed).
    What is "unrolls the silk prayer rug (blue, with a gold fringe)"?
  - {name: silk prayer rug, kind: object}
- - 'What is "by the harbour fish stall (a low wooden shed)"?'
  - {name: harbour fish stall, kind: location}
- - 'What is "Old Ravi (a bent pedlar in a turban)"?'
  - {name: Old Ravi, kind: character}
- - 'Shot: Aerial shot of a stone bridge at dusk, slow push-in, melancholy mood.'
  - {place: stone bridge, characters: []}
- - "Shot: Among the hay bales, Greta hangs up Anton's cap, swaps her apron for a blue fur coat and picks up the bucket."
  - {place: barn, characters: [Greta], objects: [tin bucket], changed: [Greta]}
- - 'What does Greta look like now? Before: a stout woman with grey braids and a green apron.'
  - {look: a stout woman with grey braids and a blue fur coat}
- - 'Shot: The two of them ride along a muddy road, the goat trotting behind. The violin slips off the cart and is crushed under a wheel.'
  - {place: muddy road, characters: [Greta, Anton, goat], objects: [violin], gone: [violin]}
- - |-
    New film.
    Shot: A sailor and a young queen study a chart inside the castle library. The mood is hushed and solemn. Medium shot, slow pan.
  - {place: castle library, characters: [sailor, queen], objects: [chart]}
- - 'Shot: They lean closer over the table as a huge black raven lands beside them. Candlelight flickers. Gentle zoom-in.'
  - {place: castle library, characters: [sailor, queen, raven]}
- - 'Shot: The sailor, alarmed, chases the bird across the moor. Fast tracking shot with motion blur.'
  - {place: moor, characters: [sailor, raven]}
- - 'Shot: Inside a ruined chapel, a monk kneels over him. His wound is too deep, and he breathes his last.'
  - {place: chapel, characters: [monk, sailor], gone: [sailor]}
- - 'Shot: Back among the bookshelves, she gazes at a portrait of the sailor. A sense of loss.'
  - {place: castle library, characters: [queen], objects: [portrait]}
- - 'Shot: Long ago, on a sandy shore, the sailor shows the queen, a small girl in a red cloak, how to tie a knot.'
  - {place: sandy shore, characters: [sailor, queen], flashback: true}
place:
- - |-
    Each message is a shot of another film. Copy the room, building or landscape where it is set. If it names none, answer with an empty place. Furniture and objects are not places.

    Shot: Anton, alarmed, races across the moor with his violin. Fast tracking shot.
  - {place: moor}
- - 'Shot: They lean closer over the oak table by the window, whispering. Warm light.'
  - {place: ""}
- - 'Shot: Close-up of a monk lighting a candle by the altar inside a ruined chapel.'
  - {place: chapel}
- - 'Shot: She kneels on the step beside the well, and looks towards the distant hills.'
  - {place: ""}
- - 'Shot: By a boathouse near the lake, the queen approaches the sailor.'
  - {place: boathouse}
- - 'Shot: He sits by the stove as snow falls, and smiles. Slow fade to black.'
  - {place: ""}
