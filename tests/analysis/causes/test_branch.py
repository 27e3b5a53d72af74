import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from testbed import Run, find_runs
from testbed.branches.branch import find_branches
from tests.support.data import prompts_file
from tests.support.runs import NOISE, outcome


def branches(parent):
    return {(b.manifest.branch.shot, b.manifest.branch.variant): b for b in find_branches(parent)}


def pointers(run, shot):
    return [(r.shot, r.seconds) for r in run.records[shot].references]


@pytest.fixture
def parent(memreel, tmp_path):
    memreel("rollout", "memory=recency", NOISE, f"stories={prompts_file(tmp_path, 8)}", "out=out")
    return Run(tmp_path / "out/recency_b3/plain/seed_2026")


def test_only_the_references_change_and_the_parent_is_left_alone(memreel, parent, tmp_path):
    before = outcome(parent.folder)
    changes = "none,leave_one_out,each_alone,swap,policy:random,swap:anchor_recent"
    memreel("branch", "out", "--shots", "5", "--references", changes, "--pick", "1@0.5:0:0:0.5:1")
    assert outcome(parent.folder) == before
    assert len(find_runs(tmp_path / "out")) == 1

    moved = (tmp_path / "out").rename(tmp_path / "moved")
    parent = Run(moved / "recency_b3/plain/seed_2026")
    grown, own = {v: b for (_, v), b in branches(parent).items()}, pointers(parent, 5)
    assert grown.pop("same").clip(5).sha256 == parent.clip(5).sha256
    assert pointers(grown["none"], 5) == []
    assert pointers(grown["without-1"], 5) == [own[0], own[2]]
    assert pointers(grown["only-2"], 5) == [own[2]]
    for variant in ("swap", "swap-anchor_recent"):
        assert len(pointers(grown[variant], 5)) == 3 and pointers(grown[variant], 5) != own
    assert not {shot for shot, _ in pointers(grown["swap"], 5)} & {shot for shot, _ in own}
    (pick,) = [run for variant, run in grown.items() if variant.startswith("pick")]
    assert pick.reference_images(5)[0].size == (32, 32)
    for run in grown.values():
        assert run.records[5].seed == parent.records[5].seed
        assert run.clip(5).sha256 != parent.clip(5).sha256
        assert run.clip(4).path == parent.clip(4).path
        assert len(list(run.folder.rglob("*.mp4"))) == 1


def test_a_policy_takes_settings_and_never_replaces_another_pick_silently(memreel, parent):
    words = ["branch", "out", "--shots", "5", "--references", "policy:anchor_recent", "budget=4"]
    memreel(*words)
    assert "name=NEW" in memreel(*words, "memory.anchors=1", ok=False).error
    memreel(*words, "memory.anchors=1", "name=one")
    grown = branches(parent)
    assert [shot for shot, _ in pointers(grown[5, "policy-anchor_recent"], 5)].count(0) == 2
    assert [shot for shot, _ in pointers(grown[5, "policy-anchor_recent_one"], 5)].count(0) == 1


def test_going_onward_resumes_and_an_unchanged_branch_stays_with_its_parent(memreel, parent):
    words = ["branch", "out", "--shots", "4", "--references", "none"]
    memreel(*words, "--onward", "1")
    first = branches(parent)[4, "none"].clip(4).path.stat().st_mtime_ns
    assert "warning" not in memreel(*words, "--onward", "9").err
    changed, same = branches(parent)[4, "none"], branches(parent)[4, "same"]
    assert changed.clip(4).path.stat().st_mtime_ns == first
    for shot in (5, 6, 7):
        assert same.clip(shot).sha256 == parent.clip(shot).sha256 != changed.clip(shot).sha256

    digest = changed.clip(4).sha256
    changed.clip(4).path.write_bytes(b"damaged")
    memreel(*words, "--onward", "9")
    assert branches(parent)[4, "none"].clip(4).sha256 == digest


def test_a_generator_that_does_not_repeat_gets_a_control_for_every_shot(
    memreel, parent, monkeypatch
):
    monkeypatch.setenv("NOISE_SALT", "other hardware")
    assert (
        "does not repeat" in memreel("branch", "out", "--shots", "2,3", "--references", "none").err
    )
    assert set(branches(parent)) == {(shot, v) for shot in (2, 3) for v in ("same", "none")}


def test_branches_of_a_replaced_parent_are_not_used(memreel, parent, tmp_path):
    memreel("branch", "out", "--shots", "3", "--references", "none")
    story = prompts_file(tmp_path, 8)
    story.write_text(story.read_text().replace("words", "things"))
    memreel("rollout", "memory=recency", NOISE, f"stories={story}", "out=out", "overwrite=true")
    assert not branches(Run(parent.folder))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Choose shots"),
        (["--shots", "99"], "has a shot 99"),
        (["--shots", "0"], "No chosen shot"),
        (["--shots", "3", "--pick", "3@0.5"], "present or the future"),
        (["--shots", "3", "--pick", "first"], "cannot read"),
        (["--shots", "3", "--references", "all"], "is unknown"),
        (["--shots", "3", "--references", "policy:nobody"], "is unknown"),
        (["--failure", "missed"], "no gold"),
    ],
)
def test_mistakes(memreel, parent, words, message):
    assert message in memreel("branch", "out", *words, ok=False).error


def test_the_reference_that_brought_an_entity_back_is_isolated(memreel, lamps, lamp_judge, visit):
    words = ["--failure", "returned", "--most", "1", "--references", "leave_one_out"]
    memreel("branch", lamps, lamp_judge, *words, "--onward", "2")
    effects = json.loads((lamps / "branches.json").read_text())["effects"]
    found = {
        (e["when"], e["variant"]): [e["diff"][m]["diff"] for m in ("recall", "avoid_ok")]
        for e in effects
    }
    assert found["at_shot", "without-0"] == [-1, 0]
    assert found["at_shot", "without-1"] == [0, 1]
    # Shot 11 looks at shot 9, so it inherits the mistake; shot 10 does not.
    assert found["onward", "without-1"] == [0, 0.5]

    memreel("report", lamps)
    page = visit(lamps)
    page.locator("#filter").select_option("branches")
    first = page.locator(".shot").first
    expect(first.locator(".branch")).to_have_count(3)
    without = first.locator(".family .branch", has_text="without reference 1")
    expect(without).to_contain_text("Red: stayed away")
    expect(without.locator(".dropped img")).to_have_count(1)
    telling, own = first.locator(".branch").first, first.locator(".take").first
    expect(telling).to_contain_text("without reference 1")
    assert telling.bounding_box()["y"] == own.bounding_box()["y"]
    other = first.locator(".branch", has_text="without reference 0")
    expect(other.locator(".references strong")).to_have_text(["1. ", "0. "])
    expect(other.locator(".guilty strong")).to_have_text("1. ")
    rows = f"{next(lamps.glob('_branches/*')).name}:without-1"
    shot = first.locator(".meta a").inner_text().split()[1]
    story = first.locator(".meta").inner_text().split(" · ")[1]
    words = ["--conditions", rows, "--story", story, "--shots", shot, "--out", "strip.svg"]
    memreel("filmstrip", lamps, *words)
    assert "without-1" in Path("strip.svg").read_text()
    assert (
        first.locator(".branch video").last.evaluate("v => v.play().then(() => v.videoWidth)") == 32
    )
    onward = page.locator(".shot").nth(2).locator(".branch", has_text="without reference 1")
    expect(onward.locator("h4")).to_contain_text(f"After the branch at shot {shot}")
    assert "memreel attribute" not in " ".join(page.locator(".branch").all_inner_texts())
    expect(onward.get_by_text("its own shot 9")).to_be_visible()
    # The click comes while the page is still scrolling.
    late_scroll = "a => { a.scrollIntoView(); a.click(); dispatchEvent(new Event('scroll')); }"
    onward.get_by_text("its own shot 9").evaluate(late_scroll)
    assert "without-1/shots/0009" in page.locator(".branch.target video").get_attribute("src")


def test_each_sitting_of_branches_gets_a_control_from_its_own_hardware(
    memreel, parent, monkeypatch
):
    memreel("branch", "out", "--shots", "3", "--references", "none")
    monkeypatch.setenv("NOISE_SALT", "other hardware")
    assert (
        "does not repeat"
        in memreel("branch", "out", "--shots", "3,4", "--references", "each_alone").err
    )
    grown = branches(parent)
    assert grown[3, "none"].manifest.branch.control == ""
    for shot in (3, 4):
        control = grown[shot, grown[shot, "only-0"].manifest.branch.control]
        assert control.clip(shot).sha256 != parent.clip(shot).sha256


def test_onward_shots_that_an_unfinished_parent_cannot_give_are_named(memreel, parent):
    log = parent.folder / "shots.jsonl"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:4]))
    said = memreel("branch", "out", "--shots", "3", "--references", "none", "--onward", "3").err
    assert "is unfinished, so its branches stop at shot 3" in said


def test_a_branch_records_its_real_device(memreel, parent, monkeypatch):
    monkeypatch.setattr("memreel.branch.render.use_device", lambda device: device)
    memreel(
        "branch", "out", "device=cuda:1", "--shots", "3", "--references", "none", "--onward", "1"
    )
    assert [r.device for r in branches(parent)[3, "none"].own_records] == ["cuda:1"] * 2
