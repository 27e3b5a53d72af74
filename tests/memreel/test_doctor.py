from functools import cache
from types import SimpleNamespace

import pytest
import torch

from adapters.hub.empty_networks import working_bytes
from memreel.cli import doctor
from memreel.engine.doctor.memory_estimate import GIB

pytestmark = pytest.mark.models

predicted = cache(lambda *words, _real=doctor._predicted: _real(words))


@pytest.mark.parametrize(("memory", "reader_gib"), [("seg_dino", 0), ("ledger", 1.6)])
def test_each_stack_is_predicted_to_fit_its_card(memory, reader_gib):
    paper, small = (predicted(f"stack={s}", f"memory={memory}") for s in ("paper", "gpu24"))
    assert 48 * GIB < paper.gpu <= 64 * GIB
    # The ledger's reader stays on the CPU.
    reader = sum(n.footprint.weights for n in small.networks if "deberta" in n.footprint.name)
    assert round(reader / GIB, 1) == reader_gib
    assert 12 * GIB < small.gpu <= 20 * GIB and 19 * GIB < small.host - reader <= 24 * GIB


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
        "Wan2.2-TI2V-5B-Diffusers vae": 2.6,
        "Qwen3-Embedding-4B": 7.5,
        "Qwen3-Embedding-0.6B": 1.1,
    }
    assert published.items() <= found.items()


def test_a_prediction_follows_the_settings():
    plain = predicted("stack=paper", "memory=seg_dino")
    lighter = predicted("stack=paper", "memory=seg_dino", "video.decode_dtype=bfloat16")
    assert plain.gpu - 11 * GIB < lighter.gpu < plain.gpu - 6 * GIB


def test_working_memory_is_the_most_held_at_once():
    layers = torch.nn.Sequential(*(torch.nn.Linear(1000, 1000, bias=False) for _ in range(5)))
    # The input stays with the caller, beside one layer's input and output.
    assert working_bytes(layers, lambda model: model(torch.empty(10, 1000))) == 3 * 40_000


def test_the_survey_compares_predictions_with_this_machine(memreel, monkeypatch):
    monkeypatch.setattr(doctor, "_predicted", lambda words: predicted(*words))
    monkeypatch.setattr(doctor.host, "memory_bytes", lambda: 32 * GIB)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "stack=gpu24   no" in memreel("doctor").out
    assert "GPU memory" in memreel("doctor", "stack=gpu24", "memory=ledger").out
    monkeypatch.setattr(doctor, "check_convolutions", lambda device: None)
    card = SimpleNamespace(name="card", total_memory=24 * GIB)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    assert "stack=gpu24   yes\nstack=paper   no" in memreel("doctor").out
    monkeypatch.setattr(doctor.host, "memory_bytes", lambda: 16 * GIB)
    assert "GiB of host memory" in memreel("doctor").out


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
