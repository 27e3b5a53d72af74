"""What worked with a release still works. Each folder here was recorded from one: never edit it."""

import json
import re
import subprocess
import sys

import pytest

from generators import WanImageToVideo
from stories import load_stories
from testbed import find_runs
from testbed.disk.files import FORMAT
from testbed.migration import UNKNOWN, migrate_manifest
from tests.releases import cases
from tests.support.chat_server import everyone_present, serving
from tests.support.data import ROOT, write_json
from tests.support.films import accept_all, seeing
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
            before = [p for p in before if p[0] not in cases.REMOVED_PARAMETERS.get(name, ())]
            numbered = cases.FORMAT_PARAMETERS.get(name)
            before = [[n, kind, str(FORMAT) if n == numbered else d] for n, kind, d in before]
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
        if re.search("flux|wan|gpu24|paper", option):
            kept = (key for key in kept if not re.fullmatch(cases.TUNED, key))
        if option in ("stack=gpu24", "stack=paper"):
            kept = (key for key in kept if not re.fullmatch(cases.GPU_JUDGE, key))
        if "reader=entailment" not in surface["options"]:  # Before 92fdbb7.
            kept = (key for key in kept if not re.fullmatch(cases.UPGRADED_EVERYWHERE, key))
        if "reader=" not in option:
            kept = (key for key in kept if not re.fullmatch(cases.DEFAULT_READER, key))
        kept = {key: settings[key] for key in kept}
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
    stored = migrate_manifest(manifest, run.folder)["identity"]
    if name == "ledger":
        assert stored.pop("memory.reader") == UNKNOWN
        assert run.manifest.identity["memory.reader._target_"].endswith("LocalLlmReader")
    for key, value in stored.items():
        assert value in [run.manifest.identity[key], *run.manifest.aliases.get(key, ())], key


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


def made_by(*releases):
    return pytest.mark.parametrize("pinned", releases, indirect=True)


@made_by("86d06c9", "92fdbb7")
@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="recorded under Python 3.11")
def test_a_notebooks_study_goes_on(pinned, tmp_path):
    subprocess.run([sys.executable, "plugin/notebook.py", "4"], cwd=tmp_path, check=True)
    (run,) = find_runs(tmp_path / "studies/notebook")
    assert [record.worker.startswith("host:") for record in run.records] == [1, 1, 0, 0]
    assert not run.manifest.changes


@made_by("86d06c9")
def test_a_systems_study_goes_on(memreel, pinned, tmp_path):
    command = [sys.executable if word == "python" else word for word in cases.SYSTEM]
    assert "one/seed_2026 is finished" in memreel(*command, "tales/one.yaml").err
    memreel(*command, "tales")
    assert len(find_runs("studies/system")) == 4


def assert_prints_the_same_tables(memreel, study, printed):
    rows = [line for line in printed.read_text().splitlines() if "|" in line]
    # The changelog's upgrade step gives the table that was the default.
    now = memreel("tables", study / "analysis.json", "--table", "main").out
    assert rows and set(rows) <= set(now.splitlines())


@made_by("86d06c9")
@pytest.mark.parametrize("name", ["scored", "shared"])
def test_a_scored_study_keeps_its_numbers(memreel, pinned, tmp_path, name):
    study = tmp_path / "studies" / name
    frozen = analysis(study)
    assert_prints_the_same_tables(memreel, study, tmp_path / "tables.md")
    memreel("report", study)
    memreel("analyze", study, "--protocol", "paper", "--save")
    assert [analysis(study)[key] for key in ("point", "diff")] == [frozen["point"], frozen["diff"]]


@made_by("86d06c9")
def test_a_finished_study_needs_no_more_work(memreel, pinned, tmp_path):
    assert memreel("rollout", *cases.SCORED).err.count("0 shots made, 4 kept") == 8
    measured = {path: path.read_bytes() for path in tmp_path.rglob("measures/*.jsonl")}
    words = [cases.BRIGHT, "measures=[quality]", *cases.ENCODERS]
    assert ": 0 judged" in memreel("score", "studies/scored", *words).err
    assert measured == {path: path.read_bytes() for path in tmp_path.rglob("measures/*.jsonl")}


#: Wan's VAE under each stack: whether it decoded in tiles, and in which dtype.
DECODING = {"gpu24": (True, "torch.float32"), "paper": (False, "torch.float32")}


@made_by("92fdbb7")
@pytest.mark.parametrize("name", [n for n in cases.STUDIES_OF_92FDBB7 if n not in DECODING])
def test_a_half_finished_study_of_a_newer_part_resumes(memreel, pinned, tmp_path, name):
    with cases.cutout_served() as engine:
        _, run, _ = cases.finish(memreel, pinned, tmp_path, name, engine.url)
    # The server had already delivered the third shot when the study was stopped.
    asked = [fields.get("prompt") for _, fields in engine.requests]
    assert name != "server" or run.records[2].prompt not in asked


@made_by("92fdbb7")
@pytest.mark.parametrize("stack", DECODING)
def test_a_gpu_stacks_study_goes_on_with_the_defaults_that_it_began_with(
    memreel, pinned, tmp_path, monkeypatch, stack
):
    from diffusers import AutoencoderKLWan

    # Thumbnails of the miniatures' clips would hardly show these settings.
    decode, decoded = AutoencoderKLWan.decode, set()

    def noting(vae, *arguments, **options):
        decoded.add((vae.use_tiling, str(next(vae.decoder.parameters()).dtype)))
        return decode(vae, *arguments, **options)

    monkeypatch.setattr(AutoencoderKLWan, "decode", noting)
    monkeypatch.setattr("torch.compile", lambda *_, **__: pytest.fail("It compiled a network."))
    _, run, _ = cases.finish(memreel, pinned, tmp_path, stack)
    assert decoded == {DECODING[stack]} and not run.manifest.changes


@made_by("92fdbb7")
def test_what_is_added_to_an_earlier_study_renders_as_that_study_does(memreel, pinned, tmp_path):
    study, run, command = cases.finish(memreel, pinned, tmp_path, "gpu24")
    assert "was begun with" in memreel(*command, "memory=none", "shots=1").err
    memreel("rollout", f"like={study}", "memory=bm25", "shots=1", "out=elsewhere")
    for added in (*find_runs(study / "none"), *find_runs("elsewhere")):
        assert not added.manifest.full_identity.differences(run.manifest.full_identity, "generator")
        assert added.records[0].sha256 == run.records[0].sha256
    with serving(everyone_present) as server:
        branching = ["--shots", "1", "--references", "none", "judge=vlm", f"judge.url={server.url}"]
        assert "does not repeat" not in memreel("branch", run.folder, *branching).err

    memreel(*command, "memory=none", "shots=1", "out=new")
    (new,) = find_runs("new")
    changed = new.manifest.full_identity.differences(run.manifest.full_identity, "generator")
    assert {d.key.rpartition(".")[2] for d in changed} == {
        *WanImageToVideo.kept_settings,
        "caption_template",
    }
    refusal = memreel(*command, "memory=recency", "video.decode_dtype=bfloat16", ok=False)
    assert "video.decode_dtype=null" in refusal.error


@made_by("92fdbb7")
def test_an_annotation_goes_on_from_its_last_reply_to_the_same_gold(memreel, pinned, tmp_path):
    def gold_in(name):
        return {p.name: json.loads(p.read_text()) for p in tmp_path.glob(f"gold/{name}/gold/*")}

    annotate, signed = ["annotate", "home.mp4", "--sample", "2", "--out"], gold_in("signed")
    with serving(seeing) as server:
        memreel(*annotate, "gold/stopped", f"drafter.url={server.url}")
    assert len(server.requests) == 2
    accept_all(tmp_path / "gold/stopped")
    memreel(*annotate, "gold/stopped", "--sign", "model")
    memreel(*annotate, "gold/signed")
    assert gold_in("signed") == signed
    (resumed,), (unbroken,) = (load_stories(tmp_path / "gold" / n) for n in ("stopped", "signed"))
    assert (resumed.prompts, resumed.gold) == (unbroken.prompts, unbroken.gold)


def assert_keeps_its_numbers(memreel, study, *options):
    frozen = analysis(study)
    assert_prints_the_same_tables(memreel, study, study.parents[1] / f"{study.name}.md")
    memreel("report", study)
    (study / "analysis.json").unlink()
    memreel("analyze", study, *options)
    for key in ("point", "interval", "diff"):
        assert analysis(study).get(key) == frozen.get(key), key
    return frozen


@made_by("92fdbb7")
def test_a_labelled_study_keeps_its_verdicts_and_its_numbers(memreel, pinned, tmp_path):
    study = tmp_path / "studies/labelled"
    verdicts = {path: path.read_bytes() for path in study.rglob("verdicts/*.jsonl")}
    assert memreel("rollout", *cases.LABELLED).err.count("0 shots made, 4 kept") == 4
    with serving(everyone_present) as server:
        for judge in ([cases.BRIGHT], cases.at(server.url, cases.JUDGES["vlm"]), cases.LABELS):
            memreel("score", study, *judge)
    assert verdicts == {path: path.read_bytes() for path in study.rglob("verdicts/*.jsonl")}
    frozen = assert_keeps_its_numbers(memreel, study, *cases.CORRECTED)["corrected"]
    fresh = analysis(study)["corrected"]
    # That release's corrected rates were too certain for so few labels, so their intervals widen.
    for name, rates in frozen.pop("interval").items():
        for metric, old in rates.items():
            new = fresh["interval"][name][metric]
            assert new == old or new["lo"] <= old["lo"] <= old["hi"] <= new["hi"]
    assert {key: fresh[key] for key in frozen} == frozen


@made_by("92fdbb7")
def test_a_cameras_study_keeps_its_revisit_scores(memreel, pinned, tmp_path):
    study = tmp_path / "studies/revisited"
    measured = {path: path.read_bytes() for path in study.rglob("measures/*.jsonl")}
    assert memreel("rollout", *cases.REVISITED).err.count("0 shots made, 4 kept") == 2
    memreel("score", study, "judge=exact", cases.REVISIT_METRICS)
    assert measured and all(path.read_bytes() == data for path, data in measured.items())
    assert_keeps_its_numbers(memreel, study)
