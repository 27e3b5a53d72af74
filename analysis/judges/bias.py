"""Noticing a judge that says the same to everything, whose rates would look ordinary."""

from dataclasses import dataclass, field

from analysis.judges.roster import Roles
from testbed.judge import Verdict

_FEWEST_ANSWERS = 8
_NEARLY_ALL = 0.97


@dataclass
class Bias:
    _required: list[bool] = field(default_factory=list)
    _others: list[bool] = field(default_factory=list)

    def add(self, roles: Roles, verdict: Verdict) -> None:
        for eid, answer in verdict.answers.items():
            if answer.present is not None:
                (self._required if eid in roles.required else self._others).append(answer.present)

    def warning(self, judge: str) -> str | None:
        for said, telling in ((True, self._others), (False, self._required)):
            groups = (self._required, self._others)
            always = all(group.count(said) >= _NEARLY_ALL * len(group) for group in groups)
            if always and len(telling) >= _FEWEST_ANSWERS:
                word, group = ("yes", "decoys") if said else ("no", "required entities")
                return (
                    f"Judge {judge} says {word} to everything, {group} included, so its rates "
                    "tell nothing. Look at a few clips and their verdicts."
                )
        return None
