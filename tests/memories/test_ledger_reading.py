import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.reading import default_reader
from memories import NameLookup
from memories.ledger.entailment_reader import EntailmentReader
from memories.ledger.llm_reader import LlmReader
from memories.ledger.tracker import EntityTracker
from stories import load_stories
from testbed import Clip, MemreelError, Shot
from tests.support.chat_server import completion, serving, words_of

pytestmark = pytest.mark.models

OPENING = [
    "In the old mill（A mill）, Doctor Ines（A girl in red） winds a brass clock（A clock）.",
    "Tom（A man with a beard） sorts three silver spoons (Three spoons) for Ines.",
    "Years later, Doctor Ines（A woman in a grey cape） boards the Heron（A white boat）.",
]


def books_after(prompts, reader=None, **options):
    books = EntityTracker(reader or default_reader(), **options)
    for index, prompt in enumerate(prompts):
        books.enter(Shot(index, prompt))
    return books


def cast(*prompts):
    books = books_after([*OPENING, *prompts[:-1]])
    back = books.returning(Shot(99, prompts[-1]))
    return [(a.entry.name, a.position) for a in back if a.entry.kind != "place"]


def test_names_kinds_and_looks():
    ledger = books_after(OPENING).record.ledger
    assert [(e.name, e.kind, len(e.looks)) for e in ledger] == [
        ("old mill", "place", 1),
        ("Doctor Ines", "person", 2),
        ("brass clock", "thing", 1),
        ("Tom", "person", 1),
        ("silver spoons", "thing", 1),
        ("Heron", "thing", 1),
    ]


def test_a_face_makes_no_person_and_an_unknown_noun_can_be_a_place():
    prompt = "In the souk（A souk）, a smith（One in an apron） lifts a mask（A face, a beard）."
    assert [entry.kind for entry in books_after([prompt]).record.ledger] == [
        "place",
        "person",
        "thing",
    ]


INES, YOUNG_INES, TOM = ("Doctor Ines", 1), ("Doctor Ines", 0), ("Tom", 0)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Tom hands Ines the clock.", [TOM, INES, ("brass clock", 0)]),
        ("She waves.", [INES]),
        ("He waves.", [TOM]),
        ("Tom's hand trembles.", [TOM]),
        ("Ines thinks of Tom.", [INES]),
        ("Ines reads the note that Tom wrote.", [INES]),
        ("Ines meets Tom's brother.", [INES]),
        ("A heron lands beside a wooden clock.", []),
        ("We see the girl who wound the clock.", [YOUNG_INES, ("brass clock", 0)]),
        ("Flashback: Ines runs.", [YOUNG_INES]),
        ("A tin clock（A dented clock） ticks.", []),
    ],
)
def test_who_is_on_screen(prompt, expected):
    assert cast(prompt) == expected


@pytest.mark.parametrize(
    "ending",
    [
        "Tom（The man, lying dead） is found.",
        "At dawn Tom passes away.",
        "The fever kills Tom.",
        "Tom leaves the valley for good.",
        "Tom breathes no more.",
    ],
)
def test_the_departed_return_only_in_a_flashback(ending):
    assert cast(ending, "Ines stands beside Tom.") == [INES]
    assert cast(ending, "Flashback: Tom laughs.") == [TOM]


def test_what_the_dead_owned_does_not_bring_them_back():
    assert cast("Tom dies.", "Tom's coat still hangs by the door.", "Ines stands by Tom.") == [INES]


def test_only_what_is_sold_is_gone():
    story = ["Baldo（A man） feeds an elephant（A grey elephant）."]
    books = books_after([*story, "Baldo sells the elephant, and it is led away."])
    assert [entry.name for entry in books.record.ledger if entry.is_gone] == ["elephant"]


def test_damage_is_not_departure_and_a_repair_brings_back():
    assert cast("The Heron（The boat, scratched） docks.", "The Heron sails.") == [("Heron", 1)]
    cracked = "Lightning strikes, and the Heron（The boat, a deep crack across its hull） cracks."
    assert cast(cracked, "Rain runs down the Heron.") == [("Heron", 1)]
    wreck = "The Heron（The boat, wrecked） runs aground."
    assert cast(wreck, "The Heron creaks.") == []
    assert cast(wreck, "The Heron（The wreck, rebuilt） floats.", "It is the Heron.") == [
        ("Heron", 2)
    ]


def test_a_person_introduced_without_brackets():
    (entry,) = books_after(["Ada, a woman in a red coat, opens the shop."]).record.ledger
    assert (entry.name, entry.looks[0].description) == ("Ada", "a woman in a red coat")


WORDS = st.sampled_from(
    [
        *" ".join(OPENING).split(),
        *[
            "she",
            "they",
            "it",
            "'s",
            "of",
            "（",
            "）",
            "()",
            ".",
            ",",
            "who",
            "dies",
            "flashback",
            "海",
            "a",
            "an",
        ],
    ]
)


class Guesser:
    def probabilities(self, pairs):
        return [random.Random(str(pair)).random() ** 3 for pair in pairs]


@given(st.lists(st.lists(WORDS, min_size=1, max_size=14).map(" ".join), max_size=5))
def test_any_words_leave_a_sound_record(prompts):
    ledger = books_after([*OPENING, *prompts], EntailmentReader(Guesser())).record.ledger
    assert len({entry.name.casefold() for entry in ledger}) == len(ledger)
    assert all(look.shots for entry in ledger for look in entry.looks)


def test_a_language_model_reads_once_per_shot_and_its_slips_are_caught():
    replies = [
        [{"name": "Ada", "kind": "person", "description": "a woman in red"}],
        [{"name": " ADA ", "kind": "thing", "flashback": 7, "leaves": True}],
    ]
    script = iter([*(json.dumps({"mentions": reply}) for reply in replies), "No idea."])
    with serving(lambda _: completion(next(script))) as server:
        books = books_after(["First."], LlmReader(url=server.url, model="m"))
        assert [a.position for a in books.returning(Shot(1, "Second."))] == [0]
        books.enter(Shot(1, "Second."))
        assert len(server.requests) == 2 and "a woman in red" in words_of(server.requests[1])
        assert [(e.name, e.kind, e.gone_since) for e in books.record.ledger] == [
            ("Ada", "person", 1)
        ]
        with pytest.raises(MemreelError, match="not the JSON asked for"):
            books.enter(Shot(2, "Third."))


def places(*prompts):
    books = EntityTracker(default_reader())
    return [
        (books.enter(Shot(i, prompt)), books.record.place)[1] for i, prompt in enumerate(prompts)
    ]


def test_a_shot_stays_returns_or_is_somewhere_new():
    assert places(
        OPENING[0],
        "Ines yawns.",
        "On the quay（A stone quay）, Tom（A man） coils a rope（A red rope）.",
        "On the quay, Tom looks towards the mill.",
        "The brass clock strikes.",
        "Tom runs back to the quay.",
    ) == ["old mill", "old mill", "quay", "quay", "old mill", "quay"]


@pytest.mark.parametrize(
    "going",
    [
        "Tom sells the Heron.",
        "The Heron（The boat, capsized） drifts.",
        "The Heron is towed away for scrap.",
    ],
)
def test_what_is_only_away_is_back_when_it_acts(going):
    assert cast(going, "Ines mourns beside the Heron.") == [INES]
    assert cast(going, "The Heron glides in.", "Ines boards the Heron.") == [
        INES,
        ("Heron", int("（" in going)),
    ]


PROSE = [
    "A cramped workshop with oily benches and one skylight.\n\nRosa, a tall woman with grey "
    "braids, wearing a boiler suit, lifts a dented copper water jug. Low shot of Rosa.",
    "Still at the Repair Shop. Rosa hands the Water Jug to Ken, a boy in a cap.",
    'In the back garden, Ken shouts "Wait for Rosa!" and tips the jug.',
    "Back at the Repair Shop. Rosa changes into a green dress. The old kettle sings.",
    "Rosa is killed.",
]


def test_plain_prose_becomes_a_skeleton_that_compiles(memreel, tmp_path):
    (tmp_path / "shop.json").write_text(json.dumps(PROSE))
    memreel("story", "draft", "shop.json", "--out", "shop.yaml")
    memreel("story", "check", "shop.yaml")
    (story,) = load_stories(tmp_path / "shop.yaml")
    gold = story.gold
    assert [prompt.text for prompt in story.prompts] == PROSE
    assert [{gold.entities[e.eid].name for e in s.cast} for s in gold.segments] == [
        {"Repair Shop", "Rosa", "water jug"},
        {"Repair Shop", "Rosa", "water jug", "Ken"},
        {"garden", "Ken", "water jug"},
        {"Repair Shop", "Rosa"},
        {"Repair Shop", "Rosa"},
    ]
    (changed,) = [entry.state for entry in gold.segments[3].cast if entry.state]
    assert changed.appearance == "a tall woman with grey braids, in a green dress"
    memreel("rollout", "stories=shop.yaml", "shots=1", "video.frames=2")
    memreel("score", "runs/default")
    assert "machine-drafted" in memreel("analyze", "runs/default").out


def test_a_draft_keeps_a_films_times(memreel, tmp_path):
    rows = ["start,end,prompt", '0,6,"Bo, a big rabbit, wakes."', "7.5,12,Bo stretches."]
    (tmp_path / "film.csv").write_text("\n".join(rows))
    memreel("story", "draft", "film.csv", "--out", "film.yaml")
    (story,) = load_stories(tmp_path / "film.yaml")
    assert [(p.start, p.duration) for p in story.prompts] == [(0, 6), (7.5, 4.5)]


def test_a_draft_finds_things_ends_and_a_grown_child(memreel, tmp_path):
    lines = [
        "Pia, a small girl in a blue cap, runs in carrying a yellow drum.",
        "At the quay, old Skipper Holt, grey-bearded and in a green coat, paints a black barge.",
        "In the gale, the barge is ground to splinters on the reef.",
        "Holt does not see the morning.",
        "Thirty years later, Pia is a grey-haired woman in a brown jacket, and she beats the drum.",
    ]
    (tmp_path / "tale.txt").write_text("\n".join(lines))
    memreel("story", "draft", "tale.txt", "--out", "tale.yaml")
    gold = load_stories(tmp_path / "tale.yaml")[0].gold
    last = gold.segments[-1]
    names = {entry.eid: gold.entities[entry.eid].name for entry in last.cast}
    assert {"Pia", "yellow drum"} <= {*names.values()} and "Skipper Holt" not in names.values()
    assert [names[e.eid] for e in last.cast if e.state and "jacket" in e.state.appearance] == [
        "Pia"
    ]


def test_the_name_lookup_takes_the_last_shot_that_named_each():
    lookup, clip = NameLookup(), Clip(None, 4, 1, (2, 2), "")
    for index, prompt in enumerate([*OPENING, "Tom sleeps."]):
        lookup.observe(Shot(index, prompt), clip)
    chosen = lookup.select(Shot(4, "The clock wakes Tom and Ines."), 3)
    assert [reference.shot for reference in chosen] == [0, 3, 2]
