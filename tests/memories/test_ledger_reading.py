"""The ledger's reader: what it makes of a model's answers, and the default model on prose."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.models.local_chat import LocalChat
from memories import NameLookup
from memories.ledger.memory import IDEAS
from memories.ledger.reader import LlmReader, LocalLlmReader
from memories.ledger.tracker import EntityTracker
from stories import load_stories
from testbed import Clip, MemreelError, Shot
from tests.support.chat_server import completion, serving
from tests.support.readers import EMPTY, LITERAL_READER, ScriptedReader, literally

OPENING = [
    "In the mill（A mill）, Ines（A girl in red） winds a clock（A brass clock）.",
    "Tom（A man with a beard） sorts three spoons (Three spoons) for Ines.",
    "Years later, Ines（A woman in a grey cape） waves.",
]


def tracked(prompts, reader, **options):
    tracker = EntityTracker(reader, **options)
    for index, prompt in enumerate(prompts):
        tracker.enter(Shot(index, prompt))
    return tracker


def after(shots, entailer=None):
    """Track prompts, each with the model's answers: its reading, `look` and `setting`."""

    def reply(turns, fields):
        answers = shots[next(t for t in reversed(turns) if "Shot: " in t).rpartition("Shot: ")[2]]
        if "characters" in fields:
            return EMPTY | {key: answers[key] for key in answers.keys() & EMPTY.keys()}
        return {"look": answers.get("look", ""), "place": answers.get("setting", "")}

    reply.__qualname__ = repr([shots, entailer])
    return tracked(shots, ScriptedReader(reply, entailer)).record


def names(record, kind):
    return [entry.name for entry in record.ledger if entry.kind == kind]


def test_a_look_in_brackets_is_taken_as_it_stands():
    ledger = tracked(OPENING, ScriptedReader()).record.ledger
    assert [(e.name, e.kind, [look.description for look in e.looks]) for e in ledger] == [
        ("Ines", "person", ["A girl in red", "A woman in a grey cape"]),
        ("clock", "thing", ["A brass clock"]),
        ("mill", "place", ["A mill"]),
        ("Tom", "person", ["A man with a beard"]),
        ("spoons", "thing", ["Three spoons"]),
    ]


def test_a_name_or_a_look_that_the_prompt_does_not_bear_out_is_dropped():
    answers = {"characters": ["Ada", "queen"], "objects": ["crown"], "place": "palace"}
    record = after({"Ada nods.": answers | {"look": "a tall woman in ermine"}})
    assert [(e.name, e.looks[0].description) for e in record.ledger] == [("Ada", "")]


def test_nobody_is_entered_twice():
    record = after(
        {
            "Inspector Okafor pats a black dog.": {"characters": ["Inspector Okafor", "black dog"]},
            "Okafor calls the dog.": {"characters": ["okafor", "Okafor"], "objects": ["dog"]},
        }
    )
    assert {e.name: e.shots for e in record.ledger} == {
        "Inspector Okafor": {0, 1},
        "black dog": {0, 1},
    }


@pytest.mark.parametrize(
    ("prompt", "answers", "place"),
    [
        ("Snow falls.", {"place": "old stable"}, "old stable"),
        ("Snow falls.", {"place": "old stable", "setting": "tundra"}, "old stable"),
        ("Snow falls on a rooftop.", {"place": "old stable", "setting": "rooftop"}, "rooftop"),
        ("Snow falls.", {"place": "tundra"}, None),
    ],
)
def test_a_shot_stays_only_if_it_names_no_other_place(prompt, answers, place):
    assert after({"An old stable.": {"place": "old stable"}, prompt: answers}).place == place


class Entailing:
    def __init__(self, *beginnings):
        self._beginnings = beginnings

    def fingerprint(self):
        return {"beginnings": list(self._beginnings)}

    def probabilities(self, pairs):
        return [float(claim.startswith(self._beginnings)) for _, claim in pairs]


MEETING = {"Ada meets Bo.": {"characters": ["Ada", "Bo"]}}


@pytest.mark.parametrize(
    ("prompt", "listed", "entailer", "gone"),
    [
        ("Bo falls.", ["Bo"], None, ["Bo"]),
        ("Bo falls.", ["Bo"], Entailing("Nothing"), []),
        ("Bo falls.", [], Entailing("Bo dies"), ["Bo"]),
        ("He falls.", ["Bo"], Entailing("Someone dies"), ["Bo"]),
        ("He falls.", ["Bo"], Entailing("Nothing"), []),
        ("He falls.", [], Entailing("Someone dies"), []),
    ],
)
def test_the_entailment_model_has_the_last_word_on_an_end(prompt, listed, entailer, gone):
    record = after(MEETING | {prompt: {"characters": ["Bo"], "gone": listed}}, entailer)
    assert [entry.name for entry in record.ledger if entry.is_gone] == gone


def test_the_departed_return_only_in_a_flashback_which_changes_nothing():
    record = after(
        MEETING
        | {
            "Bo dies.": {"characters": ["Bo"], "gone": ["Bo"]},
            "Ada stands by Bo.": {"characters": ["Ada", "Bo"]},
            "Once, Bo ran in shorts.": {"characters": ["Bo"], "flashback": True, "look": "shorts"},
            "Bo is missed.": {"characters": ["Bo"], "changed": ["Bo"], "look": "missed"},
        }
    )
    bo = record.entry("Bo")
    assert (bo.shots, bo.gone_since, len(bo.looks)) == ({0, 1, 3}, 1, 1)


@pytest.mark.parametrize(("look", "count"), [("in a black dress", 2), ("in a gold cape", 1)])
def test_a_changed_look_comes_from_the_prompt(look, count):
    change = {"characters": ["Ada"], "changed": ["Ada"], "look": look}
    assert len(after(MEETING | {"She puts on a black dress.": change}).entry("Ada").looks) == count


WORDS = [*" ".join(OPENING).split(), "she", "'s", "（", "）", "()", ".", ",", "海", "a"]
PROMPTS = st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=14).map(" ".join))


def at_random(turns, fields):
    rng = random.Random(turns[-1])

    def value(schema):
        if schema["type"] == "array":
            return [value(schema["items"]) for _ in range(rng.randint(0, 3))]
        options = schema.get("enum", [True, False] if schema["type"] == "boolean" else ["", *WORDS])
        return rng.choice(options)

    return {key: value(schema) for key, schema in fields.items()}


@given(PROMPTS.map(lambda prompts: prompts[:6]), st.sets(st.sampled_from(IDEAS)))
def test_any_answers_leave_a_sound_record_that_no_ablation_changes(prompts, without):
    record = tracked(prompts, ScriptedReader(at_random)).record
    assert len({entry.name.casefold() for entry in record.ledger}) == len(record.ledger)
    assert all(look.shots for entry in record.ledger for look in entry.looks)
    assert tracked(prompts, ScriptedReader(at_random), without=without).record == record


def test_a_server_is_asked_the_same_questions_and_a_bad_reply_is_refused():
    def respond(request):
        *history, last = request["messages"]
        turns = [*(turn["content"] for turn in history), last["content"][0]["text"]]
        fields = request["response_format"]["json_schema"]["schema"]["properties"]
        return completion("No." if "Stop" in turns[-1] else json.dumps(literally(turns, fields)))

    with serving(respond) as server:
        tracker = tracked(OPENING, LlmReader(url=server.url, model="m"))
        assert tracker.record == tracked(OPENING, ScriptedReader()).record
        with pytest.raises(MemreelError, match="not the JSON asked for"):
            tracker.enter(Shot(3, "Stop."))


def test_a_reading_is_cached_on_disk_by_the_story_so_far(tmp_path, monkeypatch):
    asked = []

    def counting(turns, fields):
        asked.extend(turns[-1:] * ("characters" in fields))
        return literally(turns, fields)

    for story in (OPENING, [*OPENING, "Tom nods."], OPENING[::2]):
        monkeypatch.setattr("memories.ledger.reader._readings", dict)
        tracked(story, ScriptedReader(counting, cache=tmp_path))
    assert len(asked) == len(OPENING) + 2


@pytest.mark.models
def test_a_sweep_reads_each_story_once_before_any_shot(memreel, tmp_path, tiny, monkeypatch):
    events = []

    def converse(chat, turns, schema, max_tokens):
        events.extend(turns[-1:] * ("characters" in schema["properties"]))
        assert not list(tmp_path.rglob("*.mp4"))
        assert not any(later[:8] in "".join(turns) for later in OPENING[len(events) + 1 :])
        return ScriptedReader().converse(turns, schema, max_tokens)

    monkeypatch.setattr(LocalChat, "converse", converse)
    monkeypatch.setattr(LocalChat, "unload", lambda _: events.append("freed"))
    (tmp_path / "s.txt").write_text("\n".join(OPENING))
    reader = [f"reader.model={tiny.qwen_vl}", "reader.entailer=null", "reader.cache=null"]
    parts = [*reader, "locator=contrast", tiny.encoders[1], "video.frames=2"]
    sweep = ["memory=ledger", "budget=1,2", "memory.without=null,carrying", "stories=s.txt"]
    memreel("rollout", "-m", *sweep, *parts)
    assert events[len(OPENING) :] and set(events[len(OPENING) :]) == {"freed"}


@pytest.mark.models
def test_the_gpu_stacks_model_class_gives_well_formed_answers(tiny):
    reader = LocalLlmReader(str(tiny.qwen_vl), dtype="float32")
    ada = tracked(["Ada（A girl） nods."], reader).record.ledger[0]
    assert ada.looks[0].description == "A girl"


@pytest.mark.parametrize(
    "foreign",
    [
        "海滩上,一个穿绿色连帽衫的男孩芬恩(Finn)扔出一根木棍。",
        "Ein alter Mann steigt langsam die steile "
        "Treppe hinauf, während draußen heftiger Regen gegen alle Fenster schlägt.",
    ],
)
def test_the_simulator_refuses_another_language(memreel, tmp_path, foreign):
    (tmp_path / "s.txt").write_text(f"Zoë Müller greets 李伟 in the old café.\n{foreign}\n")
    assert "shot 1 is in another language" in memreel("rollout", "stories=s.txt", ok=False).error
    memreel("rollout", "stories=s.txt", "shots=1", "video.frames=2")


def test_a_draft_keeps_a_films_times(memreel, tmp_path):
    rows = ["start,end,prompt", "0,6,Bo (a big rabbit) wakes.", "7.5,12,Bo stretches."]
    (tmp_path / "film.csv").write_text("\n".join(rows))
    memreel("story", "draft", "film.csv", "--out", "film.yaml", LITERAL_READER)
    (story,) = load_stories(tmp_path / "film.yaml")
    assert [(p.start, p.duration) for p in story.prompts] == [(0, 6), (7.5, 4.5)]


PROSE = {
    "In a cramped workshop, Rosa, a tall woman with grey braids and a boiler suit, lifts a copper "
    "jug. Slow tilt, hopeful mood.": {"workshop", "Rosa", "jug"},
    "She hands the jug to her son Ken, a boy in a cap.": {"workshop", "Rosa", "Ken", "jug"},
    "In the garden, the boy thinks of Rosa.": {"garden", "Ken"},
    "Back in the workshop, Rosa changes into a green dress.": {"workshop", "Rosa"},
    "A falling beam kills Rosa.": {"workshop", "Rosa"},
    "Flashback: years earlier, Rosa and Ken laugh in the garden.": {"garden", "Rosa", "Ken"},
    "Ken weeps alone in the garden.": {"garden", "Ken"},
}


@pytest.mark.models
def test_the_default_reader_drafts_plain_prose(memreel, tmp_path):
    (tmp_path / "zh.txt").write_text("渡轮靠岸,芬恩背着行李袋走下船。")
    refusal = memreel("story", "draft", "zh.txt", "--out", "zh.yaml", ok=False)
    assert "reader reads only English" in refusal.error
    (tmp_path / "shop.txt").write_text("\n".join(PROSE))
    memreel("story", "draft", "shop.txt", "--out", "shop.yaml")
    gold = load_stories(tmp_path / "shop.yaml")[0].gold
    cast = [{gold.entities[e.eid].name.split()[-1] for e in s.cast} for s in gold.segments]
    assert cast == list(PROSE.values())
    (changed,) = [entry.state for entry in gold.segments[3].cast if entry.state]
    assert "green dress" in changed.appearance
    assert [gold.entities[ban.eid].name for ban in gold.segments[-1].forbidden] == ["Rosa"]
    memreel("rollout", "stories=shop.yaml", "shots=1", "video.frames=2")
    memreel("score", "runs/default")
    assert "machine-drafted" in memreel("analyze", "runs/default").out


def test_the_name_lookup_takes_the_last_shot_that_named_each():
    lookup, clip = NameLookup(), Clip(None, 4, 1, (2, 2), "")
    for index, prompt in enumerate([*OPENING, "Tom sleeps."]):
        lookup.observe(Shot(index, prompt), clip)
    chosen = lookup.select(Shot(4, "The clock wakes Tom and Ines."), 3)
    assert [reference.shot for reference in chosen] == [0, 3, 2]
