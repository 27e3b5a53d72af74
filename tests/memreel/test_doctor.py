import re
import shutil
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch

from adapters.hub.checkpoints import Checkpoint
from adapters.machine.work_counter import count_work
from memreel.cli import doctor
from memreel.rollouts.prediction import GIB
from testbed.components import Work

pytestmark = pytest.mark.models

processes = cache(lambda *words, _real=doctor._predicted: _real(words))


def predicted(*words):
    return processes(*words)[0]


@pytest.mark.parametrize(("memory", "reader_gib"), [("seg_dino", 0), ("ledger", 16.3)])
def test_each_stack_is_predicted_to_fit_its_card(memory, reader_gib):
    paper, small = (predicted(f"stack={s}", f"memory={memory}") for s in ("paper", "gpu24"))
    # The ledger's captions keep FLUX's text encoder loaded.
    loaded_9b, loaded_4b = (11.3 * GIB, 6 * GIB) if memory == "ledger" else (0, 0)
    assert 40 * GIB < paper.gpu - loaded_9b <= 56 * GIB
    # The ledger's reader is freed before the generator loads.
    reader = sum(n.footprint.weights for n in small.networks if n.footprint.before_shots)
    assert round(reader / GIB, 1) == reader_gib
    assert 12 * GIB < small.gpu <= 22 * GIB and 19 * GIB < small.host - loaded_4b <= 25 * GIB
    judges = [processes(f"stack={s}", f"memory={memory}")[1].gpu for s in ("paper", "gpu24")]
    assert 62 * GIB < judges[0] < 79 * GIB and 16 * GIB < judges[1] < 23 * GIB


def test_the_shapes_give_the_published_sizes():
    found = {
        network.footprint.name: round(network.footprint.weights / GIB, 1)
        for stack in ("paper", "gpu24")
        for network in predicted(f"stack={stack}", "memory=seg_dino").networks
    }
    published = {
        "FLUX.2-klein-9b-kv transformer": 16.9,
        "FLUX.2-klein-4B transformer": 7.2,
        "Wan2.2-TI2V-5B-Turbo-Diffusers transformer": 9.3,
        "Wan2.2-TI2V-5B-Diffusers text_encoder": 10.6,
        "Wan2.2-TI2V-5B-Diffusers vae": 1.6,
        "Qwen3-Embedding-4B": 7.5,
        "Qwen3-Embedding-0.6B": 1.1,
    }
    assert published.items() <= found.items()


def test_a_prediction_follows_the_settings():
    lighter = predicted("stack=paper", "memory=seg_dino")
    plain = predicted("stack=paper", "memory=seg_dino", "video.decode_dtype=null")
    # As counted by another tool, over whole pipelines.
    assert plain.work.flops == pytest.approx((164 + 2083 + 2011) * 1e12, rel=0.03)
    assert plain.gpu - 13 * GIB < lighter.gpu < plain.gpu - 6 * GIB


def test_working_memory_is_the_most_held_at_once():
    layers = torch.nn.Sequential(*(torch.nn.Linear(1000, 1000, bias=False) for _ in range(5)))
    # The input stays with the caller, beside one layer's input and output.
    work, peak = count_work(layers, lambda model: model(torch.empty(10, 1000)).relu())
    assert peak == 3 * 40_000
    assert work == Work(flops=5 * 2 * 10**7, float32_flops=5 * 2 * 10**7, traffic=2 * 40_000)


def test_the_survey_compares_predictions_with_this_machine(memreel, monkeypatch):
    monkeypatch.setattr(doctor, "_predicted", lambda words: processes(*words))
    monkeypatch.setattr(doctor, "free_bytes", lambda: 200 * GIB)
    monkeypatch.setattr(doctor.host, "memory_bytes", lambda: 32 * GIB)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "stack=gpu24   no" in memreel("doctor").out
    assert "GPU memory" in memreel("doctor", "stack=gpu24", "memory=ledger").out
    refusal = memreel("doctor", "--check", "--download", "stack=gpu24", ok=False)
    assert "needs a CUDA GPU with 22 GiB" in refusal.error
    monkeypatch.setattr(doctor, "check_convolutions", lambda device: None)
    card = SimpleNamespace(name="card", total_memory=24 * GIB)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    assert "stack=gpu24   yes\nstack=paper   no" in memreel("doctor").out
    monkeypatch.setattr(doctor, "free_bytes", lambda: 50 * GIB)
    assert re.search(r"stack=gpu24   no: needs 5\d GiB of free disk", memreel("doctor").out)
    monkeypatch.setattr(doctor.host, "memory_bytes", lambda: 16 * GIB)
    assert "GiB of host memory" in memreel("doctor").out


def priced(out):
    """The hours of rendering, and the GiB of each kind."""
    sizes = re.search(r"Disk .*more: (.*) \(", out)[1].split(", ")
    hours = float(re.search(r"Rendering +([\d.]+)", out)[1])
    return hours, {name: float(size) for name, size in map(str.split, sizes)}


def test_a_dry_run_prices_a_study_before_any_shot_or_download(memreel, monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("It did."))
    out = memreel("rollout", "-m", "stack=gpu24", "seed=1,2", "--dry-run").out
    shots = sum(map(int, re.findall(r"(\d+) of \d+ shots to make", out)))
    hours, sizes = priced(out)
    assert "GPU-hours (predicted for an RTX 4090)" in out and "Judging" in out
    assert 25 < hours * 3600 / shots < 45
    assert (round(sizes["weights"]), round(sizes["judge"])) == (37, 16)
    assert 2 < sizes["study"] * 1024 / shots < 10 and not any(tmp_path.iterdir())


def test_measured_shots_replace_the_prediction_for_their_own_settings(memreel, tiny):
    words = ["rollout", *tiny.diffusion, "stories=last_ferry"]
    memreel(*words, "shots=2")
    assert "(from measured shots)" in memreel(*words, "--dry-run").out
    assert "unknown" in memreel(*words, "video.steps=9", "name=slow", "--dry-run").out


def test_a_download_includes_the_judge(memreel, tiny, tmp_path):
    judge = shutil.copytree(tiny.qwen_vl, tmp_path / "judge")
    fetched = []
    with patch.object(Checkpoint, "check_files", lambda self, *_: fetched.append(self.name)):
        memreel("doctor", "--download", "memory=none", "judge=local_vlm", f"judge.model={judge}")
    assert fetched == [str(judge)]


def test_a_trial_on_random_weights_needs_only_the_config_files(memreel, tiny, tmp_path):
    for config in (p for p in tiny.flux.rglob("*.*") if p.suffix != ".safetensors"):
        (copy := tmp_path / "flux" / config.relative_to(tiny.flux)).parent.mkdir(
            parents=True, exist_ok=True
        )
        copy.write_bytes(config.read_bytes())
    words = ["memory=recency", *tiny.diffusion, "keyframe.model=flux"]
    report = memreel("doctor", "--trial", "--random-weights", *words).out
    assert "(random weights)" in report and "Shot 1:" in report and "Peak memory" in report
    assert "no safetensors file" in memreel("doctor", "--download", *words, ok=False).error
    memreel("doctor", "--download", "memory=recency", *tiny.diffusion, "device=cuda")
