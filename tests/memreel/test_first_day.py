"""The first day on GPUs, as far as a machine without one can show it."""

import os
import sys
import threading
import time

import pytest
import torch
import yaml

from adapters.foreign import systems
from adapters.hub import downloads
from adapters.machine import devices, host
from testbed import MemreelError, background, find_runs
from testbed.disk import lock
from tests.support.data import prompts_file
from tests.support.runs import NOISE, committed, start, wait_until
from tests.support.sweeps import finish, workers


@pytest.fixture
def two_gpus(monkeypatch):
    """Yields the GPU that each thread has chosen."""
    chosen = {}
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(
        torch.cuda, "set_device", lambda i: chosen.update({threading.current_thread(): i})
    )
    monkeypatch.setattr(devices, "_in_use", {})
    monkeypatch.delenv("PYTORCH_CUDA_ALLOC_CONF", raising=False)
    yield chosen
    background.thread_setup.clear()
    os.environ.pop("PYTORCH_CUDA_ALLOC_CONF", None)


@pytest.mark.parametrize(("rank", "device"), [("1", "cuda"), ("1", "cpu"), ("0", "cuda:1")])
def test_every_thread_keeps_to_its_own_gpu(memreel, two_gpus, monkeypatch, tmp_path, rank, device):
    monkeypatch.setenv("LOCAL_RANK", rank)
    job = ["-m", NOISE, "seed=1,2", f"stories={prompts_file(tmp_path, 2)}", f"device={device}"]
    memreel("rollout", *job)
    assert list(two_gpus.values()) == [1, 1, 1]
    assert devices.resolve_device("cuda") == "cuda:1"


@pytest.mark.parametrize(
    ("kernel", "is_set"), [("6.1-amd64", True), ("5.15-microsoft-WSL2", False)]
)
def test_expandable_segments_are_not_forced_under_wsl(two_gpus, monkeypatch, kernel, is_set):
    monkeypatch.setattr("platform.release", lambda: kernel)
    devices.resolve_device("cuda")
    assert ("PYTORCH_CUDA_ALLOC_CONF" in os.environ) == is_set


def test_doctor_tries_a_convolution_before_any_download(memreel, two_gpus, monkeypatch):
    def fail(*_):
        raise RuntimeError("CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH")

    ones = torch.ones
    monkeypatch.setattr("memreel.cli.doctor.gpus", lambda: [("card", 24)])
    monkeypatch.setattr(torch, "ones", lambda *shape, device, dtype: ones(*shape))
    devices.check_convolutions("cuda:0")
    monkeypatch.setattr(torch, "conv3d", fail)
    assert "SUBLIBRARY" in memreel("doctor", "--download", "stack=gpu24", ok=False).error


def test_a_trial_tells_its_steps_and_why_a_cpu_is_slow(memreel, tiny, monkeypatch):
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: False)
    said = memreel("doctor", "--trial", "memory=none", *tiny.diffusion).err
    assert "no bfloat16 instructions" in said
    assert all(f"s] {step}" in said for step in ("Loading flux vae", "Running turbo transformer"))


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_the_memory_limit_of_a_container_holds(tmp_path, monkeypatch, line, file):
    (tmp_path / "own").write_text(line)
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("1000000\n")
    (tmp_path / "memory.max").write_text("max\n")
    monkeypatch.setattr(host, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(host, "_GROUPS", tmp_path)
    assert host.memory_bytes() == 1_000_000


def test_a_refused_model_names_an_open_one():
    import httpx
    from huggingface_hub.errors import GatedRepoError

    response = httpx.Response(403, request=httpx.Request("GET", "https://example.org"))
    with (
        pytest.raises(MemreelError, match="frame_encoder=dinov2_base"),
        downloads.explained("facebook/dinov3-vitb16-pretrain-lvd1689m"),
    ):
        raise GatedRepoError("refused", response=response)


def test_the_papers_stack_samples_as_the_paper_did(memreel, tiny):
    assert yaml.safe_load(memreel("rollout", "stack=paper", "--cfg").out)["video"]["shift"] == 8
    job = ["rollout", "stack=paper", "device=cpu", "stories=last_ferry", *tiny.diffusion]
    memreel(*job, "video.shift=5", "shots=1")
    assert "Go on with it by adding video.shift=5" in memreel(*job, ok=False).error
    assert "1 shot made, 1 kept" in memreel(*job, "video.shift=5", "shots=2").err


def test_one_of_two_machines_that_start_together_goes_on(tmp_path, monkeypatch):
    together, inside = threading.Barrier(2), []
    monkeypatch.setattr(lock, "_flock", lambda _: time.sleep(0.2) or True)
    monkeypatch.setattr("socket.gethostname", lambda: threading.current_thread().name)

    def write():
        together.wait()
        with lock.FolderLock(tmp_path, lease=1):
            inside.append(1)
            time.sleep(3)

    ends = [background.in_background(write) for _ in range(2)]
    assert sorted(type(end.exception()).__name__ for end in ends) == ["BusyError", "NoneType"]
    assert inside == [1]


def rank(number, of, *words, **environment):
    ranks = {"WORLD_SIZE": str(of), "RANK": str(number)}
    return start("-m", NOISE, *words, env=os.environ | ranks | environment)


@pytest.mark.integration
def test_ranks_that_start_apart_take_one_run_each(tmp_path):
    job = ["seed=1,2,3", f"stories={prompts_file(tmp_path, 8)}", f"out={tmp_path / 'a'}"]
    processes = []
    for number in range(3):
        processes.append(rank(number, 3, *job, NOISE_SLEEP="1.5"))
        wait_until(lambda: len(list(tmp_path.glob("a/*/*/*/manifest.json"))) > number)  # noqa: B023
    assert [finish(process).returncode for process in processes] == [0, 0, 0]
    assert len(workers(tmp_path / "a")) == 3


@pytest.mark.integration
def test_a_rank_that_fails_waits_for_the_others(tmp_path):
    prompts_file(tmp_path, 20, "long"), prompts_file(tmp_path, 1, "doomed")
    job = [
        f"stories=[{tmp_path}/long.txt,{tmp_path}/doomed.txt]",
        f"out={tmp_path / 'a'}",
        "retries=0",
    ]
    healthy = rank(0, 2, *job, NOISE_SLEEP="0.5", NOISE_FAULT="doomed")
    wait_until(lambda: committed(tmp_path / "a"))
    assert finish(rank(1, 2, *job, NOISE_FAULT="doomed")).returncode == 1
    assert [run.finished for run in find_runs(tmp_path / "a")] == [False, True]
    finish(healthy)


_DYING = """
import os, time, torch
from adapters.machine import devices
from tests.support.parts import Noise

def fail(*_):
    raise RuntimeError("CUDA error: an illegal memory access was encountered")

class Dying(Noise):
    def generate(self, prompt, references, seed):
        if os.environ["RANK"] == "1" and seed > 2026:
            while not os.path.exists(os.environ["GO"]):
                time.sleep(0.1)
            devices._in_use["gpu"], torch.cuda.synchronize = 0, fail
            fail()
        return super().generate(prompt, references, seed)
"""


@pytest.mark.integration
def test_a_healthy_rank_finishes_the_run_of_one_whose_gpu_died(tmp_path):
    (tmp_path / "dying.py").write_text(_DYING)
    stories = ",".join(str(prompts_file(tmp_path, 3, name)) for name in ("one", "two", "three"))
    job = [f"generator={tmp_path}/dying.py:Dying", f"stories=[{stories}]", f"out={tmp_path / 'a'}"]
    dying = rank(1, 2, *job, GO=str(tmp_path / "go"))
    wait_until(lambda: committed(tmp_path / "a"))
    healthy = rank(0, 2, *job)
    # It has passed over the first run, and has nothing else to do.
    wait_until(lambda: len(list(tmp_path.glob("a/*/*/*/film.mp4"))) == 2)
    (tmp_path / "go").touch()
    assert finish(healthy).returncode == 0
    assert [run.finished for run in find_runs(tmp_path / "a")] == [True] * 3
    assert "no longer works in this process" in str(dying.communicate(timeout=120))
    assert dying.returncode == 1
    (failures,) = tmp_path.glob("a/*/*/*/failures.jsonl")
    assert len(failures.read_text().splitlines()) == 1


@pytest.mark.parametrize(
    ("name", "gib", "message"),
    [("iamflow", 200, "1,024 positions. Use --shots 48"), ("memflow", 48, "Use --shots 24")],
)
def test_a_system_is_refused_a_story_that_it_cannot_finish(
    tmp_path, monkeypatch, name, gib, message
):
    preset = systems.PRESETS[name]
    for file in (preset.script, preset.config):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    monkeypatch.setattr(systems, "gpus", lambda: [("card", gib)])
    with pytest.raises(MemreelError, match=message):
        systems.System(preset, tmp_path, sys.executable, 21).check(49)
    with pytest.raises(MemreelError, match=r"branch v1\.0"):
        systems.System(systems.PRESETS["longlive"], tmp_path, sys.executable, 21).check(2)
