"""What worked with a release still works. Each folder here was recorded from one: never edit it."""

import json
import re
import subprocess
import sys

import pytest

from testbed import find_runs
from testbed.identity import RETIRED
from testbed.store.records import Manifest
from tests.releases import cases
from tests.support.chat_server import everyone_present, serving
from tests.support.data import ROOT, write_json
from tests.support.runs import analysis

pytestmark = pytest.mark.models


@pytest.fixture(params=cases.RELEASES)
def pinned(request, tmp_path, monkeypatch):
    return cases.unpack(request.param, tmp_path, monkeypatch)


def assert_accepts_the_same_calls(name, before, now):
    def positional(parameters):
        return [name for name, kind, _ in parameters if kind.startswith("POSITIONAL")]

    assert positional(now)[: len(positional(before))] == positional(before), name
    defaults, released = ({n: default for n, _, default in each} for each in (now, before))
    for parameter, default in released.items():
        assert parameter in defaults and default in (None, defaults[parameter]), (name, parameter)
    assert all(defaults[new] is not None for new in defaults.keys() - released.keys()), name


def test_documented_names_and_targets_take_the_same_arguments(pinned):
    surface = pinned("surface")
    ids = {value for key, value in cases.settings_of().items() if key.endswith("_target_")}
    ids |= {v for o in surface["options"].values() for k, v in o.items() if k.endswith("_target_")}
    for name, before in surface["parameters"].items():
        if name in ids - cases.REMOVED_PARTS or re.fullmatch(cases.DOCUMENTED, name):
            assert_accepts_the_same_calls(name, before, cases.parameters_of(cases.named(name)))
    for name in filter(re.compile(cases.DOCUMENTED).fullmatch, surface["members"]):
        members, now = surface["members"][name], cases.members_of(cases.named(name))
        assert members.keys() <= now.keys(), name
        for member, before in members.items():
            assert_accepts_the_same_calls(f"{name}.{member}", before or [], now[member] or [])


def test_commands_keep_their_flags(pinned):
    for command, flags in pinned("surface")["flags"].items():
        assert set(flags) - cases.REMOVED_FLAGS <= set(cases.flags_of(command)), command


def test_settings_and_options_keep_their_values(pinned, monkeypatch):
    monkeypatch.delenv("MEMREEL_CACHE")
    surface = pinned("surface")
    for option, settings in {"": surface["settings"], **surface["options"]}.items():
        if option in cases.REMOVED_OPTIONS:
            continue
        kept = (key for key in settings if (option, key) not in cases.UPGRADED)
        if "reader=" not in option:
            kept = (key for key in kept if not re.fullmatch(cases.DEFAULT_READER, key))
        kept = {k: settings[k] for k in kept if not re.fullmatch(cases.UPGRADED_EVERYWHERE, k)}
        assert kept.items() <= cases.settings_of(*option.split()).items(), option
    missing = {preset for preset in surface["presets"] if not (ROOT / "conf" / preset).is_file()}
    assert missing <= {f"{option.replace('=', '/')}.yaml" for option in cases.REMOVED_OPTIONS}


@pytest.mark.parametrize(("pinned", "name"), cases.recorded("manifests"), indirect=["pinned"])
def test_a_stored_identity_is_still_the_same_run(memreel, pinned, tmp_path, name):
    manifest = pinned("manifests")[name]
    write_json(tmp_path / "a" / manifest["condition"] / "tale/seed_2026/manifest.json", manifest)
    command = ["rollout", "stories=tale.yaml", "shots=1", "out=a", *cases.IDENTITIES[name]]
    if name == "paper":
        command.append("video.shift=5")
    assert "1 shot made" in memreel(*command).err
    (run,) = find_runs(tmp_path / "a")
    stored = Manifest.model_validate(manifest).identity
    if name == "ledger":
        assert stored.pop("memory.reader") == RETIRED
        assert run.manifest.identity["memory.reader._target_"].endswith("EntailmentReader")
    assert stored.items() <= run.manifest.identity.items()


@pytest.mark.parametrize(("pinned", "name"), cases.recorded("labels"), indirect=["pinned"])
def test_a_judge_keeps_its_label(memreel, pinned, tmp_path, name):
    with serving(everyone_present) as server:
        words = [word.format(url=server.url) for word in cases.JUDGES[name]]
        memreel("score", "out=studies/simulator", "questions=paper", *words)
    written = tmp_path.glob("studies/simulator/**/verdicts/*.jsonl")
    assert [path.stem for path in written] == [pinned("labels")[name]]


@pytest.mark.parametrize(
    ("pinned", "name"), cases.recorded("finished", cases.STUDIES), indirect=["pinned"]
)
def test_a_half_finished_study_resumes_and_pairs_with_a_new_condition(
    memreel, pinned, tmp_path, name
):
    study, run, command = cases.finish(memreel, pinned, tmp_path, name)
    memreel(*command, "memory=none")
    if name == "replay":
        return
    with serving(everyone_present) as server:
        memreel("score", f"out={study}", "judge=vlm", f"judge.url={server.url}")
    memreel("analyze", study, "--judge", "vlm")
    assert list(analysis(study)["diff"]) == [run.manifest.condition]
    assert analysis(study)["left_out"] == []


since_86d06c9 = pytest.mark.parametrize("pinned", cases.RELEASES[1:], indirect=True)


@since_86d06c9
@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="recorded under Python 3.11")
def test_a_notebooks_study_goes_on(pinned, tmp_path):
    subprocess.run([sys.executable, "plugin/notebook.py", "4"], cwd=tmp_path, check=True)
    (run,) = find_runs(tmp_path / "studies/notebook")
    assert [record.worker.startswith("host:") for record in run.records] == [1, 1, 0, 0]
    assert not run.manifest.changes


@since_86d06c9
def test_a_systems_study_goes_on(memreel, pinned, tmp_path):
    command = [sys.executable if word == "python" else word for word in cases.SYSTEM]
    assert "one/seed_2026 is finished" in memreel(*command, "tales/one.yaml").err
    memreel(*command, "tales")
    assert len(find_runs("studies/system")) == 4


@since_86d06c9
@pytest.mark.parametrize("name", ["scored", "shared"])
def test_a_scored_study_keeps_its_numbers(memreel, pinned, tmp_path, name):
    study = tmp_path / "studies" / name
    frozen = analysis(study)
    rows = [line for line in (tmp_path / "tables.md").read_text().splitlines() if "|" in line]
    assert rows and set(rows) <= set(memreel("tables", study / "analysis.json").out.splitlines())
    memreel("report", study)
    memreel("analyze", study, "--protocol", "paper", "--save")
    assert [analysis(study)[key] for key in ("point", "diff")] == [frozen["point"], frozen["diff"]]


@since_86d06c9
def test_a_finished_study_needs_no_more_work(memreel, pinned, tmp_path):
    assert memreel("rollout", *cases.SCORED).err.count("0 shots made, 4 kept") == 8
    measured = {path: path.read_bytes() for path in tmp_path.rglob("measures/*.jsonl")}
    words = [cases.BRIGHT, "measures=[quality]", *cases.ENCODERS]
    assert ": 0 judged" in memreel("score", "studies/scored", *words).err
    assert measured == {path: path.read_bytes() for path in tmp_path.rglob("measures/*.jsonl")}
