"""Finding a name in a text, and all that depends on it."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from stories import load_stories
from stories.names import mentions, names_in, use_name_finder
from stories.skeletons.prompts import strip_looks
from testbed import find_runs, migration
from tests.support.data import write_json
from tests.support.runs import NOISE, as_format_1


def nfd(text):
    return unicodedata.normalize("NFD", text)


def marked(name, text):
    for start, end in sorted(mentions(name, text), reverse=True):
        text = f"{text[:start]}<{text[start:end]}>{text[end:]}"
    return text


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("owl", "A bowl, owlets and an <owl>."),
        ("Ina", "La piña, señorina, Inaë y <Ina>"),
        ("Rene", nfd("René and <Rene>")),
        ("Renée", nfd("Café: <Renée> and <RENÉE>")),
        (nfd("Renée"), "<Renée>"),
        ("Việt", "<Vi\u00ea\u0323t>"),
        ("D'Arcy", "<D’Arcy> and <Dʼarcy>"),
        (
            "Ida",
            "<Ida>'s, <Ida>’ll, <IDA>'S, '<Ida>', ‘<Ida>’, _<Ida>_, Dawn:<Ida>.Then <Ida>-like",
        ),
        ("Hara", "O'Hara"),
        ("Don", "Don't, <Don>"),
        ("épée", "L’<épée> et l'<épée>"),
        ("R2", "R2D2, R22 and <R2>"),
        ("Old Tom", "<Old\xa0Tom>"),
        ("Dr. Wu (young)", "<Dr. Wu (young)>, then"),
        ("Оля", "Коля и <Оля>"),
        ("राम", "रामायण <राम>"),
        ("阿花", "他和<阿花>出门"),
        ("Ida", "他和<Ida>出门"),
        ("アン", "アンナと<アン>は"),
        ("มานี", "วันนี้<มานี>เดิน"),
        ("지수", "<지수>는 편지수집"),
        ("דנה", "יוסי ו<דנה>"),
    ],
)
def test_a_name_is_a_whole_word_in_any_spelling(name, expected):
    assert marked(name, expected.replace("<", "").replace(">", "")) == expected


@settings(derandomize=True)
@given(
    st.lists(st.text("aeéñжß", min_size=1, max_size=3), min_size=1, max_size=8),
    st.sampled_from([" ", ", ", "-", "。"]),
    st.sampled_from(["NFC", "NFD"]),
)
def test_mentions_are_exactly_the_equal_words(words, separator, form):
    text = unicodedata.normalize(form, separator.join(words))
    found = [unicodedata.normalize("NFC", text[a:b]) for a, b in mentions(words[0], text)]
    assert found == [word for word in words if word == words[0]]


def test_a_name_inside_a_longer_one_does_not_count():
    found = names_in(["猫", "熊猫", "Ida"], "熊猫看着Ida和猫，熊猫")
    assert [name for name, _ in found] == ["熊猫", "Ida", "猫", "熊猫"]


@pytest.fixture
def owl(tmp_path):
    actions = [
        {"action": "A bowl tips over the Owl.", "events": [{"type": "remove", "eid": "E1"}]},
        {"action": "A dog howls.", "present": []},
    ]
    entities = {"E1": {"name": "owl", "kind": "prop", "appearance": "A white owl."}}
    scenes = [{"id": "S", "present": ["E1"], "actions": actions}]
    document = {"story_id": "owl", "entities": entities, "scenes": scenes}
    return write_json(tmp_path / "b/gt_source/owl.json", document)


def test_a_look_follows_its_name_and_a_ban_is_named_only_by_a_word(owl):
    (story,) = load_stories(owl)
    assert story.prompts[0].text == "A bowl tips over the Owl（A white owl）."
    assert strip_looks(story, "all").prompts[0].text == "A bowl tips over the Owl."
    assert story.gold.segments[1].forbidden[0].reference_indirect is None


@pytest.mark.parametrize("stripping", ["null", "all"])
def test_a_study_with_a_look_inside_a_word_goes_on_as_it_was(memreel, owl, stripping):
    job = ["rollout", f"stories={owl}", NOISE, f"strip_looks={stripping}"]
    with use_name_finder(migration._find_in_any_case):
        memreel(*job, "memory=none", "shots=1")
    as_format_1("runs/default")
    before = find_runs("runs/default")[0].story
    assert before.gold.segments[1].forbidden[0].reference_indirect
    assert ("bowl（" in before.prompts[0].text) == (stripping == "null")
    assert "1 shot made, 1 kept" in memreel(*job, "memory=none").err
    memreel(*job, "memory=recency")
    assert [run.story for run in find_runs("runs/default")] == [before, before]


def test_gold_that_was_compiled_by_substrings_still_fits_its_skeleton(memreel, owl):
    with use_name_finder(migration._find_as_spelt):
        memreel("story", "compile", owl, "--out", "b")
    assert load_stories("b")[0].gold.segments[1].forbidden[0].reference_indirect


@pytest.mark.parametrize("memory", ["cast", "name_lookup"])
def test_pictures_go_to_the_shots_that_name_them(memreel, tmp_path, memory):
    (tmp_path / "cast").mkdir()
    for name in ("Ina", nfd("Renée"), "阿花"):
        Image.new("RGB", (8, 8), (len(name), 0, 0)).save(tmp_path / f"cast/{name}.png")
    lines = ["La señorina y la piñaina.", nfd("Luego Renée canta."), "他和阿花出门", "Con Ina."]
    (tmp_path / "p.txt").write_text("\n".join(lines))
    memreel("rollout", f"memory={memory}", "stories=p.txt", "pictures=cast", NOISE)
    records = find_runs("runs/default")[0].records
    assert [[r.shot for r in record.references] for record in records] == [[], [-2], [-1], [-3]]
