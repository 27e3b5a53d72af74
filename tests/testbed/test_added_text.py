"""Text that a memory adds to a shot's prompt."""

import sys

import pytest

from memories import Cards
from testbed import Shot, find_runs
from testbed.branches.branch import find_branches
from tests.support.data import prompts_file
from tests.support.readers import LITERAL_READER, ScriptedReader
from tests.support.runs import NOISE, PARTS, analysis, outcome

WORDY = f"memory={PARTS}:Wordy"


@pytest.fixture
def words(tmp_path):
    return [f"stories={prompts_file(tmp_path, 3)}", NOISE, "budget=1"]


def clips(run):
    return [record.sha256[record.clip] for record in run.records]


def test_the_generator_gets_it_and_no_shot_without_it_is_reused(memreel, words, tmp_path):
    memreel("rollout", "-m", f"memory=recency,{PARTS}:Wordy", *words, "out=o")
    plain, wordy = find_runs("o")
    assert [record.text for record in wordy.records] == ["", "It is raining.", "It is raining."]
    assert [r.prompt for r in wordy.records] == [r.prompt for r in plain.records]
    assert [a == b for a, b in zip(clips(plain), clips(wordy), strict=True)] == [True, False, False]

    written = [f"{r.prompt}\n{r.text}".strip() for r in wordy.records]
    (tmp_path / "written.json").write_text(repr(written).replace("'", '"'))
    memreel("rollout", "memory=recency", *words, "stories=written.json", "out=written")
    assert clips(find_runs("written")[0]) == clips(wordy)


def test_a_resume_checks_it(memreel, words, tmp_path, monkeypatch):
    memreel("rollout", WORDY, *words, "out=whole")
    memreel("rollout", WORDY, *words, "out=resumed", "shots=2")
    with monkeypatch.context() as changed:
        changed.setenv("WORDY_TEXT", "It is snowing.")
        refusal = memreel("rollout", WORDY, *words, "out=resumed", ok=False)
    assert "adds other text, first for shot 1" in refusal.error
    memreel("rollout", WORDY, *words, "out=resumed")
    assert outcome(tmp_path / "resumed") == outcome(tmp_path / "whole")


def test_its_length_is_bounded(memreel, words, monkeypatch):
    monkeypatch.setenv("WORDY_TEXT", "x" * 2001)
    assert "2,001 characters" in memreel("rollout", WORDY, *words, ok=False).error


def test_it_comes_from_another_interpreter(memreel, words, tmp_path):
    (tmp_path / "other.py").write_text(
        "class Other:\n"
        "    def select(self, shot, budget):\n"
        "        last = [{'shot': shot.index - 1, 'seconds': 0}] if shot.index else []\n"
        "        return {'references': last, 'text': f'Shot {shot.index}.'}\n"
        "    def observe(self, shot, clip): pass\n"
    )
    other = ["memory=process", f"memory.python={sys.executable}", "memory.target=other.py:Other"]
    memreel("rollout", *other, *words, "out=o")
    last = find_runs("o")[0].records[-1]
    assert (last.text, len(last.references)) == ("Shot 2.", 1)


def test_a_branch_leaves_it_out_like_a_reference(memreel):
    story = ["stories=last_ferry", "shots=3", "budget=1", "video.frames=2"]
    memreel("rollout", WORDY, *story, "out=o")
    memreel("branch", "o", "--shots", 2, "--references", "none,leave_one_out,each_alone", WORDY)
    last = {b.manifest.branch.variant: b.records[2] for b in find_branches(find_runs("o")[0])}
    assert {name: (len(r.references), bool(r.text)) for name, r in last.items()} == {
        "same": (1, True),
        "none": (0, False),
        "without-0": (0, True),
        "without-text": (1, False),
        "only-0": (1, False),
        "only-text": (0, True),
    }


def test_cards_give_the_latest_look_of_whoever_is_there_and_not_described():
    cards, story = Cards(ScriptedReader()), [
        "In the mill（A mill）, Ines（A girl in red） winds a clock（A brass clock）.",
        "Ines（A woman in grey） meets Tom（A man with a beard）.",
        "Tom dies.",
    ]  # fmt: skip
    for index, prompt in enumerate(story):
        cards.observe(Shot(index, prompt), None)
    shot = Shot(3, "The clock strikes for Ines and Tom.")
    assert cards.select(shot, 2).text == "Ines (A woman in grey).\nThe clock (A brass clock)."
    assert not cards.select(shot, 2).references
    assert cards.select(Shot(3, "Ines（A queen） nods."), 1).text == "The mill (A mill)."


def test_cards_pair_with_the_others_and_the_report_shows_their_text(memreel, tmp_path, visit):
    story = ["stories=last_ferry", "shots=6", "video.frames=2", LITERAL_READER]
    memreel("rollout", "-m", "memory=none,cards", *story, "out=o")
    memreel("score", "o")
    assert "cards_b3 (adds text)" in memreel("analyze", "o").out
    point = analysis(tmp_path / "o")["point"]
    assert point["cards_b3"]["recall"] > point["none"]["recall"]
    memreel("report", "o")
    page, run = visit(tmp_path / "o"), find_runs("o/cards_b3")[0]
    first = next(record for record in run.records if record.text)
    assert first.text in page.locator(".added").first.inner_text()
    page.get_by_text("The prompt as it was sent").first.click()
    assert page.locator(".take pre").first.inner_text() == f"{first.prompt}\n{first.text}"
