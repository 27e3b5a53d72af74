# The English words that the reader's grammar needs.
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
pronouns: he him she they it
locatives: in inside at on within into through across enter enters reach reaches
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
