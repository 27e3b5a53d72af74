"""A random sample of a study's clips. Each run stores its part in `samples/<id>.json`."""

import random
from collections import defaultdict
from collections.abc import Sequence

from pydantic import BaseModel, Field

from memreel.common.errors import MemreelError
from memreel.common.user_files import validated
from testbed import Run
from testbed.disk.files import FORMAT, hash_json, read_json, write_json

SAMPLES = "samples"
RunShot = tuple[Run, int]


class SamplePart(BaseModel):
    format: int = FORMAT
    #: Each clip's probability of being drawn.
    probability: float = Field(gt=0, le=1)
    #: The short hash of each clip that could have been drawn, by shot.
    clips: dict[int, str]
    drawn: list[int]


def short_clip_hash(run: Run, shot: int) -> str:
    return run.clip(shot).sha256[:12]


def draw_sample(shots: Sequence[RunShot], size: int, seed: int) -> list[RunShot]:
    """Draw clips with equal probability, stratified by condition to within one clip."""
    if not 1 <= size <= len(shots):
        raise MemreelError(f"--sample takes 1 to {len(shots):,}, the number of clips here.")
    rng = random.Random(seed)
    order = sorted(rng.sample(shots, len(shots)), key=lambda shot: shot[0].manifest.condition)
    return [order[i] for i in systematic_sample(len(order), size, rng.randrange(len(order)))]


def systematic_sample(count: int, size: int, start: int) -> list[int]:
    """Draw a systematic sample. Over all starts below `count`, each index occurs `size` times."""
    return [(start + step * count) // size for step in range(size)]


def save_sample(shots: Sequence[RunShot], drawn: Sequence[RunShot]) -> None:
    clips: dict[Run, dict[int, str]] = defaultdict(dict)
    for run, shot in shots:
        clips[run][shot] = short_clip_hash(run, shot)
    name = hash_json([list(clips.values()), [(repr(run), shot) for run, shot in drawn]])[:12]
    for run, hashes in clips.items():
        part = SamplePart(
            probability=len(drawn) / len(shots),
            clips=hashes,
            drawn=sorted(shot for other, shot in drawn if other is run),
        )
        write_json(run.folder / SAMPLES / f"{name}.json", part.model_dump(mode="json"))


def read_sample_parts(run: Run) -> dict[str, SamplePart]:
    """Read a run's parts of the study's samples, by each sample's id."""
    parts = {}
    for path in sorted(run.folder.glob(f"{SAMPLES}/[!.]*.json")):
        document = read_json(path)
        parts[path.stem] = validated(SamplePart, document, path)
    return parts
