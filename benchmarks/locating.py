"""How often the ledger's CPU locator finds Big Buck Bunny's characters.

python -m benchmarks.locating big_buck_bunny.mp4
"""

import sys
from collections import Counter
from pathlib import Path

from adapters import TextFrameEncoder
from adapters.models.detr import Detr
from adapters.models.locators import ContrastLocator, DetrLocator
from adapters.models.regions import overlap
from memories.ledger.detector import Detector
from memories.ledger.record import Entry, Look, Mention
from memories.ledger.tracker import Appearance
from testbed import Clip
from testbed.contracts import Box

_MIN_OVERLAP = 0.5
_LOOKS = {
    "Bunny": "A huge fat white rabbit",
    "Rinky": "A thin red squirrel with pointed cheeks",
    "Frank": "A brown and cream flying squirrel with a scowl",
    "Gamera": "A round grey chinchilla",
}
# Model-labelled, in one frame every 22 seconds. Two more show nobody.
_BOXES: dict[int, dict[str, Box]] = {
    50: {"Bunny": (0.15, 0.07, 0.48, 0.85)},
    72: {"Bunny": (0.54, 0.33, 0.67, 0.58), "Rinky": (0, 0, 0.48, 1)},
    94: {"Bunny": (0.21, 0.24, 0.49, 0.92)},
    116: {"Bunny": (0.25, 0.29, 0.4, 0.68), "Gamera": (0.75, 0.06, 1, 0.9)},
    138: {
        "Bunny": (0.31, 0.32, 0.77, 1),
        "Rinky": (0.13, 0.09, 0.27, 0.33),
        "Frank": (0.52, 0.2, 0.8, 0.57),
    },
    160: {"Bunny": (0.33, 0.1, 0.63, 0.84)},
    182: {
        "Frank": (0.15, 0.16, 0.43, 0.61),
        "Rinky": (0.37, 0.15, 0.56, 0.59),
        "Gamera": (0.59, 0.43, 0.78, 0.82),
    },
    204: {
        "Gamera": (0, 0.64, 0.14, 1),
        "Rinky": (0.11, 0.49, 0.29, 0.92),
        "Frank": (0.65, 0.19, 1, 1),
    },
    226: {"Bunny": (0.55, 0.36, 0.88, 0.84)},
    248: {"Bunny": (0.26, 0, 1, 1)},
    270: {"Bunny": (0.11, 0, 0.91, 1)},
    292: {
        "Rinky": (0.6, 0.19, 0.69, 0.4),
        "Gamera": (0.59, 0.4, 0.67, 0.56),
        "Frank": (0.55, 0.51, 0.63, 0.68),
    },
    314: {
        "Rinky": (0.21, 0.04, 0.45, 0.88),
        "Gamera": (0.38, 0.27, 0.55, 0.71),
        "Frank": (0.51, 0.32, 0.76, 1),
    },
    336: {"Rinky": (0.03, 0, 0.91, 1)},
    358: {"Gamera": (0.46, 0.61, 0.62, 0.93)},
    380: {"Frank": (0.27, 0.26, 0.45, 0.83)},
    402: {"Frank": (0.33, 0.23, 0.66, 0.78)},
    468: {"Bunny": (0.72, 0.47, 0.79, 0.61)},
}


def outcomes(detector: Detector, film: Clip) -> Counter[str]:
    """Count detection outcomes, as for shots whose prompts describe everyone in them."""
    counts: Counter[str] = Counter()
    for seconds, truth in _BOXES.items():
        entries = {
            n: Entry(name=n, kind="person", looks=[Look(description=d)]) for n, d in _LOOKS.items()
        }
        cast = [
            Appearance(
                Mention(name=name, kind="person", description=_LOOKS[name]), entries[name], 0
            )
            for name in truth
        ]
        sightings = detector.sightings(cast, list(entries.values()), film.frames([seconds])[0])
        sightings = [sighting for sighting in sightings if sighting[0]]
        hits = sum(
            overlap(box, truth[who.entry.name]) >= _MIN_OVERLAP for who, box, _ in sightings if who
        )
        counts.update(
            found=hits, misplaced=len(sightings) - hits, not_found=len(truth) - len(sightings)
        )
    return counts


if __name__ == "__main__":
    bunny = Clip(Path(sys.argv[1]), duration=596, frame_count=0, size=(0, 0), sha256="")
    siglip = TextFrameEncoder("google/siglip2-base-patch16-224")
    for locator in (DetrLocator(siglip, Detr("facebook/detr-resnet-50")), ContrastLocator(siglip)):
        print(type(locator).__name__, dict(outcomes(Detector(locator, siglip, checks=True), bunny)))
