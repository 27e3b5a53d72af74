import json
import math
import runpy
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from scipy.spatial.transform import Rotation

from analysis.revisit.loop import long_sequence
from analysis.revisit.loop.case import LoopCase
from analysis.revisit.loop.closure import pair_score
from analysis.revisit.loop.frame_pairs import (
    FAR,
    NEAR,
    find_revisit_pairs,
    passes_older_gate,
    returns_strictly,
)
from analysis.revisit.loop.likeness import fitted_half_life
from analysis.revisit.loop.scene import compare
from testbed import Clip
from tests.support.data import ROOT

ROOM = runpy.run_path(str(ROOT / "tests/support/rendered_rooms.py"))
MODEL_FREE = "gate,strict_gate,scene_f1,geometric_closure,colour_recovery,scene_memory_f1"


def track(yaws, positions=0):
    poses = np.tile(np.eye(4), (len(yaws), 1, 1))
    poses[:, :3, :3] = Rotation.from_euler("y", np.reshape(yaws, (-1, 1)), degrees=True).as_matrix()
    poses[:, :3, 3] = positions
    return poses


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    out = tmp_path_factory.mktemp("room")
    ROOM["render"](out, rooms=1)
    return out / "loop"


def values(folder):
    return json.loads((folder / "revisit.json").read_text())["clips"][0]["values"]


def test_the_room_ranks_remembering_above_changing_and_flags_no_return(
    memreel, room, tmp_path, visit
):
    found, said = {}, {}
    for model in ROOM["MODELS"]:
        words = [room / model, "--metrics", MODEL_FREE, "--out", f"out/{model}"]
        said[model] = memreel("revisit", "loop", *words, "--name", f"<i>{model}").err
        found[model] = SimpleNamespace(**values(tmp_path / "out" / model))
    good, changed, away = found.values()
    assert good.memory_scene_f1 > 0.95 > 0.85 > changed.memory_scene_f1
    assert good.memory_geometric_closure_all > 0.8 > 0.4 > changed.memory_geometric_closure_all
    assert changed.memory_geometric_closure > changed.memory_geometric_closure_all
    assert [model.memory_return_gate for model in found.values()] == [1, 1, 0]
    assert away.memory_scene_f1 == 0 == away.scene_memory_f1 < away.memory_scene_f1_ungated
    assert ["does not leave and return" in text for text in said.values()] == [False, False, True]

    summary = json.loads((tmp_path / "out/remembers/per_dimension_summary.json").read_text())
    official = round(good.memory_scene_f1, 4), round(good.memory_geometric_closure, 4)
    assert summary == {"memory_loop": {"long_sequence": round(sum(official) / 2, 4)}}

    memreel("report", "out")
    page = visit(tmp_path / "out")
    card = page.locator(".take", has_text="<i>changes")
    expect(card.locator("figcaption")).to_have_text(["First view, 0.0 s", "Revisit, 12.0 s"])
    card.scroll_into_view_if_needed()
    assert card.locator("img").last.evaluate("i => i.decode().then(() => i.naturalWidth)") == 320
    expect(page.locator(".violation")).to_contain_text("never_returns")


@pytest.mark.models
def test_dino_ranks_them_alike_on_real_frames(memreel, shared, tmp_path):
    film = Clip(shared / "footage/big_buck_bunny.mp4", 596, 0, (512, 288), "")
    ROOM["render"](tmp_path, film, rooms=1)
    found = []
    for model in ROOM["MODELS"]:
        words = ["--metrics", "revisit_consistency", "models.dino.model=facebook/dinov2-small"]
        memreel("revisit", "loop", f"loop/{model}", *words, "--out", model)
        found.append(values(tmp_path / model)["memory_revisit_consistency@dinov2_small"])
    assert found[0] > found[1] > found[2] == 0


def test_what_is_absent_is_missing_and_what_is_damaged_is_named(memreel, room, tmp_path):
    source = room / "remembers/Room1_001"
    for name in ("bare", "loose", "broken"):
        shutil.copyfile(f"{source}.mp4", tmp_path / f"{name}.mp4")
    shutil.copyfile(f"{source}_vipe_ann/poses_c2w.npy", tmp_path / "loose_poses.npy")
    np.save(tmp_path / "broken_poses.npy", np.full((49, 4, 4), np.nan))
    (tmp_path / "cut.mp4").write_bytes(b"not a video")
    memreel("revisit", "loop", ".", "--metrics", "gate,scene_f1", "--out", "out", ok=False)
    clips = {c["id"]: c for c in json.loads((tmp_path / "out/revisit.json").read_text())["clips"]}
    assert (
        set(clips["bare"]["values"].values()) == {None}
        and "ViPE" in clips["bare"]["missing"]["gate"]
    )
    assert list(clips["loose"]["values"].values()) == [1, None, None]
    assert "not finite" in clips["broken"]["failed"]["gate"] and "damaged" in clips["cut"]["error"]
    coverage = json.loads((tmp_path / "out/coverage.json").read_text())
    assert (coverage["numeric_count"]["memory_return_gate"], coverage["expected_count"]) == (1, 4)


def test_the_strict_gate_refuses_jitter_and_accepts_a_full_turn():
    seconds, jitter = np.arange(120) / 4, np.random.default_rng(0).normal(0, 1e-3, (120, 3))
    frozen, full_turn = track(np.zeros(120), jitter), track(np.linspace(0, 360, 120))
    assert find_revisit_pairs(frozen, seconds).passed and not returns_strictly(frozen, seconds, 3)
    # A millimetre of drift, which the published gate scales up to the whole journey.
    full_turn[:, 0, 3] = np.linspace(0, 1e-3, 120)
    assert not find_revisit_pairs(full_turn, seconds).passed and returns_strictly(
        full_turn, seconds, 3
    )
    assert not passes_older_gate(frozen) and passes_older_gate(track(np.linspace(0, 360, 120)))


@given(st.lists(st.integers(-40, 40), min_size=2, max_size=70))
def test_pairs_match_a_plain_reading_of_the_definition(turns):
    yaws = np.cumsum(turns) + np.arange(len(turns)) ** 1.5 / 997

    def distance(i, j):
        return abs((yaws[i] - yaws[j] + 180) % 360 - 180) / 180

    expected = []
    for j in range(2, len(yaws)):
        i = min(range(j - 1), key=lambda i, j=j: distance(i, j))
        if distance(i, j) <= NEAR and max(distance(i, k) for k in range(i + 1, j)) >= FAR:
            expected.append((i, j))
    pairing = find_revisit_pairs(track(yaws), np.arange(len(yaws)) / 2)
    assert [(pair.first, pair.second) for pair in pairing.genuine] == expected
    assert len(pairing.scored) <= 24
    if expected:
        assert pairing.scored[-1].gap == max(j - i for i, j in expected) / 2


@pytest.mark.parametrize("shift", [0, 0.3])
def test_closure_is_one_where_matches_fit_the_poses_and_falls_with_their_error(shift):
    points = np.random.default_rng(0).uniform((-1, -1, 3), (1, 1, 6), (40, 3))
    camera, (motion,) = ROOM["CAMERA"], track([5], (shift, 0, 0))
    a, b = (p @ camera.T for p in (points, points @ motion[:3, :3].T + motion[:3, 3]))
    a, b = a[:, :2] / a[:, 2:], b[:, :2] / b[:, 2:]
    assert pair_score(a, b, motion, camera, camera) == pytest.approx(1, abs=1e-4)
    expected = (math.exp(-8 / 4) + math.exp(-4 / 8)) / 2 if shift else math.exp(-1)
    off = pair_score(a, b + np.array([0, 8]), motion, camera, camera)
    assert off == pytest.approx(expected, abs=0.01)
    assert pair_score(a[:11], b[:11], motion, camera, camera) is None


def test_icp_forgives_drift_but_not_a_different_place():
    cloud = np.random.default_rng(0).uniform(0, (4, 2, 1), (300, 3))
    assert compare(cloud, cloud + np.array([0.12, 0, 0]))["f1"] == 1
    assert compare(cloud, cloud + np.array([0, 0, 1.5]))["f1"] == 0
    half = compare(cloud, cloud[cloud[:, 0] < 2])
    assert half["hallucination"] == 0 and half["retention"] == pytest.approx(0.5, abs=0.1)


def test_half_life_recovers_a_decay_and_refuses_noise():
    gaps = np.arange(2.0, 50, 4)
    assert fitted_half_life(gaps, 0.4 * np.exp(-gaps / 15) + 0.5) == pytest.approx(10.4, abs=0.3)
    for values in (0.5 + gaps / 200, 0.5 + 0.1 * (gaps % 8 > 3), np.full(12, 0.9)):
        assert fitted_half_life(gaps, values) is None


def test_long_sequence_scores_average_over_chunks(room):
    assert long_sequence.chunk_ranges(10, 2) == [range(4), range(4, 8), range(6, 10)]
    assert long_sequence.chunk_ranges(3, 2) == [range(3)]
    case = LoopCase("", room / "remembers/Room1_001.mp4")
    counter = SimpleNamespace(mean_score=len)
    assert list(long_sequence.imaging_quality(case, counter).values()) == [8]
    for speed, expected in ((4.3, 1), (4.1, 0)):
        raft = SimpleNamespace(flow=lambda a, b, s=speed: np.broadcast_to([s, 0], (180, 320, 2)))
        assert list(long_sequence.dynamic_degree(case, raft).values()) == [expected]
