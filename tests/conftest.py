import fcntl
import functools
import gc
import os
import shutil
import signal
from pathlib import Path

import omegaconf.base
import pytest
from hypothesis import settings

from adapters.models.local_chat import LocalChat
from memreel.cli import main
from tests.support import miniatures
from tests.support.data import ROOT
from tests.support.runs import Result

pytest_plugins = ["tests.support.browser", "tests.support.sweeps"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Every command would parse the same few interpolations again, which is half of its start.
omegaconf.base.parse = functools.cache(omegaconf.base.parse)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture, need in (("tiny", "models"), ("encoder", "models"), ("browser", "browser")):
            if fixture in item.fixturenames:
                item.add_marker(need)
    # Otherwise each full collection walks all that PyTorch and diffusers imported.
    gc.freeze()


@pytest.fixture(autouse=True)
def _only_declared_models(request, monkeypatch):
    def refuse(checkpoint, *_, **__):
        pytest.fail(f"This test needs {checkpoint.name}. Mark it `models`.")

    if not {"models", "integration"} & {mark.name for mark in request.node.iter_markers()}:
        monkeypatch.setattr("adapters.hub.checkpoints.Checkpoint.folder", refuse)


@pytest.fixture(autouse=True)
def _one_default_reader_at_a_time(monkeypatch, tmp_path_factory):
    """In float32 it takes 12 GB, so two workers must not hold it at once."""
    load = LocalChat._load_weights

    def locking(chat):
        if "SmolLM3" in chat._checkpoint.name:
            fcntl.flock(lock, fcntl.LOCK_EX)
        return load(chat)

    monkeypatch.setattr(LocalChat, "_load_weights", locking)
    with (tmp_path_factory.getbasetemp().parent / "reader.lock").open("w") as lock:
        yield


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    os.environ["MEMREEL_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr("testbed.loop.rollout.FIRST_WAIT_SECONDS", 0.001)
    # Only a loss of power would show the difference.
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture(scope="session")
def shared():
    """The benchmark's own files, which are not part of the repository."""
    folder = Path(os.environ.get("MEMREEL_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse(f"{folder} is missing; MEMREEL_DATA names the benchmark data")
    return folder


@pytest.fixture
def memreel(capsys, monkeypatch, tmp_path):
    """Run a command in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words, ok=True):
        capsys.readouterr()
        result = Result(main([str(word) for word in words]), *capsys.readouterr())
        assert ok in (None, result.status == 0), result.err + result.out
        return result

    return run


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return miniatures.Miniatures(tmp_path_factory.mktemp("miniatures"))


@pytest.fixture(scope="session")
def _study(tmp_path_factory):
    out = tmp_path_factory.mktemp("study") / "out"
    words = ["memory=none,recency", "stories=[last_ferry,honey_feud]", "shots=13", f"out={out}"]
    assert main(["rollout", "-m", *words, "video.frames=3", "video.fps=1"]) == 0
    assert main(["score", f"out={out}"]) == 0
    return out


@pytest.fixture
def study(_study, tmp_path):
    """Two stories painted with and without a memory, and judged by `exact`. Safe to change."""
    return Path(shutil.copytree(_study, tmp_path / "study"))
