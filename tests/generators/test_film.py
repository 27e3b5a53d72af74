import pytest

from testbed import Run
from tests.support.runs import analysis, outcome
from tests.support.videos import number_of, steady

TIMES = "Start;End;Prompt;Present\n0;2;Ada waves;Ada\n3;0:05,5;Bo waves;Bo\n5,5;8;Both;ada|Bo\n"


@pytest.fixture
def film(tmp_path):
    (tmp_path / "films").mkdir()
    steady(tmp_path / "films" / "home.mp4", 80)
    (tmp_path / "home.csv").write_text(TIMES)
    return [
        "rollout",
        "-m",
        "stories=home.csv",
        "generator=film",
        "generator.source=films",
        "out=a",
    ]


def test_an_own_film_is_cut_once_and_scored(memreel, film, tmp_path):
    memreel(*film, "memory=none,recency", "budget=1,4")
    assert len(list((tmp_path / "a").rglob("*.mp4"))) == 3
    (tmp_path / "a").rename(tmp_path / "moved")
    run = Run(tmp_path / "moved/recency_b4/home/seed_2026")
    assert [number_of(image) for image in run.reference_images(2)] == [45, 35, 15, 5]
    assert [record.duration for record in run.records] == [2, 2.5, 2.5]
    assert "films" not in str(run.clip(0))

    memreel("score", "out=moved", "measures=[]")
    assert "an upper bound" in memreel("analyze", "moved").out
    found = analysis(tmp_path / "moved")
    assert [rates["ref_recall"] for rates in found["point"].values()] == [0, 0.5, 1]
    assert (
        found["point"]["none"]["ref_precision"] is None and found["point"]["none"]["ref_empty"] == 1
    )
    assert found["diff"]["recency_b4"]["ref_recall"] == {"diff": 1, "lo": None, "hi": None}


def test_a_damaged_segment_is_cut_again(memreel, film, tmp_path):
    memreel(*film, "memory=recency")
    before = outcome(tmp_path / "a")
    next((tmp_path / "a/_segments").rglob("*.mp4")).write_bytes(b"junk")
    memreel(*film, "memory=recency")
    assert outcome(tmp_path / "a") == before


def test_a_short_a_damaged_and_another_film_are_refused(memreel, film, tmp_path):
    path = tmp_path / "films/home.mp4"
    steady(path, 40)
    assert "ends before 8 s" in memreel(*film, ok=False).error
    path.write_bytes(b"junk")
    assert "home.mp4 is damaged" in memreel(*film, ok=False).error
    steady(path, 80)
    memreel(*film)
    steady(path, 90)
    assert "generator.film was" in memreel(*film, ok=False).error


def test_a_pixel_judge_looks_at_the_references_and_views_are_measured(
    memreel, film, tiny, tmp_path
):
    memreel(*film, "memory=recency", "budget=4")
    assert (
        "4 judged, 2 reused"
        in memreel("score", "out=a", "judge=siglip", "judge.threshold=-1", *tiny.encoders).err
    )
    memreel("analyze", "a")
    rates = analysis(tmp_path / "a")["point"]["recency_b4"]
    assert rates["ref_precision"] == 1 and "recall" not in rates
    assert rates["ref_efficiency"] == pytest.approx(1 - rates["ref_repetition"], abs=1e-5)


def test_the_opening_of_big_buck_bunny(memreel, shared, tmp_path):
    gold = shared / "vmem-bench/trackA/BlenderOpenMovies/big_buck_bunny"
    source = f"generator.source={shared / 'footage'}"
    memreel("rollout", f"stories={gold}", "generator=film", source, "memory=recency", "shots=3")
    run = Run(tmp_path / "runs/default/recency_b3/big_buck_bunny/seed_2026")
    assert [(r.duration, r.frame_count) for r in run.records] == [(11, 264), (5, 120), (7, 168)]
    assert "is a real film" in memreel("rollout", f"stories={gold}", ok=False).error
