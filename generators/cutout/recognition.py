"""Recover a cut-out scene from a reference's pixels alone, by template matching.

Figures are segmented by their ink outline and white paper edge. A figure's look is the template
and colours that best reproduce its pixels.
"""

import copy
import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
from PIL import Image

from generators.cutout.backdrops import draw_backdrop, settings
from generators.cutout.looks import MARKS, PERSON, PUPPET_FORMS, CutoutFigure, CutoutScene, Look
from generators.cutout.masks import bbox_slices, fill_holes
from generators.cutout.props import prop
from generators.cutout.puppets import puppet
from generators.cutout.sprites import Pixels, Sprite, resample, shades
from generators.cutout.vocabulary import glyphs

_PAPER_ABOVE, _HALF_INK, _INK_BELOW = 236, 150, 58
_MIN_AREA, _MIN_INK_SHARE = 200, 0.01
_GRID = (40, 40)
_PLACE_GRID = (32, 18)
_SHORTLIST = 6
# Root mean square errors, in 8-bit levels, past which nothing is recognised.
_FIGURE_TOLERANCE, _PLACE_TOLERANCE = 30.0, 19.0
_EARLY_EXIT_ERROR = 12.0
_MIN_PLACE_STD = 5.0
_ASPECT_COST = 40.0
# How much of a figure may lie beyond each edge of a crop that it touches.
_OVERHANGS = (0.0, 0.03, 0.06, 0.1, 0.15)

Form = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class _Patch:
    """A figure's pixels on the common grid, with a mask of the cells inside the image."""

    pixels: Pixels
    visible: Pixels
    aspect: float
    #: A cache of matches, since the search revisits the same forms many times.
    matches: dict[Form, "_Match"] = field(default_factory=dict)


@dataclass(frozen=True)
class _Match:
    error: float
    form: Form
    look: Look


def see(images: Iterable[Image.Image]) -> list[CutoutScene]:
    # References tend to show the same figures again, so those already found are tried first.
    scenes, seen_forms = [], tuple[Form, ...]()
    for image in images:
        scene, seen_forms = _recognise_scene(image.convert("RGB").tobytes(), image.size, seen_forms)
        scenes.append(copy.deepcopy(scene))
    return scenes


# Memories select the same stills repeatedly.
@lru_cache(maxsize=128)
def _recognise_scene(
    pixels: bytes, size: tuple[int, int], seen: tuple[Form, ...]
) -> tuple[CutoutScene, tuple[Form, ...]]:
    image, seen_forms = Image.frombytes("RGB", size, pixels), dict.fromkeys(seen)
    rgb = np.asarray(image, np.float32)
    luma = np.asarray(image.convert("L"))
    pieces, _ = scipy.ndimage.label(luma < _PAPER_ABOVE)
    covered = luma >= _PAPER_ABOVE
    detections = []
    for label, bbox in enumerate(scipy.ndimage.find_objects(pieces), start=1):
        piece = pieces[bbox] == label
        if piece.sum() < _MIN_AREA or (luma[bbox][piece] < _INK_BELOW).mean() < _MIN_INK_SHARE:
            continue
        # The rim, where ink fades into paper, counts only where it is nearer to ink.
        solid = fill_holes(piece)
        mask = scipy.ndimage.binary_erosion(solid, border_value=1) | (
            solid & (luma[bbox] < _HALF_INK)
        )
        if not _is_outlined(mask, luma[bbox], bbox, luma.shape):
            continue
        covered[bbox] |= piece
        match = _recognise(_extract_patches(rgb, mask, bbox), seen_forms)
        if match.error < _FIGURE_TOLERANCE:
            seen_forms[match.form] = None
            detections.append((bbox[1].start + bbox[1].stop, tuple(sorted(match.look.items()))))
    looks = Counter(look for _, look in sorted(detections))
    figures = tuple(CutoutFigure(dict(look), count) for look, count in looks.items())
    return CutoutScene(figures, _recognise_place(rgb, covered)), tuple(seen_forms)


def _is_outlined(
    mask: NDArray[np.bool_], luma: NDArray[Any], bbox: tuple[slice, slice], shape: tuple[int, ...]
) -> bool:
    """Return whether ink runs along the piece's edge, except at the image border."""
    margins = [(int(w.start > 0), int(w.stop < side)) for w, side in zip(bbox, shape, strict=True)]
    padded = np.pad(mask, margins)
    rim = padded & ~scipy.ndimage.binary_erosion(padded, iterations=2, border_value=1)
    return bool(rim.sum() > 20 and (np.pad(luma, margins)[rim] < _HALF_INK).mean() > 0.75)


def _extract_patches(
    rgb: Pixels, mask: NDArray[np.bool_], bbox: tuple[slice, slice]
) -> Iterator[_Patch]:
    rows, columns = bbox
    tight = bbox_slices(mask)
    layers = np.dstack([rgb[bbox] * mask[..., None], 255 * mask, np.ones(mask.shape)])[tight]
    height, width = layers.shape[:2]
    touches_edge = (
        rows.start == 0,
        rows.stop == len(rgb),
        columns.start == 0,
        columns.stop == rgb.shape[1],
    )
    for share in _OVERHANGS if any(touches_edge) else _OVERHANGS[:1]:
        top, bottom, left, right = (
            round(share * side * is_cut)
            for side, is_cut in zip((height, height, width, width), touches_edge, strict=True)
        )
        padded = np.pad(layers.astype(np.float32), ((top, bottom), (left, right), (0, 0)))
        cells = _blur(resample(padded, _GRID)).reshape(-1, 5)
        visible = (cells[:, 4] > 0.97).astype(np.float32)
        yield _Patch(cells[:, :4], visible, padded.shape[1] / padded.shape[0])


def _blur(cells: Pixels) -> Pixels:
    """Blur slightly, to tolerate a pixel of misalignment."""
    blurred: Pixels = scipy.ndimage.gaussian_filter(cells, (0.7, 0.7, 0), mode="nearest")
    return blurred


def _recognise(patches: Iterable[_Patch], seen_forms: Collection[Form]) -> _Match:
    matches = []
    for match in (match for patch in patches for match in _candidate_matches(patch, seen_forms)):
        if match.error <= _EARLY_EXIT_ERROR:
            return match
        matches.append(match)
    return min(matches, key=lambda match: match.error)


def _candidate_matches(patch: _Patch, seen_forms: Collection[Form]) -> Iterator[_Match]:
    if seen_forms:
        likeliest = _best_match(patch, map(dict, seen_forms))
        if likeliest.error < _FIGURE_TOLERANCE:
            yield _refine(patch, likeliest)
    yield _match_thing(patch)
    if not 0.8 < patch.aspect < 1.25:
        yield _match_person(patch)


@lru_cache(maxsize=4096)
def _template(form: Form) -> tuple[Sprite, float]:
    look = dict(form)
    sprite = (
        puppet(look, 1.0) if look["shape"] == PERSON else prop(look["shape"], look["mark"], 112)
    )
    small = sprite.resized(_GRID)
    return Sprite(_blur(small.fixed), _blur(small.weights), sprite.traits), sprite.aspect


def _best_match(patch: _Patch, forms: Iterable[Look]) -> _Match:
    return min((_match(patch, tuple(form.items())) for form in forms), key=lambda m: m.error)


def _match(patch: _Patch, form: Form) -> _Match:
    if form not in patch.matches:
        sprite, aspect = _template(form)
        error, colours = _fit_colours(patch.pixels, patch.visible, sprite)
        error += _ASPECT_COST * abs(math.log(aspect / patch.aspect))
        patch.matches[form] = _Match(error, form, {**dict(form), **colours})
    return patch.matches[form]


def _fit_colours(pixels: Pixels, visible: Pixels, sprite: Sprite) -> tuple[float, dict[str, str]]:
    """Return the RMS error and the palette colours of a sprite's least-squares fit."""
    residual = pixels - sprite.fixed.reshape(pixels.shape)
    weights = sprite.weights.reshape(len(pixels), -1)
    if not visible.all():
        residual, weights = residual * visible[:, None], weights * visible[:, None]
    gram = weights.T @ weights + 1e-3 * np.eye(weights.shape[1], dtype=np.float32)
    exact = np.linalg.solve(gram, weights.T @ residual[:, :3])
    nearest = [
        _nearest_swatch(trait, colour) for trait, colour in zip(sprite.traits, exact, strict=True)
    ]
    # Includes an alpha column, since subtracting whole rows is faster.
    colours = np.zeros((len(nearest), residual.shape[1]), np.float32)
    colours[:, :3] = [colour for _, colour in nearest]
    residual -= weights @ colours
    error = math.sqrt(
        float(np.vdot(residual, residual)) / (residual.shape[1] * max(float(visible.sum()), 1))
    )
    return error, dict(zip(sprite.traits, (name for name, _ in nearest), strict=True))


@cache
def _swatches(trait: str) -> tuple[list[str], Pixels]:
    return list(shades(trait)), np.array(list(shades(trait).values()), np.float32)


def _nearest_swatch(trait: str, colour: Pixels) -> tuple[str, Pixels]:
    names, swatches = _swatches(trait)
    index = int(np.square(swatches - colour).sum(axis=1).argmin())
    return names[index], swatches[index]


@cache
def _silhouettes() -> tuple[list[Look], NDArray[Any], NDArray[Any]]:
    forms: list[Look] = [
        {"shape": shape, "mark": mark} for shape in glyphs() for mark in ("none", "toppled")
    ]
    templates = [_template(tuple(form.items())) for form in forms]
    coverage = np.stack([sprite.fixed[..., 3].ravel() / 255 for sprite, _ in templates])
    return forms, coverage, np.log([aspect for _, aspect in templates], dtype=np.float32)


def _match_thing(patch: _Patch) -> _Match:
    forms, coverage, log_aspects = _silhouettes()
    difference = coverage - patch.pixels[:, 3] / 255
    distance = np.abs(difference, out=difference) @ patch.visible / len(patch.visible)
    distance += 0.5 * np.abs(log_aspects - math.log(patch.aspect))
    nearest = np.argsort(distance, kind="stable")
    # Many things are round or square, so keep all that nearly tie for the best silhouette.
    count = max(_SHORTLIST, int((distance < distance.min() + 0.03).sum()))
    shapes = [_match(patch, tuple(forms[i].items())) for i in nearest[: min(count, 30)]]
    likeliest = [match.look["shape"] for match in sorted(shapes, key=lambda m: m.error)[:3]]
    return _best_match(
        patch, ({"shape": s, "mark": m} for s, m in itertools.product(likeliest, MARKS))
    )


def _match_person(patch: _Patch) -> _Match:
    plain = {"shape": PERSON} | {trait: values[0] for trait, values in PUPPET_FORMS.items()}
    plain["pose"] = "lying" if patch.aspect > 1 else "standing"
    # These four set the figure's proportions, so they are searched together.
    frame = ("age", "headwear", "cane", "cut")
    options = itertools.product(*(PUPPET_FORMS[trait] for trait in frame[:3]), ("jacket", "cape"))
    starts = (
        _match(patch, tuple((plain | dict(zip(frame, o, strict=True))).items())) for o in options
    )
    refined = []
    for start in sorted(starts, key=lambda match: match.error)[:4]:
        refined.append(_refine(patch, start))
        if refined[-1].error <= _EARLY_EXIT_ERROR:
            break
    return min(refined, key=lambda match: match.error)


def _refine(patch: _Patch, match: _Match) -> _Match:
    """Change one trait at a time until no change helps."""
    traits = PUPPET_FORMS if match.look["shape"] == PERSON else {"mark": MARKS}
    while True:
        before = match
        for trait, values in traits.items():
            if trait != "pose":
                form = dict(match.form)
                candidate = _best_match(
                    patch, (form | {trait: v} for v in values if v != form[trait])
                )
                match = candidate if candidate.error < match.error else match
        if match is before:
            return match


@cache
def _place_templates() -> dict[str, Sprite]:
    def drawn(setting: str, level: int) -> Pixels:
        return np.asarray(draw_backdrop(setting, (level,) * 3, _PLACE_GRID), np.float32)

    return {
        name: Sprite(
            drawn(name, 0), (drawn(name, 255) - drawn(name, 0))[..., :1] / 255, ("colour",)
        )
        for name in settings()
    }


def _recognise_place(rgb: Pixels, covered: NDArray[np.bool_]) -> Look | None:
    cells = resample(np.dstack([rgb, covered.astype(np.float32)]), _PLACE_GRID).reshape(-1, 4)
    visible = (cells[:, 3] < 0.02).astype(np.float32)
    # A crop shows too little of a place to identify it.
    if visible.mean() < 0.15 or not 1.5 < rgb.shape[1] / rgb.shape[0] < 2:
        return None
    if cells[visible > 0, :3].std(axis=0).max() < _MIN_PLACE_STD:
        return None
    fits = {name: _fit_colours(cells[:, :3], visible, s) for name, s in _place_templates().items()}
    setting = min(fits, key=lambda name: fits[name][0])
    error, colours = fits[setting]
    return {"setting": setting, **colours} if error < _PLACE_TOLERANCE else None
