"""Whether the identity measure tells a subject from its look-alikes, and a copy from a new view.

python -m benchmarks.given_pictures DATASET [KEY=VALUE ...]

DATASET is the `dataset` folder of github.com/google/dreambooth. Each subject's first photo is its
given picture. Every other photo stands for a frame, and so does the first, as a generator would
paste it: trimmed, scaled, and compressed.
"""

import io
import re
import sys
from collections import defaultdict
from pathlib import Path

from PIL import Image, ImageOps

from analysis.measures.given_likeness import GivenLikeness
from analysis.stats.estimates import auc
from memreel.config.build import Builder
from memreel.config.compose import compose_one
from memreel.config.overrides import parse_words
from stories.readers.given_pictures import picture_files, pictures_of
from testbed.video.photos import read_photo


def _simulate_frame(path: Path) -> Image.Image:
    photo = read_photo(path)
    small = ImageOps.contain(ImageOps.crop(photo, min(photo.size) // 25), (480, 480))
    small.save(buffer := io.BytesIO(), "JPEG", quality=70)
    return Image.open(buffer)


def main(dataset: Path, overrides: list[str]) -> None:
    config, builder = compose_one(parse_words(overrides)).config, Builder()
    locator, encoder = (builder.build(name, config[name]) for name in ("locator", "frame_encoder"))
    measure = GivenLikeness(locator, encoder)
    classes = dict(
        re.findall(r"(?m)^(\w+),(.+)$", (dataset / "prompts_and_classes.txt").read_text())
    )
    photos = {name: picture_files(dataset / name) for name in classes if (dataset / name).is_dir()}
    given = {name: tuple(pictures_of(classes[name], items[:1])) for name, items in photos.items()}
    likeness, pasting = (defaultdict[str, list[float]](list) for _ in range(2))
    for shown, paths in photos.items():
        for path in paths:
            frame, is_copy = _simulate_frame(path), path == paths[0]
            for name in (
                n for n in photos if n == shown or (classes[n] == classes[shown] and not is_copy)
            ):
                kind = "copy" if is_copy else "new view" if name == shown else "look-alike"
                match = measure.matched(frame, [given[name]]).get(given[name])
                likeness[kind].append(match[0] if match else 0)
                pasting[kind] += [match[1]] if match else []
    for kind, items in likeness.items():
        means = (
            f"{sum(items) / len(items):.3f}, pasting {sum(pasting[kind]) / len(pasting[kind]):.3f}"
        )
        print(f"{kind}: {len(items)} frames, {len(pasting[kind])} found; likeness {means}")
    area = auc(likeness["new view"], likeness["look-alike"])
    print(f"Likeness, new view over look-alike: AUC {area:.3f}")
    print(f"Pasting, copy over new view: AUC {auc(pasting['copy'], pasting['new view']):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
