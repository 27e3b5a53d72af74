"""What worked with a release still works. Each folder here was recorded from one: never edit it."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from testbed import find_runs
from tests.releases import cases
from tests.support.chat_server import everyone_present, serving
from tests.support.data import ROOT, write_json
from tests.support.runs import analysis

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def pinned(request, tmp_path, monkeypatch):
    """Copies a release's files to where commands run, and reads its pins by name."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    # As in a new process, which has not seen another copy of the plug-in.
    monkeypatch.setattr(sys, "path", [*sys.path])
    return lambda name: json.loads((tmp_path / f"{name}.json").read_text())


def assert_accepts_the_same_calls(name, before, now):
    def positional(parameters):
        return [name for name, kind, _ in parameters if kind.startswith("POSITIONAL")]

    assert positional(now)[: len(positional(before))] == positional(before), name
    defaults, released = ({n: default for n, _, default in each} for each in (now, before))
    for parameter, default in released.items():
        assert parameter in defaults and default in (None, defaults[parameter]), (name, parameter)
    assert all(defaults[new] is not None for new in defaults.keys() - released.keys()), name


def test_public_names_and_targets_take_the_same_arguments(pinned):
    surface = pinned("surface")
    for name, before in surface["parameters"].items():
        assert_accepts_the_same_calls(name, before, cases.parameters_of(cases.named(name)))
    for name, members in surface["members"].items():
        now = cases.members_of(cases.named(name))
        assert members.keys() <= now.keys(), name
        for member, before in members.items():
            assert_accepts_the_same_calls(f"{name}.{member}", before or [], now[member] or [])


def test_commands_keep_their_flags(pinned):
    for command, flags in pinned("surface")["flags"].items():
        assert set(flags) <= set(cases.flags_of(command)), command


def test_settings_and_options_keep_their_values(pinned, monkeypatch):
    monkeypatch.delenv("MEMREEL_CACHE")
    surface = pinned("surface")
    assert surface["settings"].items() <= cases.settings_of().items()
    for option, changes in surface["options"].items():
        assert changes.items() <= cases.settings_of(option).items(), option
    assert all((ROOT / "conf" / preset).is_file() for preset in surface["presets"])


@pytest.mark.parametrize("name", cases.IDENTITIES)
def test_a_stored_identity_is_still_the_same_run(memreel, pinned, tmp_path, name):
    manifest = pinned("manifests")[name]
    write_json(tmp_path / "a" / manifest["condition"] / "tale/seed_2026/manifest.json", manifest)
    command = ["rollout", "stories=tale.yaml", "shots=1", "out=a", *cases.IDENTITIES[name]]
    assert "1 shot made" in memreel(*command).err
    (run,) = find_runs(tmp_path / "a")
    assert run.manifest.identity == manifest["identity"]


@pytest.mark.parametrize("name", cases.JUDGES)
def test_a_judge_keeps_its_label(memreel, pinned, tmp_path, name):
    with serving(everyone_present) as server:
        words = [word.format(url=server.url) for word in cases.JUDGES[name]]
        memreel("score", "out=studies/simulator", *words)
    assert [path.stem for path in tmp_path.rglob("verdicts/*.jsonl")] == [pinned("labels")[name]]


@pytest.mark.parametrize("name", cases.STUDIES)
def test_a_half_finished_study_resumes_and_pairs_with_a_new_condition(
    memreel, pinned, tmp_path, name
):
    (memory, words), study = cases.STUDIES[name], tmp_path / "studies" / name
    command = ["rollout", "stories=tale.yaml", f"out={study}", *words]
    clips = {path: path.read_bytes() for path in study.rglob("clip.mp4")}
    assert "2 shots made, 2 kept" in memreel(*command, f"memory={memory}").err
    assert len(clips) == 2 and all(path.read_bytes() == data for path, data in clips.items())

    (run,) = find_runs(study)
    for record, released in zip(run.records, pinned("finished")[name], strict=True):
        pointers = [
            [r.shot, r.seconds, r.box and list(r.box), r.caption] for r in record.references
        ]
        assert pointers == released["references"]
        thumbnail = run.clip(record.shot).frames([9])[0].resize((6, 4))
        # Another processor may round differently.
        expected = np.frombuffer(bytes.fromhex(released["thumbnail"]), np.uint8)
        assert np.abs(np.ravel(thumbnail).astype(int) - expected).max() <= 2

    memreel(*command, "memory=none")
    with serving(everyone_present) as server:
        memreel("score", f"out={study}", "judge=vlm", f"judge.url={server.url}")
    memreel("analyze", study)
    assert list(analysis(study)["diff"]) == [run.manifest.condition]
    assert analysis(study)["left_out"] == []
