"""Detect a judge that gives the same answer to everything, which its rates would not reveal."""

from dataclasses import dataclass, field

from analysis.judges.roster import Roles
from testbed.judge import Verdict

_MIN_ANSWERS = 8
_CONSTANT_SHARE = 0.97


@dataclass
class Bias:
    _required: list[bool] = field(default_factory=list)
    _others: list[bool] = field(default_factory=list)

    def add(self, roles: Roles, verdict: Verdict) -> None:
        for eid, answer in verdict.answers.items():
            if answer.present is not None:
                (self._required if eid in roles.required else self._others).append(answer.present)

    def warning(self, judge: str) -> str | None:
        for answer, counterexamples in ((True, self._others), (False, self._required)):
            groups = (self._required, self._others)
            always = all(group.count(answer) >= _CONSTANT_SHARE * len(group) for group in groups)
            if always and len(counterexamples) >= _MIN_ANSWERS:
                word, group = ("yes", "decoys") if answer else ("no", "required entities")
                return (
                    f"Judge {judge} says {word} to everything, {group} included, so its rates "
                    "tell nothing. Look at a few clips and their verdicts."
                )
        return None
