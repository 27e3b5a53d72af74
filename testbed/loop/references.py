"""Validate references and extract their pixels, so that causality holds by construction."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from PIL import Image

from memreel.common.errors import ContractError
from testbed.contracts import MAX_TEXT_CHARACTERS, Box, Reference, ReferenceImage, Selection
from testbed.video.decode import Clip, as_still
from testbed.video.pictures import GREY, without_transparency


def validate_references(
    selection: Any,
    past: Sequence[Clip],
    budget: int,
    memory: str,
    pictures: int = 0,
    method: str = "select",
) -> Selection:
    """Validate a selection, and return it with plain Python numbers.

    The first `pictures` clips of `past` are given pictures.
    """

    def contract_error(message: str) -> ContractError:
        return ContractError(
            f"Memory {memory}, shot {len(past) - pictures}: {message}. Fix its {method}()."
        )

    text: Any = ""
    if isinstance(selection, Selection):
        selection, text = selection.references, selection.text
    if not isinstance(text, str):
        raise contract_error(f"its text is a {type(text).__name__}, not a str")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise contract_error(f"its text has {len(text):,} characters, over {MAX_TEXT_CHARACTERS:,}")
    if not isinstance(selection, Iterable):
        raise contract_error(f"it returned {type(selection).__name__}, not a list of references")
    # A given picture is a still, so any timestamp maps to its midpoint.
    references = [
        replace(r, seconds=past[r.shot].duration / 2)
        if isinstance(r, Reference) and isinstance(r.shot, Integral) and r.shot in range(pictures)
        else r
        for r in selection
    ]
    if len(references) > budget:
        raise contract_error(
            f"it returned {len(references)} references, over the budget of {budget}"
        )
    for reference in references:
        if problem := _find_problem(reference, past):
            raise contract_error(problem)
    plain = [
        replace(
            reference,
            shot=int(reference.shot),
            seconds=float(reference.seconds),
            box=None if reference.box is None else tuple(map(float, reference.box)),
            hide=tuple(tuple(map(float, box)) for box in reference.hide),
            score=None if reference.score is None else float(reference.score),
        )
        for reference in references
    ]
    return Selection(plain, text.strip())


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _find_problem(reference: Any, past: Sequence[Clip]) -> str | None:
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
    if not isinstance(reference.hide, Sequence) or not all(map(_is_box, reference.hide)):
        return f"hide={reference.hide} is not a list of boxes within 0..1"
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


def deduplicate(references: Sequence[Reference]) -> list[Reference]:
    """Drop repeated stills without replacing them, as in the paper."""
    unique: dict[object, Reference] = {}
    for reference in references:
        pixels = reference.image.tobytes() if reference.image else None
        pointer = reference.shot, reference.seconds, reference.box, reference.hide
        unique.setdefault((pointer, pixels), reference)
    return list(unique.values())


def cut_references(
    references: Sequence[Reference], past: Mapping[int, Clip]
) -> list[ReferenceImage]:
    """Cut each reference's picture, decoding every source clip once."""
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
            return without_transparency(reference.image)
        frame = painted_out(frames[reference.shot][reference.seconds], reference.hide)
        return as_still(frame) if reference.box is None else crop(frame, reference.box)

    return [ReferenceImage(picture(reference), reference.caption) for reference in references]


def painted_out(frame: Image.Image, boxes: Sequence[Box]) -> Image.Image:
    """Inpaint boxes by interpolating along each row, the direction of horizons and floors."""
    if not boxes:
        return frame
    pixels, mask = np.array(frame), np.zeros(frame.size[::-1], bool)
    for left, top, right, bottom in (_pixel_box(frame, box) for box in boxes):
        mask[top:bottom, left:right] = True
    columns = np.arange(frame.width)
    for row, row_mask in zip(pixels, mask, strict=True):
        if row_mask.all():
            row[:] = GREY
        if row_mask.any() and not row_mask.all():
            for channel in row.T:
                channel[row_mask] = np.interp(
                    columns[row_mask], columns[~row_mask], channel[~row_mask]
                ).round()
    return Image.fromarray(pixels)


def crop(frame: Image.Image, box: Box) -> Image.Image:
    return frame.crop(_pixel_box(frame, box))


def _pixel_box(frame: Image.Image, box: Box) -> tuple[int, int, int, int]:
    left, top = math.floor(box[0] * frame.width), math.floor(box[1] * frame.height)
    return left, top, math.ceil(box[2] * frame.width), math.ceil(box[3] * frame.height)
