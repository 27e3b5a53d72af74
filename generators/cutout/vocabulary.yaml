# The words that the painter knows. Lists are space-separated; an underscore joins two words.
# Each thing is an OpenMoji glyph, and its first word names its shape.
things:
  # Vehicles
  ⛵: boat sailboat skiff dinghy sloop yacht junk sampan vessel
  ⛴: ship steamer freighter ferry liner barge icebreaker trawler tanker
  🛶: canoe kayak raft punt rowboat gondola
  🚤: speedboat motorboat
  🚗: car sedan taxi automobile
  🚚: truck lorry van
  🚌: bus minibus
  🚜: tractor plough plow
  🚂: locomotive train
  🚋: tram streetcar trolley
  🚲: bicycle bike tricycle
  🛵: scooter moped motorbike motorcycle
  🛺: rickshaw cart handcart wagon carriage wheelbarrow barrow
  🛷: sled sledge sleigh
  ✈: plane airplane aeroplane aircraft biplane glider
  🚁: helicopter drone
  🚀: rocket spaceship shuttle spacecraft capsule
  🛰: satellite
  🚡: cable_car
  🚙: rover jeep
  🛞: wheel tire tyre waterwheel millstone
  ⚓: anchor
  🛟: lifebuoy buoy life_ring
  # Light, fire and time
  🏮: lantern
  🪔: lamp
  🕯: candle
  🔦: torch flashlight
  💡: bulb
  ⏰: alarm_clock timer
  🕰: clock chronometer
  ⌚: wristwatch
  ⏳: hourglass sandglass
  🧭: compass sextant astrolabe gauge barometer dial
  🔭: telescope spyglass theodolite
  🔬: microscope
  🔍: lens magnifier loupe
  💎: gem jewel diamond prism crystal
  🔮: orb globe sphere float
  # Paper
  📕: book ledger logbook diary journal notebook manual atlas album almanac register ship's_log
  📜: scroll manuscript deed contract charter parchment
  🗺: map chart blueprint
  ✉: letter envelope telegram
  📰: newspaper poster
  🖼: painting portrait photo photograph picture mural
  🎫: ticket card permit
  🪧: sign signboard plaque placard nameplate tablet
  🏷: tag label badge token
  ✏: pencil
  🖋: pen quill stylus
  🖌: brush paintbrush
  🎨: palette
  # Containers
  📦: box crate parcel package carton
  🧰: chest toolbox coffer toolkit
  🧳: suitcase trunk luggage
  💼: briefcase case satchel
  🎒: backpack rucksack knapsack
  👜: bag handbag purse
  💰: sack pouch
  🧺: basket hamper creel
  🪣: bucket pail tub
  🛢: barrel cask keg vat tank canister
  🏺: vase urn amphora jug pitcher
  🫙: jar crock
  🍾: bottle flask canteen
  🧪: vial test_tube
  🫖: teapot kettle
  ☕: cup mug teacup
  🍷: goblet wineglass chalice
  🥣: bowl dish basin saucer
  🍲: pot cauldron wok stewpot
  🍳: pan skillet
  🥄: spoon ladle
  🎁: gift
  # Tools
  🔨: hammer mallet
  🪓: axe hatchet
  ⛏: pickaxe
  🪏: shovel spade trowel
  🔧: wrench spanner
  🪛: screwdriver chisel awl
  🪚: saw
  🔪: knife cleaver
  🗡: sword dagger sabre saber blade
  🛡: shield
  🏹: bow crossbow
  ✂: scissors shears
  🧹: broom
  🪜: ladder
  🪝: hook
  🪢: rope knot
  🧵: spool thread bobbin reel
  🧶: yarn wool
  🔑: key
  🔒: lock padlock
  ⚙: gear cog engine motor turbine pump generator machine
  🧲: magnet
  ⚖: scales balance
  🧮: abacus loom
  🎣: fishing_rod rod
  🥅: net
  🧯: extinguisher
  🔋: battery
  🩺: stethoscope
  💉: syringe
  🌡: thermometer
  # Sound and signals
  🔔: bell chime gong
  🥁: drum
  🎻: violin fiddle cello
  🎸: guitar
  🪕: banjo lute
  🎺: trumpet bugle
  📯: horn
  🎷: saxophone
  🪗: accordion
  🪈: flute whistle
  🪉: harp zither lyre
  🎤: microphone
  📣: megaphone loudspeaker
  📻: radio transmitter
  📡: antenna radar
  ☎: telephone
  📱: phone
  📷: camera
  📽: projector
  📺: television monitor screen
  💻: laptop computer typewriter
  🤖: robot automaton android
  🚩: flag banner pennant
  # Furniture, toys and finery
  🪑: chair stool bench throne
  🛋: sofa couch armchair
  🛏: bed cot
  🪞: mirror
  🗄: cabinet cupboard safe
  ⛺: tent yurt
  ☂: umbrella parasol
  🪭: fan
  🪁: kite
  🎈: balloon
  🧸: teddy toy
  🪆: doll puppet marionette figurine
  🎭: mask headdress
  👑: crown tiara
  🎩: top_hat
  ⛑: helmet
  👢: boot
  👞: shoe sandal slipper
  💍: ring bracelet bangle
  📿: necklace beads amulet pendant locket
  🏅: medal medallion
  🪙: coin seal
  🏆: trophy
  ⚽: ball football
  🎲: dice
  🗿: statue idol bust
  🪦: gravestone headstone tombstone stele
  📮: postbox mailbox
  ⛲: fountain
  ⛄: snowman
  🎃: pumpkin
  # Food and plants
  🍎: apple
  🍐: pear
  🍋: lemon
  🍑: peach
  🍇: grapes
  🍉: melon watermelon
  🥕: carrot
  🌽: corn
  🍞: loaf bread
  🎂: cake
  🥧: pie tart
  🧀: cheese
  🥚: egg
  🍯: honeypot beehive hive
  🍄: mushroom
  🌳: tree oak
  🌲: pine fir
  🌴: palm_tree
  🌵: cactus
  🪴: plant sapling seedling bonsai fern
  🌷: flower tulip orchid lily
  🌻: sunflower
  💐: bouquet wreath
  🍁: leaf
  🪶: feather
  🐚: shell conch fossil
  🪨: boulder stone meteorite
  🪵: log
  🦴: bone
  # Animals
  🐕: dog hound sheepdog puppy husky terrier
  🐈: cat kitten
  🐎: horse mare pony stallion foal
  🫏: donkey mule
  🐄: cow calf
  🐂: ox bull yak buffalo
  🐐: goat
  🐑: sheep lamb ewe ram
  🐖: pig boar
  🐫: camel
  🦙: llama alpaca
  🦌: deer reindeer stag
  🐘: elephant
  🐅: tiger leopard
  🐒: monkey
  🐇: rabbit hare bunny
  🐿: squirrel chipmunk
  🐭: mouse rat
  🦊: fox
  🐺: wolf
  🐻: bear
  🦔: hedgehog
  🐓: rooster hen chicken
  🦆: duck
  🪿: goose
  🦢: swan heron
  🦉: owl
  🦅: eagle hawk falcon
  🦜: parrot
  🐦: bird sparrow pigeon dove crow raven gull canary
  🐧: penguin
  🐢: turtle tortoise
  🐸: frog toad
  🐍: snake
  🐉: dragon
  🐟: fish carp salmon
  🐋: whale
  🐬: dolphin
  🐙: octopus
  🦀: crab
  🐝: bee
  🦋: butterfly moth
  🐌: snail

# Shapes that stand in for a described thing whose noun is not above.
stand_ins: box gear scroll vase tag medal spool magnet jar gift

places:
  shore: shore beach coast bay cove seaside island sea ocean reef lagoon
  harbour: harbour harbor port dock quay pier wharf jetty shipyard boatyard deck
  river: river riverbank lake pond marsh canal creek stream bridge weir dam waterfall
  forest: forest woods woodland grove jungle clearing
  field: field meadow farm pasture valley grassland steppe plain paddy hillside hill vineyard
  garden: garden orchard park yard courtyard greenhouse cemetery graveyard terrace
  mountain: mountain peak ridge summit cliff canyon gorge quarry plateau slope
  snow: glacier tundra snowfield icefield floe
  desert: desert dune oasis ruins
  street: street town city village alley lane square plaza road avenue rooftop gate
  market: market bazaar fair fairground carnival camp
  tower: tower lighthouse castle fort fortress windmill observatory pagoda
  station: station platform depot railway airfield
  cave: cave cavern mine tunnel cellar grotto tomb crypt
  space: crater moon planet orbit
  room: room chamber bedroom cabin cottage house hut attic office parlour parlor ward inn
    apartment lodge classroom cafe café tavern teahouse clinic hospital school corridor
  workshop: workshop atelier studio forge smithy mill factory garage laboratory lab kitchen
    bakery barn stable shed hangar kiln boathouse
  library: library archive storeroom storehouse warehouse shop store bookshop pantry vault
  stage: stage theatre theater opera_house cinema circus auditorium ballroom
  hall: hall temple church chapel palace museum gallery monastery shrine courtroom lobby

people:
  woman: woman lady mother grandmother aunt sister daughter wife widow queen princess nun maid
    matron actress waitress madam mrs miss granny niece midwife
  man: man gentleman father grandfather uncle brother son husband widower king prince monk
    waiter sir mr grandpa nephew
  girl: girl schoolgirl granddaughter
  boy: boy schoolboy grandson lad
  child: child kid youth teenager pupil toddler
  anyone: person figure stranger traveller traveler visitor guest friend neighbour neighbor
    keeper master apprentice captain sailor pilot driver courier guard soldier officer doctor
    nurse teacher student farmer shepherd herder hunter ranger miner smith blacksmith baker cook
    chef vendor merchant trader clerk inspector detective thief engineer mechanic scientist
    astronaut archaeologist botanist geologist surveyor librarian curator painter potter weaver
    tailor carpenter musician singer dancer actor acrobat clown juggler conductor porter priest
    mayor judge elder worker guide diver reporter photographer assistant owner manager chief
    leader collector dealer gardener beekeeper fisher commander technician artisan twin rider

colours:
  red: red crimson scarlet vermilion ruby maroon burgundy cinnabar
  orange: orange amber ginger auburn
  yellow: yellow golden blond blonde ochre saffron mustard
  green: green emerald jade olive lime
  teal: teal turquoise cyan aqua celadon
  blue: blue indigo navy azure cobalt sapphire
  purple: purple violet lilac lavender mauve
  pink: pink magenta
  brown: brown tan chestnut khaki sepia
  black: black charcoal ebony
  grey: grey gray
  white: white ivory cream

# A material gives a thing its colour when no colour is named.
materials:
  yellow: gold brass gilt straw bamboo
  orange: copper bronze terracotta
  brown: wooden wood leather oak wicker clay
  grey: silver iron steel tin stone granite
  white: porcelain marble

# Damage that changes a thing's colour, whatever it was.
discolourings:
  black: burnt burned scorched charred blackened sooty
  white: bleached whitened frosted
  brown: rusted rusty withered wilted

marks:
  patched: repaired mended patched restored rebuilt fixed bandaged glued stitched
  toppled: overturned capsized toppled sunk sunken sinking wrecked collapsed fallen dead
  cracked: cracked crack broken shattered torn split snapped smashed dented chipped damaged
  stained: stained soaked muddy smeared blotched spattered mouldy moldy tarnished

cuts:
  jacket: jacket coat shirt sweater jumper jersey tunic uniform suit vest waistcoat blouse parka
    raincoat overcoat cardigan clothes clothing anorak spacesuit windbreaker hoodie outfit
  apron: apron overalls pinafore smock dungarees
  cape: cape cloak shawl poncho mantle
  robe: robe gown dress kimono habit cassock sari qipao kaftan

headwear:
  cap: cap beret beanie
  hat: hat bonnet fedora
  headscarf: headscarf hood kerchief bandana turban veil hijab
  helmet: helmet
  crown: crown tiara
  none: bareheaded hatless

hairstyles:
  bald: bald shaved
  bun: bun topknot chignon
  braid: braid plait pigtail ponytail
