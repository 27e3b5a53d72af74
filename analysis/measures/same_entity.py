"""The paper's second opinion on identity: a VLM compares two strips of three frames."""

from collections.abc import Sequence
from typing import Any

from PIL import Image

from adapters.servers.chat import object_schema, picture, text
from analysis.judges.replies import parse_boolean
from analysis.judges.vlm import ChatJudge
from analysis.measures.base import Measure, ShotScore, Values
from analysis.measures.returns import FRACTIONS, frames_at, look_in, returns
from testbed import Clip, MemreelError, Run

_STRIP_HEIGHT = 256
_FIELDS = ("visible_A", "visible_B", "same")
_QUESTION = """\
Strips A and B each show three frames of a clip. The {kind} called {name} should be in both.
In A it is described as: {before}
In B it is described as: {after}
Reply with one JSON object of true or false values: "visible_A" and "visible_B" say whether it \
can be seen in each strip, and "same" whether the two strips show the very same individual."""


class SameEntity(Measure):
    def __init__(self, judge: ChatJudge) -> None:
        if not isinstance(judge, ChatJudge):
            raise MemreelError("The same_entity measure asks a VLM. Add judge=vlm or local_vlm.")
        self._judge = judge

    def measure(self, run: Run, shot: int) -> Values:
        gold, units = run.story.gold, []
        if gold is None:
            return {"units": []}
        for returning in returns(run, gold, shot):
            if returning.unit != "main":
                continue
            question = _QUESTION.format(
                kind=gold.entities[returning.eid].kind,
                name=gold.entities[returning.eid].name,
                before=look_in(gold, returning.earlier, returning.eid),
                after=look_in(gold, shot, returning.eid),
            )
            first, second = (picture(_strip(run.clip(i)), 4096) for i in (returning.earlier, shot))
            content = [text("Strip A:"), first, text("Strip B:"), second, text(question)]
            schema = object_schema({field: {"type": "boolean"} for field in _FIELDS})
            reply, completions = self._judge.ask_for_json(content, schema)
            answers = {field: parse_boolean((reply or {}).get(field)) for field in _FIELDS}
            units.append(
                {"entity": returning.eid, **answers, "replies": [r.text for r in completions]}
            )
        return {"units": units}

    @classmethod
    def _pool(cls, scores: Sequence[ShotScore], protocol: str) -> dict[str, Any]:
        for shot in scores:
            for unit in shot.values["units"]:
                both_visible = unit["visible_A"] and unit["visible_B"]
                if both_visible is None or (both_visible and unit["same"] is None):
                    continue
                shot.counts.add("same_entity_coverage", both_visible)
                if both_visible:
                    shot.counts.add("same_entity", unit["same"])
        return {}


def _strip(clip: Clip) -> Image.Image:
    width = round(clip.size[0] * _STRIP_HEIGHT / clip.size[1])
    strip = Image.new("RGB", (width * len(FRACTIONS), _STRIP_HEIGHT))
    for position, frame in enumerate(frames_at(clip, FRACTIONS)):
        strip.paste(frame.resize((width, _STRIP_HEIGHT)), (position * width, 0))
    return strip
