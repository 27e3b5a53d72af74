"""Mistakes in a story that would otherwise compile, play and score without a word."""

import json

import pytest
import yaml

from memreel.common.errors import MemreelError
from stories import load_stories
from tests.support.data import skeleton, write_json


@pytest.fixture
def layout(memreel, tmp_path):
    memreel(
        "story", "compile", write_json(tmp_path / "b/gt_source/tale.json", skeleton()), "--out", "b"
    )
    return tmp_path / "b"


def test_gold_keys_are_read_in_any_case_and_misspelt_ones_are_named(memreel, layout):
    gold = layout / "gt/tale.json"
    text, (before,) = gold.read_text(), load_stories(layout)
    gold.write_text(text.replace('"forbidden"', '"Forbidden"').replace('"gap"', '"GAP"'))
    assert load_stories(layout)[0].gold_hash == before.gold_hash
    gold.write_text(text.replace('"forbidden"', '"forbiden"'))
    assert "Did you mean 'forbidden'?" in memreel("story", "check", layout, ok=False).out


@pytest.mark.parametrize("place", ["gt_source/tale.json", "tale.json"])
@pytest.mark.parametrize(
    "edited",
    [
        json.dumps(skeleton()).replace("green boat", "white boat"),
        json.dumps(skeleton()).replace("comes home", "comes back"),
        json.dumps(skeleton(write_looks=False)),
        json.dumps(skeleton(avoidance_probe_window=3)),
    ],
    ids=["look", "action", "write_looks", "window"],
)
def test_a_skeleton_that_has_left_its_gold_behind_is_refused(memreel, layout, edited, place):
    source = (layout / "gt_source/tale.json").rename(layout / place)
    memreel("story", "check", layout)
    source.write_text(edited)
    assert "does not compile to" in memreel("story", "check", layout, ok=False).out
    assert "does not compile to" in memreel("rollout", "stories=b", "--dry-run", ok=False).error
    memreel("story", "compile", source, "--out", layout)
    assert load_stories(layout) == load_stories(source)


def test_a_broken_skeleton_beside_its_gold_is_refused(layout):
    write_json(layout / "gt_source/tale.json", skeleton(entities={}))
    with pytest.raises(MemreelError, match="unknown entity"):
        load_stories(layout)


def test_states_that_a_writer_sorted_are_noticed(tmp_path):
    (path := tmp_path / "sorted.yaml").write_text(yaml.safe_dump(skeleton(state_machines={})))
    with pytest.raises(MemreelError, match="initial_state"):
        load_stories(path)


def test_two_skeletons_with_one_id_are_not_compiled(memreel, tmp_path):
    for name in "ab":
        write_json(tmp_path / f"source/{name}.json", skeleton())
    assert "share the id" in memreel("story", "compile", "source", "--out", "b", ok=False).error
    assert not (tmp_path / "b").exists()


@pytest.mark.parametrize(
    ("line", "is_cut"),
    [
        ("She takes boat #2 home", True),
        ("Room # 7", True),
        ("'Boat #2'", False),
        ("Hi # why", False),
    ],
)
def test_text_that_yaml_takes_for_a_comment_is_named(memreel, tmp_path, line, is_cut):
    (tmp_path / "s.yaml").write_text(f"#heading\n- {line}\n")
    assert (
        "line 2: YAML drops" in memreel("story", "check", "s.yaml", ok=not is_cut).out
    ) == is_cut
