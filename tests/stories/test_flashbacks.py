"""A flashback may show the dead."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.judges.roster import roles
from analysis.rates.outcomes import presence_counts
from memories.ledger.record import Mention
from memreel.ingest.draft import draft_skeleton
from stories import MemreelError, load_stories
from stories.checks import check_story
from stories.last_seen import last_seen_plan
from stories.readers.plain import placeholder_story
from stories.skeletons.compiler import compile_skeleton
from stories.skeletons.schema import Skeleton
from tests.support.data import skeleton, write_json

BOAT = {"eid": "E3", "flashback": True}


def tale(*actions):
    return skeleton(scenes=[{"id": "S", "actions": list(actions)}])


def shot(text, *present, **event):
    return {"action": text, "present": list(present), "events": [event] if event else []}


def compiled(document):
    return compile_skeleton(Skeleton.model_validate(document))


@settings(derandomize=True)
@given(st.lists(st.booleans(), min_size=1, max_size=6))
def test_the_removed_are_required_in_flashbacks_and_forbidden_elsewhere(flashbacks):
    later = (shot("Bea and the boat.", "E2", *[BOAT][:is_past]) for is_past in flashbacks)
    gold = compiled(tale(shot("The boat sinks.", "E3", type="remove", eid="E3"), *later))
    for segment, is_past in zip(gold.segments[1:], flashbacks, strict=True):
        own = roles(gold, segment)
        assert ("E3" in own.required, "E3" in own.forbidden) == (is_past, not is_past)
        assert ("deprecation_avoidance" in segment.memory_probes) != is_past
        assert [ban.grounded_by for ban in segment.forbidden] == ([] if is_past else ["seg_001"])
        seen = presence_counts(gold, segment, own, {"E2", "E3"})
        assert (seen == presence_counts(gold, segment, own, set(own.required))) == is_past


def test_a_flashback_shows_the_look_that_it_names(tmp_path):
    dies = shot("Ada dies.", "E1", type="remove", eid="E1", to="old")
    start = [shot("Ada runs.", "E1"), dies, shot("Bea weeps.", "E2")]
    document = tale(*start, shot("Once, Ada sang.", {"eid": "E1", "state": "young"}))
    check = check_story(write_json(tmp_path / "t.json", document))
    assert check.findings == []
    (entry,) = check.story.gold.segments[3].cast
    assert (entry.op, entry.state.label, entry.changed) == ("recall", "young", False)
    assert last_seen_plan(check.story.gold)[3] == [1]
    for item, remedy in (("E1", "flashback: true"), ({"eid": "E1", "flashback": True}, "`state`")):
        with pytest.raises(MemreelError, match=remedy):
            compiled(tale(*start, shot("Once, Ada sang.", item)))


def test_one_who_died_before_the_story_is_introduced_by_a_flashback(tmp_path):
    news = shot("Bea mourns.", "E2", type="remove", eid="E1", shown=False)
    document = tale(news, shot("Once, Ada sang.", {"eid": "E1", "state": "old"}))
    (story,) = load_stories(write_json(tmp_path / "t.json", document))
    assert story.prompts[1].text == "Once, Ada（A woman in a grey cape） sang."


class Scripted:
    def __init__(self, shots):
        self._shots = shots

    def read(self, prompt, record):
        return [Mention(kind="person", **said) for said in self._shots[len(record.prompts)]]


@pytest.mark.parametrize("is_death_shown", [True, False])
@pytest.mark.parametrize("recalled", [{"flashback": 0}, {"description": "a boy"}])
def test_a_draft_keeps_a_death_that_a_flashback_follows(recalled, is_death_shown):
    shots = [
        [{"name": "Ivo", "description": "an old man"}, {"name": "Una", "description": "a girl"}],
        [{"name": "Ivo", "leaves": True, "shown": is_death_shown}],
        [{"name": "Una", "description": "a woman"}],
        [{"name": "Ivo", **recalled}, {"name": "Una", "flashback": 0}],
        [{"name": "Una"}],
    ]
    gold = compiled(draft_skeleton(placeholder_story("t", 5), Scripted(shots)))
    assert [bool(s.forbidden) for s in gold.segments] == [False, False, True, False, True]
    looks = [entry.state and entry.state.appearance for entry in gold.segments[3].cast]
    assert looks == [recalled.get("description"), "a girl"]
