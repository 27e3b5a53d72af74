"""Paint a picture of each character of some stories, to try given pictures in the simulator.

python examples/paint_cast.py bundled cast
memreel rollout -m memory=none,cast pictures=cast
"""

import sys
from pathlib import Path

from generators import CutoutPainter
from stories import load_stories

source, out = sys.argv[1:]
for story in load_stories(source):
    (folder := Path(out, story.id)).mkdir(parents=True, exist_ok=True)
    for entity in story.gold.entities.values():
        if entity.kind == "character":
            prompt = f"{entity.name}（{entity.first_look}）"
            CutoutPainter().paint(prompt, [], seed=0).image.save(folder / f"{entity.name}.png")
