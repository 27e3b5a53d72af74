"""Yes-or-no questions about a clip, scored by dimension."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from PIL import Image
from pydantic import BaseModel, Field, RootModel, field_validator

from adapters.servers.chat import ChatClient, object_schema, picture, text
from analysis.judges.replies import json_object, yes_or_no
from analysis.revisit.compute import NotApplicableError, Values
from analysis.revisit.memobench.case import ClipCase
from memreel.common.errors import MemreelError
from memreel.common.sheets import read_sheet
from memreel.common.user_files import read_document, validated
from testbed.video.decode import evenly_spaced

DIMENSIONS = {
    "Instruction Following": "InstructionFollowing",
    "Object and Background": "ObjectBackground",
    "Continuity of Memory": "ContinuityOfMemory",
    "Physics Adherence": "PhysicsAdherence",
}
_INSTRUCTIONS = """\
The pictures above are frames of one video, in order. Answer every question below from what they \
show. Reply with one JSON object: {"answers": {"<ID>": "Yes" or "No", ...}}."""


class VqaQuestion(BaseModel):
    id: int = Field(alias="ID")
    dimension: str = Field(alias="Dimension")
    polarity: Literal["Positive", "Negative"] = Field("Positive", alias="Dimension Polarity")
    text: str = Field(alias="Question")

    @field_validator("dimension", "polarity", mode="before")
    @classmethod
    def _as_published(cls, value: Any) -> Any:
        spellings = {name.lower(): name for name in (*DIMENSIONS, "Positive", "Negative")}
        return spellings.get(str(value).strip().lower(), value)


def read_bank(path: Path) -> list[VqaQuestion]:
    rows = read_sheet(path, ("final_questions",))
    try:
        listed = json.loads(rows[0].text("final_questions"))
    except (IndexError, ValueError) as error:
        raise MemreelError(f"{path}: `Final questions` must hold a JSON list.") from error
    return validated(RootModel[list[VqaQuestion]], listed, path).root


def answers_by_id(items: Any) -> dict[int, bool | None]:
    """Parse answers by id. Ids may be text, and a key may have a suffix: `Answer (Yes/No)`."""
    answers: dict[int, bool | None] = {}
    if isinstance(items, dict):
        items = [{"ID": number, "Answer": reply} for number, reply in items.items()]
    if isinstance(items, list):
        for item in items:
            fields = (
                {str(k).strip().lower(): v for k, v in item.items()}
                if isinstance(item, dict)
                else {}
            )
            number = re.search(r"\d{1,9}", str(fields.get("id")))
            reply = next((value for key, value in fields.items() if key.startswith("answer")), "")
            if number:
                answer = yes_or_no(str(reply))
                answers[int(number[0])] = (
                    answer if answers.get(int(number[0]), answer) == answer else None
                )
    return answers


def scores(
    questions: Sequence[VqaQuestion], answers: Mapping[int, bool | None]
) -> dict[str, float]:
    """Score each dimension. An unanswered question fails, so that leaving one out never pays."""
    passes = defaultdict(list)
    for question in questions:
        passes[question.dimension].append(
            answers.get(question.id) == (question.polarity == "Positive")
        )
    return {dimension: round(fmean(outcomes), 4) for dimension, outcomes in passes.items()}


class Answerer:
    """A vision-language model behind an OpenAI-compatible server. It is not told the polarities."""

    runtime_settings = ("url", "key_env", "timeout", "retries", "backoff")

    def __init__(
        self, url: str | None, *, frames: int, max_side: int, max_tokens: int | None, **server: Any
    ) -> None:
        self._client = ChatClient(url, **server) if url else None
        self._frames, self._max_side, self._max_tokens = frames, max_side, max_tokens

    def answer(self, case: ClipCase, questions: Sequence[VqaQuestion]) -> Any:
        if self._client is None:
            raise MemreelError("No server is named. Give models.vlm.url=URL, or --answers DIR.")
        numbers = evenly_spaced(len(case.native), self._frames)
        images = [picture(Image.fromarray(case.native[n]), self._max_side) for n in numbers]
        question_list = "\n".join(f"ID {question.id}: {question.text}" for question in questions)
        fields = {str(q.id): {"type": "string", "enum": ["Yes", "No"]} for q in questions}
        schema = object_schema({"answers": object_schema(fields)})
        reply = self._client.ask(
            [*images, text(f"{_INSTRUCTIONS}\n\n{question_list}")], self._max_tokens, schema
        )
        # Some servers ignore the schema and give the bare list.
        bare = reply[reply.find("[") : reply.rfind("]") + 1]
        return (
            json_object(reply, ["answers"])
            or json_object(f'{{"answers": {bare}}}', ["answers"])
            or {}
        ).get("answers")


def vqa(case: ClipCase, answerer: Answerer) -> Values:
    if case.files.questions is None:
        raise NotApplicableError("MemoBench has no questions for this clip.")
    questions, answers_file = read_bank(case.files.questions), case.files.answers
    answers = answers_by_id(
        read_document(answers_file) if answers_file else answerer.answer(case, questions)
    )
    answered = {q.id: answers[q.id] for q in questions if answers.get(q.id) is not None}
    if not answered:
        raise MemreelError("The reply answers none of the questions. Repeat the command.")
    by_dimension = scores(questions, answered)
    evaluation = [
        {"ID": q.id, "Dimension": q.dimension, "Answer": "Yes" if answered[q.id] else "No"}
        for q in questions
        if q.id in answered
    ]
    columns = {
        DIMENSIONS[name]: 100 * score for name, score in by_dimension.items() if name in DIMENSIONS
    }
    return columns | {"evaluation": evaluation, "unanswered": len(questions) - len(answered)}
