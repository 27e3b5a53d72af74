import pytest

from testbed import Run
from tests.support.data import prompts_file, skeleton, write_json
from tests.support.runs import NOISE, SIGLIP
from tests.support.videos import number_of, steady

IMPORT = ["import", "source", "--stories", "plain.txt", "--name", "theirs", "--out", "a"]


@pytest.fixture(autouse=True)
def _story(tmp_path):
    prompts_file(tmp_path, 3)


def clips(folder, names):
    """Clip i has i + 2 frames."""
    for index, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        steady(folder / name, index + 2)


def imported(tmp_path):
    return Run(tmp_path / "a/theirs/plain/seed_2026")


@pytest.mark.parametrize(
    ("names", "progress"),
    [
        (["0.mp4", "1.mp4", "2.mkv"], None),
        (["shot1_720p.mp4", "shot2_720p.mp4", "shot3_720p.MP4"], None),
        (
            [f"segments/seg_00{i}/clip.mp4" for i in range(3)],
            {"segments": [{"segment_id": i} for i in range(3)]},
        ),
        (
            [f"review/segments/seg_00{i}.mp4" for i in (1, 2, 3)],
            {"chunks": [{"segment_id": f"seg_00{i}", "video": "/gone.mp4"} for i in (3, 1, 2)]},
        ),
    ],
)
def test_each_layout_lands_in_story_order(memreel, tmp_path, names, progress):
    clips(tmp_path / "source", names)
    if progress:
        write_json(tmp_path / "source/progress.json", progress)
    memreel(*IMPORT)
    assert [record.frame_count for record in imported(tmp_path).records] == [2, 3, 4]


def test_numbering_is_never_guessed_and_gaps_are_named(memreel, tmp_path):
    clips(tmp_path / "source", ["1.mp4", "2.mp4"])
    assert "--numbering" in memreel(*IMPORT, "--shots", 2, ok=False).error
    assert "no clip for seg_001" in memreel(*IMPORT, "--numbering", 0, ok=False).error
    memreel(*IMPORT, "--numbering", 1, "--shots", 2)
    clips(tmp_path / "source", ["0.mp4", "1.mp4", "2.mp4", "3.mp4"])
    assert "outside it" in memreel(*IMPORT, ok=False).error
    (tmp_path / "source/3.mp4").unlink()
    assert "--overwrite" in memreel(*IMPORT, ok=False).error


@pytest.mark.parametrize(
    ("cut", "starts"),
    [
        (["--frames-per-shot", 11], [0, 11, 22]),
        (["--boundaries", "5,20,33"], [0, 5, 20]),
        (["--boundaries", "0,5,20"], [0, 5, 20]),
        (["--boundaries", "0.5s,2s"], [0, 5, 20]),
    ],
)
def test_a_long_video_is_cut_on_the_frame(memreel, tmp_path, cut, starts):
    steady(tmp_path / "long.mp4", 33).rename(tmp_path / "source")
    memreel(*IMPORT, *cut)
    run = imported(tmp_path)
    assert [number_of(run.clip(shot).frames([0])[0]) for shot in range(3)] == starts
    assert sum(record.frame_count for record in run.records) == 33


@pytest.mark.parametrize(
    "cut", [["--frames-per-shot", 10], ["--boundaries", "1s,2s,3s"], ["--boundaries", "9,5"], []]
)
def test_a_total_that_does_not_fit_is_refused(memreel, tmp_path, cut):
    steady(tmp_path / "long.mp4", 33).rename(tmp_path / "source")
    assert memreel(*IMPORT, *cut, ok=False).error and not (tmp_path / "a").exists()


def test_an_imported_run_is_scored_and_set_apart(memreel, tiny, tmp_path):
    story = write_json(tmp_path / "t.json", skeleton())
    memreel("rollout", NOISE, f"stories={story}", "out=a")
    memreel(
        "import",
        steady(tmp_path / "long.mp4", 21),
        "--stories",
        story,
        "--name",
        "flow",
        "--out",
        "a",
        "--frames-per-shot",
        3,
    )
    memreel("score", "out=a", *SIGLIP, *tiny.encoders)
    memreel("analyze", "a")
    table = memreel("tables", "a/analysis.json", "--format", "latex").out
    assert "\\midrule\nflow (whole system)" in table
