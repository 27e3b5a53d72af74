"""The ways in which a branch can change a shot's references."""

import random
import re
from collections.abc import Callable, Iterator

from memreel.common.errors import MemreelError
from testbed.contracts import Memory, Reference
from testbed.loop.memory import MemoryRunner, closing_memory
from testbed.loop.references import without_repeats
from testbed.store.run import Run

_PICK = re.compile(r"(\d+)@([\d.]+)(?::([\d.]+):([\d.]+):([\d.]+):([\d.]+))?")


def swapped(run: Run, shot: int) -> list[Reference] | None:
    """Draw as many stills as the shot had, at random from the shots that it did not draw on."""
    own = run.records[shot].references
    others = sorted(
        {r.shot for r in run.records[:shot] if not r.is_refused}
        - {reference.shot for reference in own}
    )
    stills = [Reference(i, seconds) for i in others for seconds in run.clip(i).sample_times(1)]
    if not 0 < len(own) <= len(stills):
        return None
    return random.Random(f"{run.manifest.story}:{run.manifest.seed}:{shot}").sample(
        stills, len(own)
    )


def picks_of(
    new_memory: Callable[[], Memory], name: str, run: Run, budgets: dict[int, int]
) -> Iterator[tuple[int, list[Reference]]]:
    """Yield what another memory would have chosen from this run, at each shot in `budgets`."""
    manifest = run.manifest.model_copy(update={"memory": name})
    with closing_memory(new_memory()) as memory:
        player = MemoryRunner(memory, manifest, run.folder, run.story)
        for record in run.records[: max(budgets, default=-1) + 1]:
            # Its choices may change it, so it is asked for every shot, as in a rollout.
            chosen = player.select(record.shot, budgets.get(record.shot, max(budgets.values())))
            if record.shot in budgets:
                yield record.shot, without_repeats(chosen)
            player.observe(record)


def parsed_pick(text: str) -> list[Reference]:
    references = []
    for word in text.split(","):
        parts = _PICK.fullmatch(word.strip())
        try:
            numbers = [float(part) for part in parts.groups() if part] if parts else []
            shot, seconds, *box = numbers
        except ValueError as error:
            raise MemreelError(
                f"--pick cannot read {word!r}. Write SHOT@SECONDS, or "
                "SHOT@SECONDS:LEFT:TOP:RIGHT:BOTTOM for a crop."
            ) from error
        sides = (box[0], box[1], box[2], box[3]) if box else None
        references.append(Reference(int(shot), seconds, sides))
    return references
