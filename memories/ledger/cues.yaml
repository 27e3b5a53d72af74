# The rule reader's English. First words, then regular expressions between commas.
determiners: >
  a an the this that these those his her their its my our your another each every some both all no
indefinite: a an another some no
numbers: two three four five six seven eight nine ten eleven twelve twenty thirty forty fifty hundred several
links: >
  aboard about above across after against along alongside amid among and around as at atop away back
  be because been before behind being below beneath beside between beyond but by can could despite
  did do does down during even except finally for from had has have he here him himself herself how
  however i if in inside into is it itself just later like may meanwhile might must near neither
  never nor not nothing now of off on once one only onto or out outside over past shall she should
  since so someone something soon still suddenly than them then there they though through throughout
  till to together too toward towards under unlike until up upon was we were are what when where
  whether which while who whom whose why will with within without would yet you again also alone
past_helpers: would could used once had was were did
relatives: who whom whose that which
subordinators: that what where when whether how as who which why since because until before after if

people: >
  man woman boy girl child person lady gentleman youth teenager elder baby toddler adult youngster
  lad lass mother father son daughter brother sister twin wife husband widow widower grandmother
  grandfather granddaughter grandson uncle aunt bride groom king queen prince princess stranger
  figure male female master keeper apprentice
female: >
  she her woman girl lady lass mother daughter sister wife widow grandmother granddaughter aunt bride
  queen princess maid nun mrs miss ms madam female
male: >
  he him his man boy gentleman lad father son brother husband widower grandfather grandson uncle groom
  king prince monk mr sir male beard bearded moustache mustache
# Masks, dolls and clocks have faces too, so only clothes make a person of an unknown noun.
worn: wears wearing dress coat jacket shirt robe gown uniform suit cloak apron trousers skirt
# "Ada's grave" and "Ada's sister" speak of Ada; "Ada's hand" shows her.
keepsakes: >
  name memory story tale word portrait photo photograph picture ghost grave tomb funeral death loss
  wish letter note message diary journal legacy absence departure friend teacher master heir wreck
  wreckage remains ash house home room
places: >
  driveway interior lawn sidewalk boardwalk flat bathroom restroom
  abbey airport alley apartment archive arena atelier attic auditorium avenue backstage bakery balcony bank
  bar barn basement bay bazaar beach bedroom bridge cabin cafe café camp campus canal canyon castle
  cathedral cave cavern cellar cemetery chamber chapel church churchyard city classroom clearing cliff
  clinic coast corridor cottage court courtroom courtyard cove crater crossroads deck depot desert
  dock dome dormitory dune factory fair fairground farm farmhouse field forest forge fort gallery
  garage garden glacier gorge graveyard greenhouse grove gym hall hallway hangar harbor harbour
  headland highway hill hillside home hospital hotel house hut inn island jetty jungle kitchen lab
  laboratory lagoon lake landing lane library lighthouse lobby loft mall manor market marketplace marsh
  meadow mill mine monastery moor mountain museum oasis observatory ocean office orchard palace park
  parlor parlour pass pasture path peak pier plain plateau platform plaza pond porch port prison quarry
  quay reef restaurant ridge river riverbank road roof rooftop room ruins sanctuary school sea shaft
  shed shop shore shrine slope square stable stadium stage stairwell station store storeroom street
  studio study summit swamp tavern teahouse temple tent terrace theater theatre tower town trail tunnel
  valley vault village vineyard ward warehouse wharf wood woods workshop yard

animals: dog cat horse bird collie puppy kitten pony fox wolf bear rabbit squirrel robot
# Modifiers that tell one thing from another of its kind.
distinguishing: >
  black white grey gray red orange yellow green blue purple violet pink brown golden silver wooden
  new other second third different strange spare
# Nouns that stand for no entity of their own.
camera: >
  shot view angle close-up closeup two-shot pan camera frame scene background foreground style
  atmosphere perspective focus profile moment
body: >
  face eye hair beard skin build hand arm leg foot head shoulder knee smile grin expression look gaze
  voice finger cheek lip paw tail ear nod gesture breath
clothes: >
  coat jacket shirt t-shirt dress skirt trouser pant short jean overall dungaree sweater hoodie robe
  gown suit uniform cloak cape apron scarf shawl headscarf hat cap glove boot shoe sneaker collar top
times: >
  monday tuesday wednesday thursday friday saturday sunday january february march july september
  october november december christmas easter eve year month week hour spring summer autumn winter
air: >
  light sunlight sunshine glow shadow sky wind breeze mist fog rain snow air morning afternoon evening
  night day dawn dusk noise sound line stroke wall floor ceiling

# In a new description.
dead: >
  dead, death, deceased, died, lifeless, corpse, drowned, slain, killed, passed away, no longer
  breath\w+, last breath, perished, executed
destroyed: >
  destroyed, shattered, smashed, wrecked, wreck, wreckage, snapped, sunk, sunken, fallen, felled,
  collapsed, demolished, ruined, in ruins, rubble, ash, ashes, cinders, melted, crushed,
  (?:burnt|burned) (?:out|down|up|away|to), splinters, splintered, shards, fragments, (?:in|to|into)
  pieces, (?:broken|torn|cut|split) (?:in|into) (?:two|half), beyond repair, debris
disabled: capsized, sinking, overturned, toppled, cut down, burnt, burned, charred, gutted
restored: >
  mended, repaired, restored, rebuilt, patched, glued, reassembled, reforged, revived, pieced,
  stitched, healed, recovered

# Right after a name.
ends: >
  dies, drowns, perishes, passes away, (?:breathes|draws|takes) (?:his|her|its) last,
  (?:falls|drops|lies|is found|is) dead, burns (?:down|to), sinks (?:for|to the
  bottom|beneath|without), (?:is|are)
  (?:killed|slain|murdered|executed|destroyed|buried|cremated|exiled|banished|demolished), into
  exile, (?:leaves|departs|is gone|vanishes|disappears|is lost|sails|goes)[^.,;]* (?:for
  good|forever|for ever), [^.;]*never to (?:return|be seen|come back)
goes_away: >
  (?:[^.;]* and (?:it )?)?(?:is|are) (?:\w+ed|swept|blown|taken|driven|borne|led) (?:away|off|overboard|out to
  sea|into the \w+$), (?:[^.;]* and )?(?:flees|emigrates|deserts|absconds), (?:is|are) (?:sold|lost)
changes_clothes: changes into, has changed into, now wears, is now wearing, dresses in
# Right before one.
is_sent_away: sells, gives away, sends away, trades away, abandons
is_the_setting: >
  in, inside, at, on, within, into, through, across, enters?, reach(?:es)?, back to, returns? to
is_ended: >
  kills, slays, murders, executes, destroys, demolishes, exiles, banishes
is_spoken_of: >
  remembers?, recalls?, remembering, recalling, mourns?, mourning, miss(?:es)?, missing, mentions?,
  imagines?, about, without, unlike, like, resembles?, resembling, than, not, the late,
  (?:thinks?|thinking|dreams?|speaks?|talks?|tells?|hears?|sings?|writes?|learns?)(?: \w+)? of, (?:a
  sks?|asking|search(?:es|ing)?|looks?|looking|waits?|waiting|longs?|grieves?|prays?|calls?|meant|mi
  stakes \w+) for, (?:name|news|word|words|memory|story|tale|portrait|photo|photograph|picture|ghost
  |grave|tomb|death|loss|wish|sign|trace|absence|place|honour|honor|instead) of,
  (?:letter|message|note|call|gift) (?:from|to), asks? after, writes? to

# Anywhere in a prompt.
is_dressed: wearing, dressed in, who wears, in an?
flashback: >
  flashbacks?, flash(?:es)? back, (?:returns?|back) to (?:that|the|those) (?:day|night|year|time|moment)s?, in (?:a|the|his|her|their) (?:memory|dream|recollection),
  (?:years|months|days|decades) (?:earlier|ago), long ago, back then
reminiscence: >
  recalls?, remembers?, dreams?, as (?:it|he|she|they) (?:was|were), before (?:its|his|her|their),
  (?:its|his|her|their) (?:first|best), once, used to, for the first time, the opening
