"""`memreel annotate`, and gold that is held to its hash."""

import itertools
import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from analysis.annotation.draft import read_draft
from analysis.annotation.gold_files import gold_documents
from analysis.compare.breakdowns import hard_cases
from memreel.common.errors import MemreelError
from stories import load_stories
from stories.gold import Annotation
from testbed.video.cuts import find_cuts, segments_between
from tests.support.chat_server import completion, serving, words_of
from tests.support.films import accept_all, cast_in, page_data, seeing, write_film
from tests.support.runs import analysis, wait_until

BUNNY = "vmem-bench/trackA/BlenderOpenMovies/big_buck_bunny"
ANNOTATE = ["annotate", "home.mp4", "--out", "d"]


@pytest.fixture
def folder(tmp_path):
    write_film(tmp_path / "home.mp4")
    return tmp_path / "d"


def drafted(memreel, respond=seeing, *more):
    with serving(respond) as server:
        said = memreel(*ANNOTATE, f"drafter.url={server.url}", *more)
    return said, server.requests


def casts(folder):
    (story,) = load_stories(folder)
    return [" ".join(story.gold.entities[e.eid].name for e in s.cast) for s in story.gold.segments]


def their_draft(path, *segments):
    listed = [
        {"start_seconds": start, "end_seconds": end, "action": action, "present_entity_ids": cast}
        for start, end, action, cast in segments
    ]
    document = {
        "characters": [{"char_id": "char_001", "name": "Ada", "description": "red"}],
        "locations": [{"loc_id": "loc_001", "name": "yard", "description": None}],
        "screenplay": {"scenes": [{"loc_id": "loc_001", "visual_segments": listed}]},
    }
    path.write_text(json.dumps(document))
    return ["--draft", path]


def test_cuts_are_found_to_the_frame_and_a_long_take_is_split(folder):
    assert find_cuts(folder.with_name("home.mp4")) == [0, 3, 6, 9, 12, 30]
    assert segments_between([0, 3, 3.5, 9, 29]) == [(0, 3.5), (3.5, 9), (9, 19), (19, 29)]


@given(st.lists(st.floats(0.04, 70), min_size=1, max_size=40))
def test_segments_leave_no_hole_and_none_is_too_long(lengths):
    cuts = [0, *itertools.accumulate(lengths)]
    spans = segments_between(cuts)
    assert (spans[0][0], spans[-1][1]) == (0, round(cuts[-1], 3))
    assert all(a[1] == b[0] for a, b in itertools.pairwise(spans))
    assert all(0 < end - start <= 15 for start, end in spans)


def test_from_a_bare_film_to_a_table_that_says_who_signed(memreel, folder):
    _, requests = drafted(memreel, seeing, "--sample", "3")
    assert casts(folder) == ["Ada", "Bo", "Ada Bo", "", "Ada", "Ada"]
    assert "- Ada | character" in words_of(requests[1]) and "- Bo |" not in words_of(requests[1])
    play = ["rollout", "-m", "stories=d", "generator=film", "memory=none,recency", "out=a"]
    for words in (play, ["score", "out=a", "measures=[]"], ["analyze", "a"]):
        memreel(*words)
    for form in ("md", "csv", "latex"):
        tables = memreel("tables", "a", "--format", form, "--table", "hard-cases").out
        assert "The gold of home is a draft" in tables

    assert "3 unresolved" in memreel(*ANNOTATE, "--sign", "model", ok=False).error
    accept_all(folder)
    memreel(*ANNOTATE, "--sign", "model")
    frozen = {path.name: path.read_bytes() for path in folder.glob("gold/*")}
    assert json.loads(frozen["chunk_annotations.json"])["human_reviewed"] is False
    memreel(*ANNOTATE, "--sample", "1")
    assert frozen == {path.name: path.read_bytes() for path in folder.glob("gold/*")}
    memreel(*play)
    said = memreel("analyze", "a").out
    assert "signed by a model, so its error is unknown" in said
    memreel(*ANNOTATE, "--sign", "person")
    memreel(*play)
    assert (
        "signed by a person. About 0% of its segments have a wrong cast (95% interval: 0% to 50%)"
        in memreel("analyze", "a").out
    )
    recalls = analysis("a")["by_case"]["point"]["recency_b3"]
    assert recalls["ref_recall/character"] == 0.5 and recalls["ref_recall/re-appearance"] == 0.25


def test_a_second_model_looks_blind_and_its_doubts_and_failures_are_reviewed(memreel, folder):
    def doubting(request):
        cast = cast_in(request)
        return completion("Hm." if not cast else json.dumps({"present": cast[:1]}))

    drafted(memreel, seeing, "--sample", "1")
    with serving(doubting) as server:
        memreel(*ANNOTATE, f"reviewer.url={server.url}")
    assert len({words_of(request) for request in server.requests}) == 1
    assert "waves" not in words_of(server.requests[0])
    # The doubts hold without the server too.
    memreel(*ANNOTATE)
    found = {
        item["span"][0]: item["findings"] for item in page_data(folder / "review.html")["items"]
    }
    assert found.pop(6) == ["The second model disagrees about Bo."]
    assert found.pop(9) == ["The second model gave no usable answer."]
    assert list(found.values()) == [[]]
    accept_all(folder, {6: {"present": ["char_001"]}})
    memreel(*ANNOTATE, "--sign", "person")
    assert casts(folder)[2] == "Ada"


def test_a_failed_draft_cannot_be_accepted_without_an_action(memreel, folder):
    drafted(memreel, lambda request: seeing(request) if cast_in(request) else completion("No."))
    accept_all(folder, {9: {"is_meant": True}})
    assert "at 9 s. It has no action" in memreel(*ANNOTATE, "--sign", "person", ok=False).error
    accept_all(folder, {9: {"action": "An empty yard."}})
    memreel(*ANNOTATE, "--sign", "person")
    assert load_stories(folder)[0].prompts[3].text == "An empty yard."


def test_their_drafts_are_checked_for_what_they_miss(memreel, folder, tmp_path):
    ada = ["char_001"]
    segments = [(0, 3, "She waves.", ada), (5, 22, "Ada", [*ada, "char_9"]), (21, 26, "Ada", ada)]
    draft = their_draft(tmp_path / "v.json", *segments)
    assert "at 21 s overlaps" in memreel(*ANNOTATE, *draft).err
    assert [item["findings"] for item in page_data(folder / "review.html")["items"]] == [
        ["Its action does not name Ada."],
        [
            "Its cast has char_9, which is no entity.",
            "No segment covers the 2 s before it.",
            "It is longer than 15 s.",
        ],
        ["No segment covers the 4.0 s after it."],
    ]
    assert "overlaps" in memreel(*ANNOTATE, "--sign", "person", ok=False).error
    own = folder / "draft.json"
    own.write_text(own.read_text().replace('"start_seconds": 21', '"start_seconds": 22'))
    memreel(*ANNOTATE, *draft)
    accept_all(folder)
    assert "3 unresolved" in memreel(*ANNOTATE, "--sign", "person", ok=False).error
    accept_all(
        folder, {start: {"is_meant": True, "present": [*ada, "loc_001"]} for start in (0, 5, 22)}
    )
    memreel(*ANNOTATE, "--sign", "person")
    assert casts(folder) == ["Ada yard"] * 3
    other = their_draft(tmp_path / "w.json", (0, 40, "Ada", ada))
    assert "came from other" in memreel(*ANNOTATE, *other, ok=False).error
    assert "past the film's end" in memreel(*ANNOTATE[:-1], "e", *other, ok=False).error


def test_kills_lose_no_reply_and_no_decision(memreel, folder, tmp_path):
    release = threading.Event()

    def stalling(request):
        return None if len(server.requests) in (3, 10) and release.wait(60) else seeing(request)

    with serving(stalling) as server:
        words = [*ANNOTATE, f"drafter.url={server.url}", f"reviewer.url={server.url}"]
        for asked in (3, 10):
            process = subprocess.Popen([sys.executable, "-m", "memreel.cli", *words], cwd=tmp_path)
            wait_until(lambda: len(server.requests) == asked)  # noqa: B023
            process.kill()
            process.wait()
        release.set()
        memreel(*words)
    assert len(server.requests) == 6 + 6 + 2
    accept_all(folder, {3: {"present": []}})
    memreel(*ANNOTATE)
    # As after a kill while the gold is written, and with the reviewer's file gone.
    (folder / "decisions.json").unlink()
    (folder / "gold/entity_registry.json").unlink()
    memreel(*ANNOTATE, "--sign", "person")
    assert casts(folder)[:3] == ["Ada", "", "Ada Bo"]


def test_changed_gold_and_a_changed_film_are_refused_until_frozen_again(memreel, folder, tmp_path):
    drafted(memreel)
    accept_all(folder)
    memreel(*ANNOTATE, "--sign", "person")
    write_film(tmp_path / "other.mp4", fps=5)
    play = ["rollout", "stories=d", "generator=film", "out=a"]
    assert "Freeze it again" in memreel(*play, "generator.source=other.mp4", ok=False).error
    assert "another file" in memreel("annotate", "other.mp4", "--out", "d", ok=False).error
    chunks = folder / "gold/chunk_annotations.json"
    chunks.write_bytes(b"\xef\xbb\xbf" + chunks.read_bytes().replace(b"\n", b"\r\n"))
    assert load_stories(folder)
    chunks.write_bytes(chunks.read_bytes().replace(b"Bo waves", b"Bo bows"))
    assert "--out NEW --draft d/gold" in memreel(*play, ok=False).error
    memreel("annotate", "other.mp4", "--out", "new", "--draft", "d/gold")
    assert load_stories("new")[0].prompts[1].text == "Bo bows."
    memreel(*ANNOTATE)
    assert b"Bo bows" in next(folder.glob("set_aside/*/chunk_annotations.json")).read_bytes()


def test_the_benchmarks_gold_is_rebuilt_and_held_to_its_hash(shared, tmp_path):
    gold = Path(shutil.copytree(shared / BUNNY / "gold", tmp_path / "gold"))
    theirs = {path.name: json.loads(path.read_bytes()) for path in gold.iterdir()}
    ours = gold_documents(read_draft(gold), "bunny", Annotation(film_sha256=""), "")
    assert ours["chunk_index.json"]["layout_hash"] == "4c09583a5723badb"
    chunks = theirs["chunk_annotations.json"]["chunks"]
    assert ours["chunk_annotations.json"]["chunks"] == chunks
    registries = (own["entity_registry.json"]["entities"] for own in (ours, theirs))
    for mine, published in zip(
        *(sorted(r, key=lambda e: e["entity_id"]) for r in registries), strict=True
    ):
        assert all(
            mine[k] == published[k]
            for k in published.keys() - {"representations", "static_attributes"}
        )
    (story,) = load_stories(gold)
    assert [sorted(hard_cases(story, at)) or ["none"] for at in range(52)] == [
        c["scenario_tags"] for c in chunks
    ]

    theirs["chunk_index.json"]["chunks"][0]["seconds_span"][1] = 10
    (gold / "chunk_index.json").chmod(0o644)
    (gold / "chunk_index.json").write_text(json.dumps(theirs["chunk_index.json"]))
    with pytest.raises(MemreelError, match="no longer fits its hash"):
        load_stories(gold)


@pytest.mark.models
def test_pictures_need_no_server_and_their_plain_prompts_follow_corrections(
    memreel, folder, tmp_path, monkeypatch
):
    for name, colour in {"Ada_Lee/1.png": (220, 60, 0), "Props/blue cup.jpg": (0, 60, 220)}.items():
        (path := tmp_path / "cast" / name).parent.mkdir(parents=True)
        Image.new("RGB", (64, 36), colour).save(path)
    fast = ["locator=contrast", "locator.most=0", "pictures.frames=1", "pictures.threshold=0.98"]
    monkeypatch.setattr("memreel.annotate.stages._DEFAULT_SAMPLE_SIZE", 1)
    said = memreel(*ANNOTATE, "--pictures", "cast", *fast).err
    assert f"Review {len(casts(folder))} segments" in said
    assert casts(folder)[:2] == ["Ada Lee", "blue cup"]
    accept_all(folder, {6: {"present": ["char_001", "prop_001"]}})
    memreel(*ANNOTATE, "--sign", "person")
    (story,) = load_stories(folder)
    assert story.prompts[2].text == "Ada Lee, blue cup." and story.gold.annotation.has_plain_prompts
