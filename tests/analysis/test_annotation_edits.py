"""Every correction reaches the gold, and none hides the draft's error."""

import json
import random
import shutil
from copy import deepcopy
from pathlib import Path

import pytest

from analysis.annotation.decisions import Decision, apply_decision
from analysis.annotation.draft import Draft, DraftSegment
from analysis.annotation.review import Review
from stories import load_stories
from tests.support.films import accept_all, page_data, write_film

ADA, BO = "char_001", "char_002"
RELEASE = Path(__file__).parents[1] / "releases/92fdbb7"


class Film:
    """Twelve seconds, drafted as one segment a second with Ada alone."""

    def __init__(self, memreel, folder):
        self.memreel, self.folder = memreel, folder

    def annotate(self, *words, **options):
        return self.memreel("annotate", "home.mp4", "--out", self.folder, *words, **options)

    def sign(self, **options):
        return self.annotate("--sign", "person", **options)

    def edit(self, changes):
        """Edit `draft.json`. `changes` has other fields, by a segment's start."""
        draft = json.loads((path := self.folder / "draft.json").read_text())
        for segment in draft["screenplay"]["scenes"][0]["visual_segments"]:
            segment |= changes.get(segment["start_seconds"], {})
        path.write_text(json.dumps(draft))

    def queue(self):
        return [int(item["span"][0]) for item in page_data(self.folder / "review.html")["items"]]

    def gold(self, at):
        (story,) = load_stories(self.folder)
        return story.prompts[at].text, [entry.eid for entry in story.gold.segments[at].cast]

    def error(self):
        return load_stories(self.folder)[0].gold.annotation.presence_error


@pytest.fixture
def film(memreel, tmp_path):
    write_film(tmp_path / "home.mp4", [(12, "Ada")])
    (draft := Draft()).add("Ada", "character"), draft.add("Bo", "character")
    draft.segments = [DraftSegment((t, t + 1), "Ada calls Bo.", (ADA,)) for t in range(12)]
    (tmp_path / "v.json").write_text(json.dumps(draft.document()))
    (film := Film(memreel, tmp_path / "d")).annotate("--draft", "v.json", "--sample", 3)
    return film


@pytest.mark.parametrize("is_merged_first", [False, True])
def test_edits_after_a_review_hold(film, is_merged_first):
    one, two, three = film.queue()
    accept_all(film.folder, {one: {"present": [ADA, BO], "action": "Ada calls Bo."}})
    if is_merged_first:
        film.sign()
    film.edit({one: {"action": "Ada hugs Bo."}, two: {"present_entity_ids": [BO]}})
    assert f"at {two} s. Since its review" in film.sign(ok=False).error
    # A decision is merged once, whatever the file's time.
    (film.folder / "decisions.json").touch()
    film.annotate()
    accept_all(film.folder)
    film.sign()
    assert film.gold(one) == ("Ada hugs Bo.", [ADA, BO])
    assert (film.gold(two)[1], film.gold(three)[1], film.error().wrong) == ([BO], [ADA], 2)


def test_an_old_copy_of_the_draft_undoes_no_correction_in_silence(film):
    one, two, _ = film.queue()
    old = (film.folder / "draft.json").read_text()
    accept_all(film.folder, {one: {"action": "Ada sings."}, two: {"present": []}})
    film.sign()
    assert "Ada sings." in (film.folder / "draft.json").read_text()
    (film.folder / "draft.json").write_text(old)
    error = film.sign(ok=False).error
    assert "2 unresolved" in error and "Ada sings." in error


def test_a_script_can_change_its_mind_and_a_stray_decision_is_refused(film):
    at = film.queue()[0]
    for present in ([BO], [], [BO]):
        accept_all(film.folder, {at: {"present": present}})
        film.sign()
        assert film.gold(at)[1] == present
    accept_all(film.folder, {at: {"present": [], "time": 1}})
    assert f"on the segment at {at} s is older" in film.sign().err and film.gold(at)[1] == [BO]
    accept_all(film.folder, {at: {"span": [0.5, 1]}})
    assert "0.5 to 1 s, which is no segment" in film.sign(ok=False).error


@pytest.mark.parametrize(
    ("action", "length"), [("Ada calls Bo.", 1), ("Nobody is named.", 1), ("Ada calls Bo.", 0.99)]
)
def test_correcting_the_sample_in_the_draft_keeps_its_evidence(film, action, length):
    sample, fields = film.queue(), {"present_entity_ids": [BO], "action": action}
    film.edit({at: fields | {"end_seconds": at + length} for at in sample})
    film.annotate()
    assert film.queue() == sample
    accept_all(film.folder, {at: {"is_meant": True} for at in sample})
    film.sign()
    assert (film.error().wrong, film.error().share) == (3, 0.75)
    again = Film(film.memreel, film.folder.with_name("again"))
    again.annotate("--draft", film.folder / "gold", "--sample", 3)
    assert not {*again.queue()} <= {*sample}


def test_a_models_review_states_no_error(film):
    film.annotate("--sample", 12)
    accept_all(film.folder)
    assert "its error is unknown" in film.annotate("--sign", "model").err
    assert film.error() is None


def test_another_draft_cannot_inherit_a_review(film, tmp_path):
    other = tmp_path / "w.json"
    other.write_text((tmp_path / "v.json").read_text().replace("calls", "sees"))
    (film.folder / "draft.json").unlink()
    film.annotate("--draft", other)
    accept_all(film.folder)
    (film.folder / "draft.json").unlink()
    assert "review of another draft" in film.annotate("--draft", "v.json", ok=False).error


def test_a_list_of_the_cast_follows_an_edit_of_the_draft(film):
    film.edit({0: {"action": "Ada."}})
    film.annotate()
    film.edit({0: {"present_entity_ids": [BO]}})
    film.annotate()
    assert film.gold(0) == ("Bo.", [BO])


def test_an_earlier_releases_review_keeps_its_gold_and_takes_edits(memreel, tmp_path):
    shutil.copy(RELEASE / "home.mp4", tmp_path)
    film = Film(memreel, Path(shutil.copytree(RELEASE / "gold/signed", tmp_path / "gold/signed")))
    untouched = Film(memreel, Path(shutil.copytree(film.folder, tmp_path / "gold/copy")))
    assert "its error is unknown" in untouched.annotate("--sign", "model").err
    for path in film.folder.glob("gold/*"):
        assert (untouched.folder / "gold" / path.name).read_bytes() == path.read_bytes()
    film.edit({4: {"present_entity_ids": [ADA]}})
    assert "at 4 s. Since its review" in film.sign(ok=False).error
    accept_all(film.folder)
    film.sign()
    assert (film.gold(2)[1], film.error().wrong) == ([ADA], 1)


def test_a_new_entity_takes_no_id_that_is_in_use():
    (draft := Draft()).add("Ada", "character"), draft.add("Bo", "character")
    del draft.entities[ADA]
    assert draft.add("Cy", "character").id == "char_003" and draft.entities[BO].name == "Bo"


@pytest.mark.parametrize(
    ("rate", "by_hand"),
    [(0.02, "none"), (0.1, "none"), (0.4, "none"), (0.4, "queue"), (0.4, "half"), (0.1, "spoil")],
)
def test_the_interval_covers_the_error_wherever_corrections_are_made(rate, by_hand):
    roll, covered, estimates = random.Random(0), 0, []
    for film in range(200):
        (first := Draft()).add("Ada", "character")
        truth = [(ADA,) * (roll.random() < 0.5) for _ in range(80)]
        for at, cast in enumerate(truth):
            said = (ADA,) * (not cast) if roll.random() < rate else cast
            first.segments.append(DraftSegment((at, at + 1), "Ada, or not.", said))
        # A second model that notices half of the mistakes.
        second = {(at, at + 1): cast for at, cast in enumerate(truth) if roll.random() < 0.5}
        facts = (0, 80), str(film), 20, second
        queue, edited = Review([first], *facts, []).queue, deepcopy(first)
        for at in {"none": [], "queue": queue}.get(by_hand, range(0, 80, 2)):
            cast = () if by_hand == "spoil" else truth[at]
            edited.segments[at] = DraftSegment((at, at + 1), "Ada, or not.", cast)
        final, versions = deepcopy(edited), [first, edited]
        given = (Decision(span=(at, at + 1), present=truth[at]) for at in queue)
        decisions = [apply_decision(final, decision, versions, []) for decision in given]
        review = Review([*versions, final], *facts, decisions)
        assert not review.unresolved
        actual = sum(s.present != t for s, t in zip(final.segments, truth, strict=True)) / 80
        error = review.presence_error()
        covered += error.lo <= actual <= error.hi
        estimates.append((error.share - actual, error.hi - error.lo))
    bias, width = (sum(part) / 200 for part in zip(*estimates, strict=True))
    assert covered >= 190 and bias > -0.01
    if by_hand in ("none", "queue"):
        assert bias < 0.01 and width < 0.3
