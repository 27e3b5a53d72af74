"""A server may ignore the seed or the pictures in silence. A few renders find that out."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product

import numpy as np
from PIL import Image

from generators.cutout.looks import PERSON, PUPPET_FORMS, Figure
from generators.cutout.staging import paint
from generators.cutout.vocabulary import SKINS
from stories.errors import MemreelError, pluralise
from stories.notices import inform
from testbed import Rendering
from testbed.errors import ContractError

#: The key and the cup are left for the seed to decide.
_PROMPT = "The woman from the picture stands in the snow, beside a key and a cup."
#: For telling red from blue, where a cup of either colour would mislead.
_BARE_PROMPT = "The woman from the picture stands in white snow."
#: Where renders never repeat, a rank test: by chance, so few of the 100 pairs of a red and a blue
#: trial are out of order 1 time in 100.
_TRIALS, _MOST_OUT_OF_ORDER = 10, 19

#: Each also takes the replica to ask, or None for any.
Painter = Callable[[str, Sequence[Image.Image], int, str | None], Image.Image]
Animator = Callable[[Image.Image, str, int, str | None], Rendering]


def probe_painter(painter: Painter, replicas: Sequence[str], budget: int) -> bool:
    """Return whether its pictures repeat. Shots with and without references take two routes."""
    inform("Trying the keyframe server with a few renders.")
    repeats = [_probe_route(painter, replicas, count) for count in sorted({0, budget})]
    return all(repeats)


def _probe_route(painter: Painter, replicas: Sequence[str], budget: int) -> bool:
    """Test a route by changing only the last reference, which a server would drop first."""

    def painted(
        colour: str, seed: int = 1, at: str | None = replicas[0], prompt: str = _PROMPT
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
    return all(first == other for other in again)


def probe_video(animator: Animator, replicas: Sequence[str]) -> bool:
    """Return whether its clips repeat."""

    def frames(colour: str, seed: int = 1, at: str = replicas[0]) -> np.ndarray:
        return animator(_picture(colour), _PROMPT, seed, at).frames

    inform("Trying the video server with a few renders.")
    first, other = frames("red"), frames("blue")
    expected = _redness(_picture("red")) - _redness(_picture("blue"))
    if _redness(first[0]) - _redness(other[0]) < expected / 2:
        raise _ignores("video", "the keyframe")
    repeats = [np.array_equal(first, frames("red", at=replica)) for replica in replicas]
    if repeats[0] and np.array_equal(first, frames("red", seed=2)):
        raise _ignores("video", "the seed")
    return all(repeats)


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
    figures = [Figure(woman | {"colour": colour, "skin": next(iter(SKINS))})] if colour else []
    return paint(figures, {"setting": "snow", "colour": "white"}).resize((832, 480))


def _redness(image: Image.Image | np.ndarray) -> float:
    """Return the share of pixels that are clearly red, less that of those that are clearly blue."""
    red, green, blue = np.moveaxis(np.asarray(image, np.int16), -1, 0)
    return float((red > np.maximum(green, blue) + 60).mean() - (blue > red + 60).mean())
