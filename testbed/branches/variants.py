"""The ways in which a branch can change a shot's references."""

import random
import re
from collections.abc import Callable, Iterator

from memreel.common.errors import MemreelError
from testbed.contracts import Memory, Reference, Selection
from testbed.loop.memory import MemoryRunner, closing_memory
from testbed.loop.references import deduplicate
from testbed.store.run import Run

_PICK = re.compile(r"(\d+)@([\d.]+)(?::([\d.]+):([\d.]+):([\d.]+):([\d.]+))?")


def sample_swap(run: Run, shot: int) -> list[Reference] | None:
    """Sample as many stills as the shot had, from earlier shots that it did not reference."""
    references = run.records[shot].references
    unused_shots = sorted(
        {r.shot for r in run.records[:shot] if not r.is_refused}
        - {reference.shot for reference in references}
    )
    stills = [
        Reference(i, seconds) for i in unused_shots for seconds in run.clip(i).sample_times(1)
    ]
    if not 0 < len(references) <= len(stills):
        return None
    return random.Random(f"{run.manifest.story}:{run.manifest.seed}:{shot}").sample(
        stills, len(references)
    )


def replay_selections(
    new_memory: Callable[[], Memory], name: str, run: Run, budgets: dict[int, int]
) -> Iterator[tuple[int, Selection]]:
    """Yield what another memory would have chosen from this run, at each shot in `budgets`."""
    manifest = run.manifest.model_copy(update={"memory": name})
    with closing_memory(new_memory()) as memory:
        runner = MemoryRunner(memory, manifest, run.folder, run.story)
        for record in run.records[: max(budgets, default=-1) + 1]:
            # `select` may change its state, so call it for every shot, as in a rollout.
            selection = runner.select(record.shot, budgets.get(record.shot, max(budgets.values())))
            if record.shot in budgets:
                yield record.shot, Selection(deduplicate(selection), selection.text)
            runner.observe(record)


def parse_pick(text: str) -> list[Reference]:
    references = []
    for word in text.split(","):
        match = _PICK.fullmatch(word.strip())
        try:
            numbers = [float(part) for part in match.groups() if part] if match else []
            shot, seconds, *box = numbers
        except ValueError as error:
            raise MemreelError(
                f"--pick cannot read {word!r}. Write SHOT@SECONDS, or "
                "SHOT@SECONDS:LEFT:TOP:RIGHT:BOTTOM for a crop."
            ) from error
        sides = (box[0], box[1], box[2], box[3]) if box else None
        references.append(Reference(int(shot), seconds, sides))
    return references
