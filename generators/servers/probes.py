"""A few renders find what a server does not say: what it ignores, and which weights it has."""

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
from memreel.common.errors import ContractError, MemreelError, pluralise
from memreel.common.log import inform
from testbed import Rendering
from testbed.background import in_background
from testbed.components import Probe
from testbed.samples import TOLERANCE, distance, sample_of

Input = TypeVar("Input")

#: The key and the cup are left for the seed to decide.
_PROMPT = "The woman from the picture stands in the snow, beside a key and a cup."
#: For telling red from blue, where a cup of either colour would mislead.
_BARE_PROMPT = "The woman from the picture stands in white snow."
#: Where renders never repeat, a rank test: by chance, so few of the 100 pairs of a red and a blue
#: trial are out of order 1 time in 100.
_TRIALS, _MOST_OUT_OF_ORDER = 10, 19
#: For each sampling field: its setting, and the values that engines commonly default to.
_USUAL = {"num_inference_steps": ("steps", (50, 4)), "guidance_scale": ("guidance", (1.0, 4.0))}
#: One for each job that is tried at once.
_COLOURS = ("red", "blue", "green", "yellow")


class Painter(Protocol):
    def __call__(
        self, prompt: str, pictures: Sequence[Image.Image], seed: int, at: str, /, **sampling: float
    ) -> Image.Image:
        """Paint on the replica `at`."""


Animator = Callable[[Image.Image, str, int, str], Rendering]


def probe_painter(
    painter: Painter, replicas: Sequence[str], budget: int, at_once: int = 1
) -> Probe:
    """Try both routes: shots with and without references take different ones."""
    inform("Trying the keyframe server with a few renders.")
    routes = [_probe_route(painter, replicas, count) for count in sorted({0, budget})]
    if not all(_are_alike([first], [again]) for first, again, *_ in routes):
        return Probe(budget)
    fixed = [fixed_pictures(painter, at) for at in (replicas[0], *replicas)]
    found = _compared("keyframe", budget, fixed)
    repeats = found.repeats and all(other == route[0] for route in routes for other in route)

    def painted(seed: int) -> Image.Image:
        return painter(_PROMPT, [], seed, replicas[0])

    seeds = range(min(at_once, len(_COLOURS)))
    is_serial = len(seeds) > 1 and _mixes_up(painted, seeds, [painted(seed) for seed in seeds])
    return replace(found, repeats=repeats, is_serial=is_serial)


def fixed_pictures(painter: Painter, at: str) -> list[Image.Image]:
    """Paint the pictures that identify the weights: one on each route that the model has."""
    pictures = [painter(_PROMPT, [], 1, at)]
    with suppress(ContractError):
        pictures.append(painter(_PROMPT, [_picture("red")], 1, at))
    return pictures


def agreed_defaults(painter: Painter, at: str, unset: Sequence[str]) -> tuple[str, ...]:
    """Return the fields that default alike on both routes, and refuse one that does not.

    A route's default is the value that, once sent, leaves its picture as it was.
    """
    if not unset or (plain := fixed_pictures(painter, at)) != fixed_pictures(painter, at):
        return ()
    agreed = []
    for field in unset:
        setting, values = _USUAL[field]
        for value in values:
            try:
                pictures = fixed_pictures(partial(painter, **{field: value}), at)
            except ContractError:
                continue
            is_default = {one == other for one, other in zip(plain, pictures, strict=False)}
            if len(is_default) > 1:
                raise MemreelError(
                    f"The keyframe server has another default for {field} with references than "
                    f"without, which would void the study. Set keyframe.{setting}, or start it "
                    "without --default-sampling-params."
                )
            if all(is_default):
                agreed.append(field)
                break
    return tuple(agreed)


def _probe_route(painter: Painter, replicas: Sequence[str], budget: int) -> list[Image.Image]:
    """Test a route by changing only the last reference, which a server would drop first.

    Returns one picture, and then the same again from each replica.
    """

    def painted(
        colour: str, seed: int = 1, at: str = replicas[0], prompt: str = _PROMPT
    ) -> Image.Image:
        references = [*[_picture(None)] * (budget - 1), _picture(colour)] if budget else []
        try:
            return painter(prompt, references, seed, at)
        except ContractError as error:
            if budget < 2:
                raise
            # If one reference fails as well, their number is not the cause.
            painter(prompt, references[-1:], seed, at)
            raise MemreelError(f"budget={budget} is over the server's limit. {error}") from error

    first = painted("red")
    again = [painted("red", at=replica) for replica in replicas]
    if first == again[0] and first == painted("red", seed=2):
        raise _ignores("keyframe", "the seed")
    if budget and first == again[0]:
        is_followed = first != painted("blue")
    elif budget:
        red, blue = (
            [_redness(painted(colour, prompt=_BARE_PROMPT)) for _ in range(_TRIALS)]
            for colour in ("red", "blue")
        )
        is_followed = sum(r <= b for r, b in product(red, blue)) <= _MOST_OUT_OF_ORDER
    if budget and not is_followed:
        raise _ignores("keyframe", f"the last of {pluralise(budget, 'reference')}")
    return [first, *again]


def probe_video(
    animator: Animator, replicas: Sequence[str], budget: int, at_once: int = 1
) -> Probe:
    def frames(colour: str, seed: int = 1, at: str = replicas[0]) -> np.ndarray:
        return animator(_picture(colour), _PROMPT, seed, at).frames

    inform("Trying the video server with a few renders.")
    first, other = frames("red"), frames("blue")
    expected = _redness(_picture("red")) - _redness(_picture("blue"))
    if _redness(first[0]) - _redness(other[0]) < expected / 2:
        raise _ignores("video", "the keyframe")
    again = [frames("red", at=replica) for replica in replicas]
    repeats = [np.array_equal(first, clip) for clip in again]
    if repeats[0] and np.array_equal(first, frames("red", seed=2)):
        raise _ignores("video", "the seed")
    found = _compared("video", budget, [_late_frames(clip) for clip in (first, *again)])
    colours = _COLOURS[:at_once]
    is_serial = len(colours) > 1 and _mixes_up(
        lambda colour: Image.fromarray(frames(colour)[0]), colours, [*map(_picture, colours)]
    )
    return replace(found, repeats=all(repeats), is_serial=is_serial)


def fixed_frames(animator: Animator, at: str) -> list[Image.Image]:
    """Render the frames that identify the weights."""
    return _late_frames(animator(_picture("red"), _PROMPT, 1, at).frames)


def _late_frames(frames: np.ndarray) -> list[Image.Image]:
    # The first is the keyframe, whatever the model.
    return [Image.fromarray(frames[index]) for index in (len(frames) // 2, -1)]


def matches(probe: Probe, renders: Sequence[Image.Image]) -> bool:
    """Return whether fixed renders are as close to a probe's as that server's were to its own."""
    if probe.repeats:
        return _digest(renders) == probe.digest
    return distance(sample_of(renders), probe.sample) <= TOLERANCE / 2


def _compared(stage: str, budget: int, renders: Sequence[Sequence[Image.Image]]) -> Probe:
    """Sum up the fixed renders: the first replica's twice, and then each other one's."""
    first, again, *others = renders
    if not _are_alike(first, again):
        return Probe(budget)
    sample = sample_of(first)
    if any(distance(sample, sample_of(other)) > TOLERANCE for other in others):
        raise MemreelError(
            f"The {stage} server's replicas render otherwise, as other weights would. Serve one "
            "model, on one kind of hardware, at every url."
        )
    return Probe(budget, len({*map(_digest, renders)}) == 1, sample, _digest(first))


def _are_alike(first: Sequence[Image.Image], again: Sequence[Image.Image]) -> bool:
    # With room to spare, so that a server's own noise does not pass for other weights later.
    return distance(sample_of(first), sample_of(again)) <= TOLERANCE / 3


def _digest(renders: Sequence[Image.Image]) -> str:
    return hashlib.sha256(b"".join(render.tobytes() for render in renders)).hexdigest()[:16]


def _mixes_up(
    render: Callable[[Input], Image.Image], inputs: Sequence[Input], expected: Sequence[Image.Image]
) -> bool:
    """Send jobs at once, and return whether one fails or is nearer to another's result."""
    jobs = [in_background(partial(render, each)) for each in inputs]
    failures = [job.exception() for job in jobs]
    if any(isinstance(failure, MemreelError) for failure in failures):
        return True
    for own, job in enumerate(jobs):
        pixels = np.asarray(job.result(), np.float32)
        errors = [np.square(pixels - np.asarray(other)).mean() for other in expected]
        if errors[own] > min(errors):
            return True
    return False


def _ignores(stage: str, what: str) -> MemreelError:
    return MemreelError(
        f"The {stage} server ignores {what}, which would void the study. Use another version or "
        f"model. If you know better, {stage}.probe=false skips this test."
    )


@cache
def _picture(colour: str | None) -> Image.Image:
    """Paint a paper woman in that colour, or the bare place."""
    plain = {trait: values[0] for trait, values in PUPPET_FORMS.items()}
    woman = plain | {"shape": PERSON, "sex": "woman", "cut": "robe", "hair": "black"}
    figures = (
        [CutoutFigure(woman | {"colour": colour, "skin": next(iter(SKINS))})] if colour else []
    )
    return paint(figures, {"setting": "snow", "colour": "white"}).resize((832, 480))


def _redness(image: Image.Image | np.ndarray) -> float:
    """Return the share of pixels that are clearly red, less that of those that are clearly blue."""
    red, green, blue = np.moveaxis(np.asarray(image, np.int16), -1, 0)
    return float((red > np.maximum(green, blue) + 60).mean() - (blue > red + 60).mean())
