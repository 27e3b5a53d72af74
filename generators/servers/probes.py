"""Probe a server with a few renders, to find which inputs it ignores and which weights it has."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import Protocol, TypeVar

import numpy as np
from PIL import Image

from generators.cutout.layout import paint
from generators.cutout.looks import PERSON, PUPPET_FORMS, CutoutFigure
from generators.cutout.vocabulary import SKINS
from memreel.common.errors import ContractError, MemreelError, RenderLimitError, pluralise
from testbed import Rendering
from testbed.background import in_background
from testbed.components import Probe
from testbed.samples import TOLERANCE, distance, sample_of

Input = TypeVar("Input")

#: The key and the cup are undescribed, so that they vary with the seed.
_PROMPT = "The woman from the picture stands in the snow, beside a key and a cup."
#: For telling red from blue, where a cup of either colour would mislead.
_BARE_PROMPT = "The woman from the picture stands in white snow."
#: A rank test for non-deterministic servers. Of the 100 (red, blue) pairs of trials, this few
#: are out of order by chance 1 time in 100.
_TRIALS, _MAX_INVERSIONS = 10, 19
#: For each sampling field: its setting, and the values that engines commonly default to.
_COMMON_DEFAULTS = {
    "num_inference_steps": ("steps", (50, 4)),
    "guidance_scale": ("guidance", (1.0, 4.0)),
}
#: One for each concurrent test job.
_COLOURS = ("red", "blue", "green", "yellow")


class Painter(Protocol):
    def __call__(
        self,
        prompt: str,
        pictures: Sequence[Image.Image],
        seed: int,
        replica_key: str,
        /,
        **sampling: float,
    ) -> Image.Image:
        """Paint on the given replica."""


Animator = Callable[[Image.Image, str, int, str], Rendering]


def probe_painter(
    painter: Painter,
    replicas: Sequence[str],
    budget: int,
    concurrency: int = 1,
    role: str = "keyframe",
) -> Probe:
    """Probe both routes, since shots with and without references use different ones."""
    routes = [_probe_route(painter, replicas, count, role) for count in sorted({0, budget})]
    if not all(_are_close([first], [repeat]) for first, repeat, *_ in routes):
        return Probe(budget)
    fixed = [fixed_pictures(painter, replica_key) for replica_key in (replicas[0], *replicas)]
    result = _build_probe(role, budget, fixed)
    repeats = result.repeats and all(other == route[0] for route in routes for other in route)

    def render(seed: int) -> Image.Image:
        return painter(_PROMPT, [], seed, replicas[0])

    seeds = range(min(concurrency, len(_COLOURS)))
    is_serial = len(seeds) > 1 and _fails_concurrently(
        render, seeds, [render(seed) for seed in seeds]
    )
    return replace(result, repeats=repeats, is_serial=is_serial)


def painter_renders(replicas: int, budget: int, concurrency: int, unset: Sequence[str] = ()) -> int:
    """Return the most renders of `probe_painter`, with `agreed_defaults` for the unset fields."""
    routes = len({0, budget}) * (replicas + 2) + (2 * _TRIALS if budget else 0)
    concurrent = 2 * min(concurrency, len(_COLOURS)) if concurrency > 1 else 0
    defaults = 4 + sum(2 * len(_COMMON_DEFAULTS[field][1]) for field in unset) if unset else 0
    return routes + 2 * (replicas + 1) + concurrent + defaults


def video_renders(replicas: int, concurrency: int) -> int:
    """Return the most renders of `probe_video`."""
    return 3 + replicas + (min(concurrency, len(_COLOURS)) if concurrency > 1 else 0)


def fixed_pictures(painter: Painter, replica_key: str) -> list[Image.Image]:
    """Paint the pictures that identify the weights: one on each route that the model has."""
    pictures = [painter(_PROMPT, [], 1, replica_key)]
    with suppress(ContractError):
        pictures.append(painter(_PROMPT, [_test_image("red")], 1, replica_key))
    return pictures


def agreed_defaults(painter: Painter, replica_key: str, unset: Sequence[str]) -> tuple[str, ...]:
    """Return the fields with the same default on both routes. Raise if a default differs.

    A route's default is the value that gives the same image as omitting the field.
    """
    if not unset or (baseline := fixed_pictures(painter, replica_key)) != fixed_pictures(
        painter, replica_key
    ):
        return ()
    agreed = []
    for field in unset:
        setting, values = _COMMON_DEFAULTS[field]
        for value in values:
            try:
                pictures = fixed_pictures(partial(painter, **{field: value}), replica_key)
            except ContractError:
                continue
            is_default = {one == other for one, other in zip(baseline, pictures, strict=False)}
            if len(is_default) > 1:
                raise MemreelError(
                    f"The keyframe server has different defaults for {field} with and without "
                    f"references, which would bias the study. Set keyframe.{setting}, or start it "
                    "without --default-sampling-params."
                )
            if all(is_default):
                agreed.append(field)
                break
    return tuple(agreed)


def _probe_route(
    painter: Painter, replicas: Sequence[str], budget: int, role: str
) -> list[Image.Image]:
    """Test a route by changing only the last reference, which a server would drop first.

    Returns one render, followed by a repeat of it from each replica.
    """

    def render(
        colour: str, seed: int = 1, replica_key: str = replicas[0], prompt: str = _PROMPT
    ) -> Image.Image:
        references = [*[_test_image(None)] * (budget - 1), _test_image(colour)] if budget else []
        try:
            return painter(prompt, references, seed, replica_key)
        except ContractError as error:
            if budget < 2:
                raise
            # If one reference fails as well, their number is not the cause.
            painter(prompt, references[-1:], seed, replica_key)
            raise MemreelError(f"budget={budget} is over the server's limit. {error}") from error

    first = render("red")
    rerenders = [render("red", replica_key=replica) for replica in replicas]
    if first == rerenders[0] and first == render("red", seed=2):
        raise _ignored_input_error(role, "the seed")
    if budget and first == rerenders[0]:
        uses_reference = first != render("blue")
    elif budget:
        red, blue = (
            [_redness(render(colour, prompt=_BARE_PROMPT)) for _ in range(_TRIALS)]
            for colour in ("red", "blue")
        )
        uses_reference = sum(r <= b for r, b in product(red, blue)) <= _MAX_INVERSIONS
    if budget and not uses_reference:
        raise _ignored_input_error(role, f"the last of {pluralise(budget, 'reference')}")
    return [first, *rerenders]


def probe_video(
    animator: Animator, replicas: Sequence[str], budget: int, concurrency: int = 1
) -> Probe:
    def render(colour: str, seed: int = 1, replica_key: str = replicas[0]) -> np.ndarray:
        return animator(_test_image(colour), _PROMPT, seed, replica_key).frames

    first, other = render("red"), render("blue")
    expected = _redness(_test_image("red")) - _redness(_test_image("blue"))
    if _redness(first[0]) - _redness(other[0]) < expected / 2:
        raise _ignored_input_error("video", "the keyframe")
    rerenders = [render("red", replica_key=replica) for replica in replicas]
    repeats = [np.array_equal(first, clip) for clip in rerenders]
    if repeats[0] and np.array_equal(first, render("red", seed=2)):
        raise _ignored_input_error("video", "the seed")
    result = _build_probe("video", budget, [_late_frames(clip) for clip in (first, *rerenders)])
    colours = _COLOURS[:concurrency]
    is_serial = len(colours) > 1 and _fails_concurrently(
        lambda colour: Image.fromarray(render(colour)[0]), colours, [*map(_test_image, colours)]
    )
    return replace(result, repeats=all(repeats), is_serial=is_serial)


def fixed_frames(animator: Animator, replica_key: str) -> list[Image.Image]:
    """Render the frames that identify the weights."""
    return _late_frames(animator(_test_image("red"), _PROMPT, 1, replica_key).frames)


def _late_frames(frames: np.ndarray) -> list[Image.Image]:
    # The first frame is the keyframe for any model, so it identifies nothing.
    return [Image.fromarray(frames[index]) for index in (len(frames) // 2, -1)]


def matches(probe: Probe, renders: Sequence[Image.Image]) -> bool:
    """Return whether fixed renders match a saved probe, exactly if it was deterministic."""
    if probe.repeats:
        return _hash_renders(renders) == probe.digest
    return distance(sample_of(renders), probe.sample) <= TOLERANCE / 2


def _build_probe(stage: str, budget: int, renders: Sequence[Sequence[Image.Image]]) -> Probe:
    """Build a probe from fixed renders: two from the first replica, then one from each other."""
    first, repeat, *others = renders
    if not _are_close(first, repeat):
        return Probe(budget)
    sample = sample_of(first)
    if any(distance(sample, sample_of(other)) > TOLERANCE for other in others):
        raise MemreelError(
            f"The {stage} server's replicas render differently, so their weights may differ. "
            "Serve one model, on one kind of hardware, at every url."
        )
    return Probe(budget, len({*map(_hash_renders, renders)}) == 1, sample, _hash_renders(first))


def _are_close(first: Sequence[Image.Image], second: Sequence[Image.Image]) -> bool:
    # Stricter than `TOLERANCE`, so that noise is not later mistaken for different weights.
    return distance(sample_of(first), sample_of(second)) <= TOLERANCE / 3


def _hash_renders(renders: Sequence[Image.Image]) -> str:
    return hashlib.sha256(b"".join(render.tobytes() for render in renders)).hexdigest()[:16]


def _fails_concurrently(
    render: Callable[[Input], Image.Image], inputs: Sequence[Input], expected: Sequence[Image.Image]
) -> bool:
    """Run jobs concurrently, and return whether one fails or is closer to another's result."""
    jobs = [in_background(partial(render, item)) for item in inputs]
    failures = [job.exception() for job in jobs]
    # Reaching `max_renders` says nothing about the server, and is raised below.
    if any(isinstance(f, MemreelError) and not isinstance(f, RenderLimitError) for f in failures):
        return True
    for index, job in enumerate(jobs):
        pixels = np.asarray(job.result(), np.float32)
        errors = [np.square(pixels - np.asarray(other)).mean() for other in expected]
        if errors[index] > min(errors):
            return True
    return False


def _ignored_input_error(stage: str, what: str) -> MemreelError:
    return MemreelError(
        f"The {stage} server ignores {what}, which would invalidate the study. Use another "
        f"version or model, or skip this test with {stage}.probe=false."
    )


@cache
def _test_image(colour: str | None) -> Image.Image:
    """Paint a cut-out woman in this colour, or for None the empty backdrop."""
    plain = {trait: values[0] for trait, values in PUPPET_FORMS.items()}
    woman = plain | {"shape": PERSON, "sex": "woman", "cut": "robe", "hair": "black"}
    figures = (
        [CutoutFigure(woman | {"colour": colour, "skin": next(iter(SKINS))})] if colour else []
    )
    return paint(figures, {"setting": "snow", "colour": "white"}).resize((832, 480))


def _redness(image: Image.Image | np.ndarray) -> float:
    """Return the fraction of clearly red pixels minus the fraction of clearly blue ones."""
    red, green, blue = np.moveaxis(np.asarray(image, np.int16), -1, 0)
    return float((red > np.maximum(green, blue) + 60).mean() - (blue > red + 60).mean())
