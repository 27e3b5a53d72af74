"""The cut-out painter: a keyframe model that runs on a laptop."""

from collections.abc import Sequence

from generators.cutout.cast import Casting
from generators.cutout.layout import SIZE, paint
from generators.cutout.recognition import see
from generators.keyframe_first import Keyframe
from memreel.common.languages import require_english
from testbed import MemreelError, ReferenceImage
from testbed.components import Component


class CutoutPainter(Component):
    """Paints what the prompt mentions, and takes unspecified traits from the references.

    Both probabilities are assumptions about how references affect a model, not findings.
    `tag_along` is the chance that a figure in the references appears unprompted, and `stale_look`
    the chance that it overrides a new description.
    """

    overlaps = True
    size = SIZE
    is_simulator = True

    def __init__(self, *, tag_along: float = 0.3, stale_look: float = 0.15) -> None:
        for name, value in (("tag_along", tag_along), ("stale_look", stale_look)):
            if not isinstance(value, int | float) or not 0 <= value <= 1:
                raise MemreelError(f"keyframe.{name} is a probability: give 0 to 1, not {value}.")
        self._tag_along, self._stale_look = tag_along, stale_look

    def check_prompts(self, prompts: Sequence[str]) -> None:
        require_english(prompts, "The simulator", "Translate the story, or use a real generator.")

    def paint(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Keyframe:
        scenes = see(reference.image for reference in references)
        casting = Casting(prompt, scenes, seed, self._tag_along, self._stale_look)
        roles, place = casting.roles(), casting.place()
        painted = [
            {
                "look": dict(sorted(role.figure.look.items())),
                "count": role.figure.count,
                "origin": role.origin,
                "reference": role.reference,
            }
            for role in roles
        ]
        image = paint([role.figure for role in roles], place)
        return Keyframe(image, {"cutout": {"figures": painted, "place": dict(place)}})
