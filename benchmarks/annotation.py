"""`memreel annotate --pictures` on Big Buck Bunny, against the benchmark's gold.

python -m benchmarks.annotation FILM GOLD OUT
"""

import resource
import sys
import time
from collections import Counter
from pathlib import Path

from analysis.annotation.draft import KINDS, read_draft
from memreel.annotate.stages import AnnotateRequest, annotate
from memreel.rollouts.callbacks import Callbacks
from testbed import Clip
from testbed.contracts import Box
from testbed.loop.references import crop
from testbed.video.cuts import find_cuts

WHOLE = (0, 0, 1, 1)
#: By the benchmark's entity id: a name, and model-chosen crops as {seconds: bbox}.
PICTURES: dict[str, tuple[str, dict[int, Box]]] = {
    "char_001": (
        "big rabbit",
        {81: (0.2, 0.18, 0.52, 0.95), 160: (0.36, 0.08, 0.62, 0.85), 250: (0.42, 0.05, 0.9, 1)},
    ),
    "char_002": ("purple bird", {19: (0.33, 0.22, 0.56, 0.88), 385: (0.66, 0.32, 0.83, 0.82)}),
    "char_003": ("pink butterfly", {78: (0.2, 0, 0.52, 0.65), 135: (0.6, 0.3, 0.7, 0.52)}),
    "char_004": ("red squirrel", {120: (0.33, 0, 0.6, 0.6), 220: (0.28, 0.25, 0.6, 1), 335: WHOLE}),
    "char_005": (
        "flying squirrel",
        {120: (0, 0.2, 0.38, 1), 398: (0.42, 0.23, 0.68, 0.9), 440: (0.27, 0.25, 0.7, 0.88)},
    ),
    "char_006": ("grey mouse", {120: (0.52, 0.3, 0.82, 0.95), 150: (0.58, 0.43, 0.77, 0.72)}),
    "prop_001": ("red apple", {87: (0.45, 0.83, 0.53, 0.96)}),
    "prop_002": ("nut", {120: (0.58, 0.62, 0.72, 0.83)}),
    "prop_003": ("spiky fruit", {220: (0.52, 0.55, 0.75, 0.92)}),
    "prop_006": ("hollow log", {355: (0, 0.38, 0.35, 0.95)}),
    "loc_001": ("open meadow", {8: WHOLE, 160: WHOLE}),
    "loc_002": ("burrow", {28: WHOLE, 52: WHOLE}),
    "loc_003": ("forest path", {250: WHOLE, 345: WHOLE}),
    "loc_004": ("sky", {410: WHOLE}),
}
#: Segments that overlap by fewer seconds than this are not matched.
_MIN_OVERLAP = 1.0


def main(film: Path, gold: Path, out: Path) -> None:
    before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    *starts, length = find_cuts(film)
    growth_mib = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    speed = length / (time.process_time() - started)
    print(
        f"{len(starts)} shots, at {speed:.0f} times the film's speed on a core, "
        f"in {growth_mib:.0f} MiB"
    )

    truth, clip = read_draft(gold), Clip(film, length, 0, (0, 0), "")
    for eid, (name, boxes) in PICTURES.items():
        folder = out / "pictures" / KINDS[truth.entities[eid].kind][0] / name
        folder.mkdir(parents=True, exist_ok=True)
        for (seconds, box), frame in zip(boxes.items(), clip.frames([*boxes]), strict=True):
            crop(frame, box).save(folder / f"{seconds}.png")
    draft = annotate(
        AnnotateRequest(film, out / "bunny", out / "pictures"), Callbacks()
    ).review.draft
    counts: Counter[tuple[str, bool, bool]] = Counter()
    for segment in truth.segments:
        start, end = segment.span
        overlapping = (
            s for s in draft.segments if min(end, s.span[1]) - max(start, s.span[0]) >= _MIN_OVERLAP
        )
        predicted = {draft.entities[eid].name for s in overlapping for eid in s.present}
        for eid, (name, _) in PICTURES.items():
            for kind in (truth.entities[eid].kind, "all"):
                counts[kind, name in predicted, eid in segment.present] += 1
    for kind in (*KINDS, "all"):
        hits, extra, missed = (
            counts[kind, *case] for case in ((True, True), (True, False), (False, True))
        )
        precision, recall = hits / (hits + extra), hits / (hits + missed)
        print(f"{kind}: precision {precision:.2f}, recall {recall:.2f} of {hits + missed}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
