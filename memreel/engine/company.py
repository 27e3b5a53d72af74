"""Which runs may be played at the same time, and still give the bytes of a serial run."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from adapters.live_code import SharedState
from adapters.outside import encoders_wanted, is_ours, locate
from adapters.plugin_homes import any_changed_directory
from memreel.engine.assembly import Assembly
from memreel.engine.jobs import BuiltGenerator, Outcome
from memreel.engine.planning import Job
from stories.errors import MemreelError
from testbed.files import json_digest

#: One renders, one is being saved, and one chooses its references.
_AT_ONCE = 3
_LOOKAHEAD = 64
# A memory that does any of these acts on the whole process.
_PROCESS_WIDE = re.compile(
    rb"\bchdir\b|\bsignal\.|\bmanual_seed\b|\btorch\.(rand|multinomial)"
    rb"|from (numpy\.)?random import"
    rb"|\brandom\.(?!Random|default_rng|Generator|SeedSequence)\w+\("
)


@dataclass
class _Memory:
    needs_the_process: bool
    #: A user's class, whose instances may share state. None if ours, or run by an adapter.
    kind: type | None
    is_plug_in: bool


class Company:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self.playing: list[tuple[Job, Outcome]] = []
        self._memories: dict[str, _Memory] = {}
        #: By class: its shared state before its first run, and that run's outcome.
        self._first: dict[type, tuple[str, Outcome]] = {}
        self._is_separable: dict[type, bool] = {}
        self._has_rendered = False
        # Now, since it may build a memory, and none is at work yet.
        for job in jobs if len(jobs) > 1 else ():
            self._memory(job)

    def may_share(self, job: Job) -> bool:
        generator = job.config["generator"]["_target_"]
        if job.plays_footage or job.is_streaming:
            return False
        if not job.config["overlap"] or encoders_wanted(generator):
            return False
        return not (any_changed_directory() or self._memory(job).needs_the_process)

    def add(self, job: Job, outcome: Outcome) -> None:
        self.playing.append((job, outcome))
        if (kind := self._memory(job).kind) and not (
            kind in self._first and self._first[kind][1].made
        ):
            before = self._first[kind][0] if kind in self._first else SharedState(kind).digest
            self._first[kind] = before, outcome

    def newcomer(self, pending: Sequence[Job], generator: BuiltGenerator) -> int | None:
        """The position of the job to start beside those that are playing."""
        # A plug-in generator shows in its first call whether it changes directory.
        self._has_rendered |= any(outcome.made for _, outcome in self.playing)
        if len(self.playing) > _AT_ONCE or (generator.assembly.sources and not self._has_rendered):
            return None
        if len(self.playing) == _AT_ONCE and len(pending) > 1:
            return None

        def fits(job: Job) -> bool:
            return self.may_share(job) and BuiltGenerator.key_of(job) == generator.key

        near = itertools.takewhile(fits, itertools.islice(pending, _LOOKAHEAD))
        able = [position for position, job in enumerate(near) if self._gets_on(job)]
        # Runs of one story and seed would often wait for the same shot.
        cells = {(job.story.id, job.config["seed"]) for job, _ in self.playing}
        apart = (i for i in able if (pending[i].story.id, pending[i].config["seed"]) not in cells)
        return next(apart, able[0] if able else None)

    def _gets_on(self, job: Job) -> bool:
        memory = self._memory(job)
        others = [self._memory(other) for other, _ in self.playing]
        if not (memory.is_plug_in and any(other.is_plug_in for other in others)):
            return True
        return all(self._keeps_to_itself(m.kind) for m in (memory, *others) if m.is_plug_in)

    def _keeps_to_itself(self, kind: type | None) -> bool:
        """Its first shot changed nothing that another instance could see."""
        if kind is None or kind not in self._first or not self._first[kind][1].made:
            return False
        if kind not in self._is_separable:
            try:
                now = SharedState(kind)
            except RuntimeError:
                # It changed while it was being read.
                return False
            self._is_separable[kind] = not now.is_opaque and now.digest == self._first[kind][0]
        return self._is_separable[kind]

    def _memory(self, job: Job) -> _Memory:
        node = job.config["memory"]
        if (key := json_digest(node)) not in self._memories:
            assembly, kind = Assembly(inspecting=True), locate(node["_target_"])
            try:
                assembly.build("memory", node, **job.arguments_of("memory"))
            except MemreelError:
                return self._memories.setdefault(key, _Memory(True, None, True))
            is_wide = any(map(_PROCESS_WIDE.search, assembly.sources.values()))
            own = None if is_ours(kind) or not isinstance(kind, type) else kind
            self._memories[key] = _Memory(is_wide, own, bool(assembly.sources))
        return self._memories[key]
