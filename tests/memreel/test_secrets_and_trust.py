"""A secret reaches no file or message, and a study's word runs no code."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from memreel import share
from memreel.common import secrets
from memreel.rollouts import launch
from testbed import find_runs
from testbed.identity import Identity
from tests.releases import cases
from tests.support.chat_server import everyone_present, serving
from tests.support.data import ROOT, skeleton, write_json
from tests.support.runs import NOISE, as_format_1

KEY, PASSWORD = "Zq7-made-up-41-key", "open-sesame"
HOSTED = """
from pathlib import Path
import numpy as np
from memreel import Rendering

Path("imported").touch()

class Hosted:
    def __init__(self, api_key="", url="", badge="", model_key="", fails=False):
        self.said = f"{api_key} {url} {badge} {model_key}"
        self.fails = fails

    def generate(self, prompt, references, seed):
        assert "[secret" not in self.said and "oc.env" not in self.said
        if self.fails:
            raise ValueError(f"401 for {self.said}")
        frames = np.full((2, 2, 64, 3), 50 + seed % 90, np.uint8)
        return Rendering(frames, 2, None, {"to": self.said})
"""


@pytest.fixture(autouse=True)
def _fresh(monkeypatch, tmp_path):
    secrets.forget_secrets()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    (tmp_path / "hosted.py").write_text(HOSTED)
    write_json(tmp_path / "tale.json", skeleton())


ROLL = ["rollout", "stories=tale.json", "out=study", "generator=hosted.py:Hosted", "shots=3"]


def everything_in(folder):
    paths = sorted(Path(folder).rglob("*"))
    return b"\n".join(bytes(p) + (p.read_bytes() if p.is_file() else b"") for p in paths).decode(
        errors="replace"
    )


def words_to_add(result):
    return shlex.split(result.error.rpartition(": ")[2])


@pytest.mark.parametrize(
    "word",
    ["api_key={}", "url=https://ada:{}@example.org/v1", "url=https://example.org/?api_key={}",
     "badge=${{oc.env:SERVICE_API_KEY}}"],
)  # fmt: skip
def test_a_secret_is_in_no_file_and_a_new_one_resumes(memreel, monkeypatch, word):
    said = ""
    for shots, key in ((2, KEY), (3, KEY[::-1])):
        monkeypatch.setenv("SERVICE_API_KEY", key if "oc.env" in word else "")
        job = [*ROLL, f"generator.{word.format(key)}", f"shots={shots}"]
        said += memreel(*job).err + memreel(*job, "--cfg").out
        said += memreel(*job, "name=broken", "generator.fails=true", ok=False).err
    assert "1 shot made, 2 kept" in said and "401 for" in said
    assert not any(key in said + everything_in("study") for key in (KEY, KEY[::-1]))


@pytest.mark.parametrize(
    "settings",
    [{"model": "sk-" + "A1b2" * 8}, {"max_tokens": 123456789012}, {"eos_token": 2},
     {"keyframes": "three"}, {"key_env": "MY_KEY"}, {"url": "http://host:8000/v1"}],
)  # fmt: skip
def test_only_a_name_makes_a_secret(settings):
    assert secrets.redact_settings(settings) == settings


def test_the_manual_lists_every_name():
    manual = (ROOT / "docs/rollout.md").read_text()
    assert all(f"`{name}`" in manual for name in secrets.SECRET_NAMES + secrets.AMBIGUOUS_NAMES)


@given(st.text(min_size=1), st.text(min_size=1), st.sampled_from(["key", "Trigger-Token", "auth2"]))
def test_an_ambiguous_setting_is_hidden_and_still_tells_runs_apart(first, second, name):
    assume(not any(text == "???" or "[secret" in text or "${" in text for text in (first, second)))
    identities = [Identity.of({name: text}) for text in (first, second)]
    assert re.fullmatch(r"\[secret:\w{12}]", identities[0].values[name])
    assert bool(identities[0].differences(identities[1])) == (first != second)
    assert Identity.of(identities[0].values) == identities[0]
    assert not identities[0].differences(Identity({name: "[secret]"}))


@pytest.mark.parametrize("word", ["model_key={}", "url=https://example.org/?model={}"])
def test_two_values_of_an_ambiguous_setting_are_two_runs(memreel, word):
    first, second = (f"generator.{word.format(m)}" for m in ("wan2.1-t2v-14b", "wan2.2-t2v-a14b"))
    memreel(*ROLL, first, "shots=2")
    refusal = memreel(*ROLL, second, ok=False)
    assert "different config" in refusal.error and "adopt=true" in refusal.error
    assert "1 shot made, 2 kept" in memreel(*ROLL, first).err
    assert "wan2" not in refusal.err + everything_in("study")


def test_a_sweep_of_an_ambiguous_setting_goes_on_in_either_format(memreel):
    sweep = [*ROLL, "-m", "generator.model_key=model-one,model-two"]
    memreel(*sweep, "shots=1")
    assert memreel(*sweep, "shots=2").err.count("1 shot made, 1 kept") == 2
    assert "model-" not in everything_in("study")
    as_format_1("study")
    for run in find_runs("study"):
        mask = run.manifest.config["generator"]["model_key"]
        plain = next(
            m for m in ("model-one", "model-two") if Identity.of({"key": m}).values["key"] == mask
        )
        name = f"none_generator.model_key-{plain}"
        for path in run.folder.rglob("manifest*.json"):
            path.write_text(
                path.read_text().replace(mask, plain).replace(run.manifest.condition, name)
            )
        run.folder.parents[1].rename(f"study/{name}")
    assert memreel(*sweep).err.count("1 shot made, 2 kept") == 2
    memreel("share", "study", "--out", "copy")
    assert len(find_runs("copy")) == 2


def test_the_environment_is_not_searched_for_secrets(memreel, monkeypatch):
    monkeypatch.setenv("OTHER_API_KEY", "a-plain-badge")
    memreel(*ROLL, "generator.badge=a-plain-badge")
    assert find_runs("study")[0].manifest.identity["generator.badge"] == "a-plain-badge"


def test_a_secret_names_no_condition_but_a_folder_named_so_goes_on(memreel, tmp_path):
    (tmp_path / "keyed.py").write_text(
        "class Keyed:\n    def __init__(self, api_key): pass\n"
        "    def select(self, shot, budget): return []\n    def observe(self, shot, clip): pass\n"
    )
    job = ["rollout", "stories=tale.json", "out=study", NOISE, "memory=keyed.py:Keyed"]
    memreel(*job, f"memory.api_key={KEY}", "shots=2")
    old = Path("study/keyed_b3").rename(f"study/keyed_b3_api_key-{KEY}")
    as_format_1(old)
    for path in old.rglob("manifest*.json"):
        path.write_text(path.read_text().replace("[secret]", KEY).replace("keyed_b3", old.name))
    assert "1 shot made, 2 kept" in memreel(*job, "memory.api_key=another-1234", "shots=3").err
    assert "To sweep it" in memreel(*job, "-m", "memory.api_key=a,b", ok=False).error


def test_a_key_goes_only_to_the_server_that_it_was_named_for(memreel, study, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with serving(everyone_present) as server:
        job = ["score", study / "none", "judge=vlm", f"judge.url={server.url}", "judge.frames=1"]
        memreel(*job, f"judge.extra.api_key={PASSWORD}")
        assert not any("Authorization" in request["headers"] for request in server.requests)
        assert ": 0 judged" in memreel(*job, "judge.extra.api_key=changed-since").err
        memreel(*job, "judge.key_env=OPENAI_API_KEY", "judge.frames=2")
        assert server.requests[-1]["headers"]["Authorization"] == f"Bearer {KEY}"
    assert PASSWORD not in everything_in(study) and KEY not in everything_in(study)


def test_a_launchers_files_hold_no_secret(tmp_path):
    secrets.register_secrets({"password": PASSWORD})
    with launch._exporting_secrets() as variables:
        batch = {"url": f"http://a:{PASSWORD}@b"}
        folder = launch._write_batches([batch], tmp_path / "logs", variables)
        with (folder / "0").open("rb") as file:
            assert launch._Unpickler(file).load() == batch
    assert PASSWORD not in everything_in(folder)


def test_a_copy_of_an_older_study_has_no_secret_or_absolute_path(memreel, tmp_path, monkeypatch):
    cases.unpack("86d06c9", tmp_path, monkeypatch)
    for path in Path("studies/scored").rglob("manifest.json"):
        path.write_text(path.read_text().replace("plugin/weights", "/home/ada lee/weights"))
    assert "made-up-password" in everything_in("studies/scored")
    memreel("share", "studies/scored", "--out", "copy")
    assert not any(text in everything_in("copy") for text in ("made-up-", "ada lee", str(tmp_path)))
    memreel("analyze", "copy")


def test_a_copy_is_whole_or_absent(memreel, study, monkeypatch):
    copy = share._copy

    def failing(run, folder):
        assert not Path("copy").exists()
        if run.manifest.condition != "none":
            raise KeyboardInterrupt
        copy(run, folder)

    monkeypatch.setattr(share, "_copy", failing)
    memreel("share", study, "--out", "copy", ok=False)
    assert not Path("copy").exists() and not list(Path().glob(".partial*"))


def test_ones_own_study_is_taken_as_it_is_and_anothers_once_it_is_named(memreel, monkeypatch):
    monkeypatch.setenv("SERVICE_KEY", KEY)
    memreel(*ROLL, "memory=recency", "generator.api_key=${oc.env:SERVICE_KEY}", "generator.badge=b")
    like = ["rollout", "like=study", "memory=none"]
    memreel(*like)
    shutil.rmtree("home")
    for run in find_runs("study"):
        (run.folder / "gold.json").unlink()
    branch = ["branch", "study", "--shots", "2", "--references", "none"]
    Path("hosted.py").write_text(HOSTED + "\n")
    Path("imported").unlink()
    refusals = [memreel(*command, ok=False) for command in (like, [*like, "--dry-run"], branch)]
    assert not Path("imported").exists()
    assert "generator=hosted.py:Hosted" in words_to_add(refusals[0])
    memreel(*branch, *words_to_add(refusals[2]))
    memreel(*like, "name=again", *words_to_add(refusals[0]))
    memreel(*branch, "--references", "leave_one_out")


@pytest.mark.parametrize(
    ("group", "planted"),
    [
        ("prompt_encoder", {"x._target_": "hosted.py:Hosted"}),
        ("prompt_encoder", {"x": {"_target_": "hosted.py:Hosted"}}),
        ("reader", {"_target_": "memories.ledger.llm_reader.LlmReader", "model": "m",
                    "url": "http://127.0.0.1:9/v1", "key_env": "HOME"}),
    ],
)  # fmt: skip
def test_a_replay_takes_no_code_or_address_from_its_source(memreel, study, group, planted):
    for path in study.glob("none/*/*/manifest.json"):
        manifest = json.loads(path.read_text())
        manifest["config"][group] |= planted
        write_json(path, manifest)
    job = ["rollout", "generator=replay", f"generator.source={study}/none", "out=replay"]
    memory = "memory=ledger" if group == "reader" else "memory=seg_uniform"
    assert "named in the saved config" in memreel(*job, memory, ok=False).error
    memreel(*job, "memory=recency")
    assert not Path("imported").exists()


REFUSED_KEY = """
import builtins

class Refused:
    def __init__(self, api_key, raises):
        self.error = getattr(builtins, raises)(f"401 for {api_key}")

    def judge(self, question, frames):
        raise self.error

    def frames_to_see(self, clip):
        return [0]

    def select(self, shot, budget):
        raise self.error

    def observe(self, shot, clip):
        pass
"""


@pytest.mark.parametrize(
    ("command", "part", "raises"),
    [
        (["score", "out=study"], "judge", "RuntimeError"),
        (["score", "out=study"], "judge", "ConnectionError"),
        (["check-memory"], "memory", "RuntimeError"),
    ],
)
def test_a_plug_ins_error_does_not_show_its_key(study, tmp_path, command, part, raises):
    (tmp_path / "refused.py").write_text(REFUSED_KEY)
    words = [f"{part}=refused.py:Refused", f"{part}.api_key={KEY}", f"{part}.raises={raises}"]
    code = f"import sys; sys.path[0] = {str(ROOT)!r}; from memreel.cli import main; exit(main())"
    done = subprocess.run(
        [sys.executable, "-c", code, *command, *words], cwd=tmp_path, capture_output=True, text=True
    )
    said = done.stdout + done.stderr
    assert done.returncode and "401 for [secret]" in said and KEY not in said
