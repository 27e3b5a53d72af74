"""Check a memory's pointers and cut their pixels, so that causality holds by construction."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from PIL import Image

from testbed.contracts import Box, ContractError, Reference, ReferenceImage
from testbed.video import Clip, as_still


def checked(selection: Any, past: Sequence[Clip], budget: int, policy: str) -> list[Reference]:
    """The selection for shot `len(past)`, with plain Python numbers, or an error."""

    def breach(what: str) -> ContractError:
        return ContractError(f"Memory {policy}, shot {len(past)}: {what}. Fix its select().")

    if not isinstance(selection, Iterable):
        raise breach(f"it returned {type(selection).__name__}, not a list of references")
    references = list(selection)
    if len(references) > budget:
        raise breach(f"it returned {len(references)} references, over the budget of {budget}")
    for reference in references:
        if fault := _fault(reference, past):
            raise breach(fault)
    return [
        replace(
            reference,
            shot=int(reference.shot),
            seconds=float(reference.seconds),
            box=None if reference.box is None else tuple(map(float, reference.box)),
            score=None if reference.score is None else float(reference.score),
        )
        for reference in references
    ]


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _fault(reference: Any, past: Sequence[Clip]) -> str | None:
    if not isinstance(reference, Reference):
        return f"it returned a {type(reference).__name__}, not a Reference"
    shot: Any = reference.shot
    if not isinstance(shot, Integral) or reference.shot < 0:
        return f"it points to shot {shot!r}, which is not a shot index"
    if reference.shot >= len(past):
        return f"it points to shot {shot}, which is the present or the future"
    duration = past[reference.shot].duration
    if not _is_number(reference.seconds) or not 0 <= reference.seconds <= duration:
        return f"it points to {reference.seconds} s, outside the {duration} s clip of shot {shot}"
    if reference.box is not None and not _is_box(reference.box):
        return f"the box {reference.box} is not (left, top, right, bottom) within 0..1"
    if reference.score is not None and not _is_number(reference.score):
        return f"the score {reference.score!r} is not a finite number"
    if not isinstance(reference.caption, str | None):
        return "its caption is not text"
    if not isinstance(reference.image, Image.Image | None):
        return "its image is not a PIL image"
    return None


def _is_box(box: Any) -> bool:
    sides = list(box) if isinstance(box, Iterable) else []
    if len(sides) != 4 or not all(map(_is_number, sides)):
        return False
    left, top, right, bottom = sides
    return bool(0 <= left < right <= 1 and 0 <= top < bottom <= 1)


def without_repeats(references: Sequence[Reference]) -> list[Reference]:
    """Repeated stills are dropped and not replaced, as in the paper."""
    first: dict[object, Reference] = {}
    for reference in references:
        own = reference.image.tobytes() if reference.image else None
        first.setdefault((reference.shot, reference.seconds, reference.box, own), reference)
    return list(first.values())


def cut(references: Sequence[Reference], past: Sequence[Clip]) -> list[ReferenceImage]:
    """Each reference's picture, decoding every source clip once."""
    times: dict[int, list[float]] = defaultdict(list)
    for reference in references:
        if reference.image is None:
            times[reference.shot].append(reference.seconds)
    frames = {
        shot: dict(zip(seconds, past[shot].frames(seconds), strict=True))
        for shot, seconds in times.items()
    }

    def picture(reference: Reference) -> Image.Image:
        if reference.image is not None:
            # Rebuilt from pixels alone, so that nothing rides along in its metadata.
            own = reference.image.convert("RGB")
            return Image.frombytes("RGB", own.size, own.tobytes())
        frame = frames[reference.shot][reference.seconds]
        return as_still(frame) if reference.box is None else crop(frame, reference.box)

    return [ReferenceImage(picture(reference), reference.caption) for reference in references]


def crop(frame: Image.Image, box: Box) -> Image.Image:
    left, top = math.floor(box[0] * frame.width), math.floor(box[1] * frame.height)
    right, bottom = math.ceil(box[2] * frame.width), math.ceil(box[3] * frame.height)
    return frame.crop((left, top, right, bottom))
