"""The judge interfaces, with their question and verdict types."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from PIL.Image import Image
from pydantic import BaseModel, ConfigDict

from testbed.contracts import Hooks
from testbed.store.run import Run
from testbed.video.decode import Clip

FollowUp = Literal["state", "count", "instance_match"]
FOLLOW_UPS: tuple[FollowUp, ...] = ("state", "count", "instance_match")


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Candidate(_Value):
    """One line of a roster. Nothing in it says whether the entity belongs in the shot."""

    entity_id: str
    name: str
    kind: str
    appearance: str
    #: The paper's state question: does it show this look?
    expected_look: str | None = None
    #: The strict state question: which of these looks does it show?
    look_options: tuple[str, ...] = ()
    ask_count: bool = False
    feature: str | None = None


class Question(_Value):
    roster: tuple[Candidate, ...]
    lookalike_pairs: tuple[tuple[str, ...], ...] = ()
    #: The generation prompt, which the paper gives as a hint.
    prompt: str | None = None


class Answer(_Value):
    #: None is an abstention.
    present: bool | None = None
    #: `changed` where the entity shows `expected_look`.
    state: Literal["default", "changed"] | None = None
    #: The position of the chosen look in `look_options`.
    look: int | None = None
    count: int | None = None
    instance_match: str | None = None
    #: The judge's raw score behind `present`. Higher means more likely.
    score: float | None = None
    #: Follow-up questions that a person left blank. They are missing, not wrong.
    skipped: tuple[FollowUp, ...] = ()


class Verdict(_Value):
    answers: dict[str, Answer] = {}
    #: The judge replied, but it could not be read. The shot is left out of comparisons.
    parse_error: bool = False
    #: Follow-up questions that this judge cannot answer. Their rates are missing, not zero.
    unasked: tuple[FollowUp, ...] = ()
    replies: tuple[str, ...] = ()
    #: Which of the clip's frames the judge saw.
    frames: tuple[int, ...] = ()


class Subject(_Value):
    """What is being judged: a shot's clip, its keyframe, or one of its references."""

    shot: int
    reference: int | None = None
    keyframe: bool = False


@runtime_checkable
class PixelJudge(Protocol):
    """Sees pictures and a blinded roster, and nothing else."""

    def frames_to_see(self, clip: Clip) -> Sequence[int]:
        """Return the indices of the frames to judge."""

    def judge(self, question: Question, frames: Sequence[Image]) -> Verdict:
        """Answer a question. Raising a `MemreelError` leaves the subject unscored."""


@runtime_checkable
class RecordJudge(Protocol):
    """Answers from what is on record instead of from pixels."""

    def check(self, runs: Sequence[Run]) -> None:
        """Refuse runs that it cannot judge."""

    def look_up(self, question: Question, run: Run, subject: Subject) -> Verdict | None:
        """Return the verdict on record, or None to leave the subject unscored."""


class JudgeHooks(Hooks):
    #: The prefix of its label. Defaults to the name of its config option or class.
    name: str | None = None
    #: How many calls of `judge` may run at once, in threads.
    concurrency: int = 1
    #: It judges references instead of clips. By default, a pixel judge does so for films.
    of_references: bool | None = None
    #: It credits what the gold says, without looking.
    upper_bound: bool = False
    #: It can answer for a keyframe or a reference, as `memreel attribute` asks it to.
    judges_stages: bool = True
    #: The `questions=` setting that its answers assume, if that is fixed.
    questions: str | None = None
    #: It answers for a sample of the clips, so the others are not missing.
    is_of_a_sample: bool = False
    #: The file that it answers from. Each file counts as a separate judge.
    origin: Path | None = None
