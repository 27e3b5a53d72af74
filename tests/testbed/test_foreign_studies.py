"""A study is data: nothing in it runs, and nothing outside it is touched."""

import json

import pytest

from tests.support.data import write_json

RUN = "recency_b3/last_ferry/seed_2026"


@pytest.fixture
def outside(tmp_path):
    (folder := tmp_path / "outside").mkdir()
    (folder / "viewer.js").write_text("mine")
    yield folder
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"viewer.js": "mine"}


def test_a_manifest_can_only_name_a_built_in_judge(memreel, study, tmp_path):
    (study / "judge.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass J: pass")
    (study / "theirs.yaml").write_text(f"_target_: {study}/judge.py:J")
    for name in (f"{study}/theirs", f"{study}/judge.py:J"):
        for path in study.glob("*/*/*/manifest.json"):
            manifest = json.loads(path.read_text())
            write_json(path, manifest | {"config": manifest["config"] | {"judge": name}})
        for command in ("score", "attribute"):
            assert "not built in" in memreel(command, study, ok=False).error
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("link", "target", "command"),
    [
        ("report", "", "report"),
        ("report/data", "", "report"),
        (f"{RUN}/stages", "", "attribute"),
        (f"{RUN}/verdicts/.{{label}}.lock", "viewer.js", "score"),
        ("_branches", "", "report"),
    ],
)
def test_a_link_out_of_the_study_is_refused(memreel, study, outside, link, target, command):
    path = study / link.format(label=next(study.glob(f"{RUN}/verdicts/*")).stem)
    path.parent.mkdir(exist_ok=True)
    path.symlink_to(outside / target)
    memreel(command, study, ok=False)


def test_a_record_cannot_name_a_file_outside(memreel, study, outside, tmp_path):
    log = study / RUN / "shots.jsonl"
    log.write_text(log.read_text().replace("shots/0000/clip.mp4", "../../../../outside/viewer.js"))
    assert "outside the run" in memreel("sheet", study, "--out", "labels", ok=False).error
    assert not list(tmp_path.glob("labels/clips/*"))


def test_a_users_own_links_work(memreel, study, tmp_path):
    (tmp_path / "best").symlink_to(study / "recency_b3")
    memreel("branch", "best/last_ferry", "--shots", "2", "--references", "none")
    assert (study / "_branches").is_dir() and not (tmp_path / "_branches").exists()
    (tmp_path / "joined").mkdir()
    for name in ("none", "recency_b3"):
        (tmp_path / "joined" / name).symlink_to(study / name)
    assert "recency_b3" in memreel("analyze", "joined").out
