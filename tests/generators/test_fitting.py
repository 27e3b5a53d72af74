"""What makes the GPU stacks fit: prompts encoded ahead, borrowed weights, and early checks."""

import json
import os
import shutil
import socket
import subprocess
import sys
from collections import Counter

import diffusers
import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

from adapters.machine.offload import Offloader
from generators import FluxKlein, WanImageToVideo, prompt_cache, runtime
from testbed import MemreelError, ReferenceImage
from tests.support.chat_server import serving
from tests.support.data import ROOT, prompts_file
from tests.support.runs import SIGLIP

SMALL = {"width": 64, "height": 32, "frames": 5, "steps": 2, "device": "cpu"}
KEYFRAME = Image.effect_mandelbrot((64, 32), (-2, -1, 1, 1), 30).convert("RGB")


@pytest.fixture(autouse=True)
def _no_pipeline_outlives_its_test():
    yield
    runtime.free_pipelines()


@pytest.fixture
def networks_loaded(monkeypatch):
    from adapters.hub.checkpoints import Checkpoint

    loaded, real = [], Checkpoint.load_weights

    def load_weights(self, kind, subfolder="", **options):
        loaded.append(subfolder)
        return real(self, kind, subfolder, **options)

    monkeypatch.setattr(Checkpoint, "load_weights", load_weights)
    return loaded


def noise(seed):
    return torch.Generator().manual_seed(seed)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("kv", [False, True])
def test_flux_paints_the_stock_pipelines_pixels(tiny, tmp_path, kv, dtype):
    # Deeper than what is read, as the published text encoders are.
    folder = shutil.copytree(tiny.flux, tmp_path / "flux")
    config = transformers.AutoConfig.from_pretrained(folder / "text_encoder")
    config.num_hidden_layers, config.layer_types = 31, ["full_attention"] * 31
    transformers.Qwen3ForCausalLM(config).save_pretrained(folder / "text_encoder")
    picture = KEYFRAME.resize((64, 64))

    flux = FluxKlein(folder, kv=kv, width=48, height=32, steps=2, device="cpu", dtype=dtype)
    ours = flux.paint("a boat", [ReferenceImage(picture)], 3).image

    kind = diffusers.Flux2KleinKVPipeline if kv else diffusers.Flux2KleinPipeline
    stock = kind.from_pretrained(folder, dtype=getattr(torch, dtype))(
        prompt=json.dumps({"scene": "a boat", "subjects": [], "style": "cinematic film still"}),
        image=[picture],
        width=48,
        height=32,
        num_inference_steps=2,
        generator=noise(3),
        **({} if kv else {"guidance_scale": 1.0}),
    )
    assert ours.tobytes() == stock.images[0].tobytes()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_wan_animates_the_stock_pipelines_pixels(tiny, dtype):
    wan = WanImageToVideo(tiny.wan, negative_prompt="blur", dtype=dtype, **SMALL)
    ours = wan.animate(KEYFRAME, "a video of a boat", 3).frames
    stock = diffusers.WanImageToVideoPipeline.from_pretrained(
        tiny.wan, dtype={"default": getattr(torch, dtype), "vae": torch.float32}
    )(
        KEYFRAME,
        "a video of a boat",
        "blur",
        width=64,
        height=32,
        num_frames=5,
        num_inference_steps=2,
        generator=noise(3),
    )
    assert np.array_equal(ours, np.rint(stock.frames[0] * 255))


def test_a_sweep_encodes_each_prompt_once_and_before_any_pipeline_loads(
    memreel, tiny, tmp_path, monkeypatch, networks_loaded
):
    passes = Counter()
    for kind in (transformers.Qwen3Model, transformers.UMT5EncoderModel):

        def forward(self, *arguments, _real=kind.forward, **options):
            passes[type(self).__name__] += 1
            return _real(self, *arguments, **options)

        monkeypatch.setattr(kind, "forward", forward)
    stories = [str(prompts_file(tmp_path, 2, name)) for name in ("one", "two")]
    words = ["rollout", "-m", f"stories=[{','.join(stories)}]", "cache=cache", *tiny.diffusion]
    memreel(*words, "memory=none,recency", "seed=1,2")
    assert passes == {"Qwen3Model": 4, "UMT5EncoderModel": 4}
    assert networks_loaded[:2] == ["text_encoder"] * 2 and len(networks_loaded) == 6
    assert not (tmp_path / "cache").exists()


def test_prompts_are_encoded_in_batches_within_a_bounded_cache(tiny, monkeypatch, networks_loaded):
    monkeypatch.setattr(prompt_cache, "_BATCH_TOKENS", 2 * prompt_cache.TOKENS)
    monkeypatch.setattr(prompt_cache, "MAX_CACHED_TOKENS", 3 * prompt_cache.TOKENS)
    prompts = [f"boat {number}" for number in range(6)]
    flux, unprepared = (FluxKlein(tiny.flux, width=48, height=32, device="cpu") for _ in range(2))
    flux.encode_ahead(prompts)
    pictures = [flux.paint(prompt, [], 0).image.tobytes() for prompt in prompts]
    assert networks_loaded.count("text_encoder") == 3 and len(flux._prompts._rows) == 3
    assert (
        len(set(pictures)) == 6 and unprepared.paint("boat 3", [], 0).image.tobytes() == pictures[3]
    )


def test_shift_8_gives_the_noise_levels_of_turbos_own_pipeline(tiny):
    wan = WanImageToVideo(tiny.wan, turbo=tiny.wan_turbo, shift=8, **SMALL | {"steps": 4})
    wan.animate(KEYFRAME, "a boat", 0)
    assert wan.load().scheduler.sigmas.tolist() == pytest.approx([1, 0.96, 8 / 9, 8 / 11, 0])
    assert WanImageToVideo(tiny.wan, shift=3, **SMALL).load().scheduler.config.flow_shift == 3


class Borrowed:
    """Offloads to the CPU itself, where a weight that is lent has another address."""

    def __init__(self, monkeypatch, by_block):
        self._homes, self.seen = {}, set()

        def place(runtime_, network):
            self._homes[type(network).__name__] = [(p, p.data_ptr()) for p in network.parameters()]
            runtime._offloader("cpu").manage(network, by_block)
            for module in network.modules():
                module.register_forward_hook(lambda *_: self.seen.add(self.now()))
            return network

        monkeypatch.setattr(runtime.Runtime, "place", place)

    def now(self):
        """Each network that has weights on loan, and whether those are all of them."""
        lent = {n: [p.data_ptr() != home for p, home in own] for n, own in self._homes.items()}
        return tuple((name, all(each)) for name, each in lent.items() if any(each))


@pytest.mark.parametrize("by_block", [False, True])
def test_offloaded_networks_take_turns_and_keep_the_pixels(tiny, monkeypatch, by_block):
    def paint():
        flux = FluxKlein(tiny.flux, width=48, height=32, steps=2, device="cpu")
        return flux.paint(f"a boat {by_block}", [ReferenceImage(KEYFRAME)], 0).image.tobytes()

    resident = paint()
    runtime.free_pipelines()
    borrowed = Borrowed(monkeypatch, by_block)
    assert paint() == resident and borrowed.now() == ()
    assert {len(moment) for moment in borrowed.seen} == {1}
    whole = {is_whole for ((name, is_whole),) in borrowed.seen if "Transformer" in name}
    assert whole == {not by_block}


@pytest.mark.parametrize(
    ("part", "advice"), [("transformer", "offload=model"), ("vae.decoder", "vae_tiling=true")]
)
def test_after_running_out_of_memory_everything_is_home_and_the_retry_works(
    tiny, monkeypatch, part, advice
):
    borrowed, wan = Borrowed(monkeypatch, False), WanImageToVideo(tiny.wan, **SMALL)
    expected = wan.animate(KEYFRAME, "a boat", 0).frames

    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    network, _, inner = part.partition(".")
    hook = getattr(wan.load(), network).get_submodule(inner).register_forward_hook(full)
    with pytest.raises(MemreelError, match=advice):
        wan.animate(KEYFRAME, "a boat", 0)
    assert borrowed.now() == ()
    hook.remove()
    assert np.array_equal(wan.animate(KEYFRAME, "a boat", 0).frames, expected)


def test_a_loan_that_fails_half_way_is_taken_back(monkeypatch):
    network, offloader = torch.nn.Linear(2, 2), Offloader("cpu")
    offloader.manage(network, by_block=False)
    home, real = network.weight.data_ptr(), torch.Tensor.to

    def to(tensor, *arguments, **options):
        if tensor.ndim == 1:
            raise torch.OutOfMemoryError
        return real(tensor, *arguments, **options)

    monkeypatch.setattr(torch.Tensor, "to", to)
    with pytest.raises(torch.OutOfMemoryError):
        network(torch.ones(1, 2))
    assert network.weight.data_ptr() != home
    offloader.clear()
    assert network.weight.data_ptr() == home


def without_a_tensor(path):
    tensors = load_file(path)
    save_file({name: tensors[name] for name in sorted(tensors)[:-1]}, path, {"format": "pt"})


def pickled(path):
    torch.save(load_file(path), path.with_suffix(".bin"))
    path.unlink()


@pytest.mark.parametrize(
    ("part", "damage", "message", "loaded"),
    [
        ("transformer", without_a_tensor, "lacks weights such as", 0),
        ("vae", without_a_tensor, "lacks weights such as", 0),
        ("text_encoder", without_a_tensor, "lacks weights such as", 1),
        ("vae", pickled, "pickled weights are not loaded", 0),
        ("vae", lambda path: os.truncate(path, path.stat().st_size - 9), "damaged weights", 0),
    ],
)
def test_damaged_weights_are_refused_before_the_first_shot(
    memreel, tiny, tmp_path, networks_loaded, part, damage, message, loaded
):
    folder = shutil.copytree(tiny.flux, tmp_path / "flux")
    damage(next((folder / part).glob("*.safetensors")))
    words = [*tiny.diffusion, f"keyframe.model={folder}", f"stories={prompts_file(tmp_path, 1)}"]
    assert message in memreel("rollout", *words, "out=a", ok=False).error
    assert len(networks_loaded) == loaded and not any((tmp_path / "a").rglob("*.*"))


def test_an_xformers_that_imports_but_cannot_attend_is_named(tiny, tmp_path):
    for name, text in {
        "xformers/__init__.py": "",
        "xformers/ops.py": "def memory_efficient_attention(*a, **k): import mslk.attention",
        "xformers-0.0.36.dist-info/METADATA": "Name: xformers\nVersion: 0.0.36\n",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    command = [sys.executable, ROOT / "rollout.py", *tiny.diffusion, "video.attention=xformers"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    said = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert "attention=xformers does not work" in said.stderr and "mslk" in said.stderr


def test_an_xformers_that_breaks_diffusers_import_is_named(tiny, tmp_path):
    (tmp_path / "xformers-0.0.35.dist-info").mkdir()
    (tmp_path / "xformers-0.0.35.dist-info/METADATA").write_text(
        "Name: xformers\nVersion: 0.0.35\n"
    )
    (tmp_path / "xformers.py").write_text("raise ImportError('built for another torch')")
    command = [sys.executable, ROOT / "rollout.py", *tiny.diffusion, "shots=1"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    said = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert "built for another torch" in said.stderr and "Traceback" not in said.stderr


def test_a_missing_reader_is_found_before_weights_load(memreel, tiny, networks_loaded):
    with serving(lambda request: None) as server:
        pass
    words = ["-m", "memory=none,ledger", "reader=llm", f"reader.url={server.url}"]
    refusal = memreel("rollout", *words, *tiny.diffusion, *tiny.encoders, ok=False)
    assert "does not answer" in refusal.error and "reader=local_llm" in refusal.error
    assert not networks_loaded


def test_a_cached_model_loads_while_the_hub_stays_silent(tiny, tmp_path):
    commit = "c0ffee" * 6 + "beef"
    model = tmp_path / "hub/models--some--wan"
    shutil.copytree(tiny.wan, model / "snapshots" / commit)
    (model / "refs").mkdir()
    (model / "refs/main").write_text(commit)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        environment = os.environ | hub | {"HF_HUB_CACHE": str(tmp_path / "hub")}
        words = [*tiny.diffusion, "video.model=some/wan", "stories=last_ferry", "shots=1"]
        command = [sys.executable, ROOT / "rollout.py", *words]
        subprocess.run(command, env=environment, cwd=tmp_path, check=True, timeout=200)
    manifest = json.loads(next(tmp_path.glob("runs/*/*/*/*/manifest.json")).read_text())
    assert manifest["identity"]["generator.video.revision"] == commit


def test_random_weights_are_named_wherever_the_run_is_shown(memreel, tiny, tmp_path):
    words = ["-m", "memory=none,recency", *tiny.diffusion, "stories=last_ferry", "shots=2", "out=a"]
    assert "(random weights)" in memreel("rollout", *words, "random_weights=true").err
    memreel("score", "out=a", *SIGLIP, *tiny.encoders)
    for command in ("status", "analyze"):
        assert "(random weights)" in memreel(command, "a").out
    assert "(random weights)" in memreel("tables", "a/analysis.json").out
    memreel("report", "a")
    assert "(random weights)" in (tmp_path / "a/report/index.html").read_text()
    assert "random weights and is now" in memreel("rollout", *words, ok=False).error


def test_an_outside_generator_is_built_once_for_a_sweep(memreel, tmp_path):
    (tmp_path / "costly.py").write_text(
        "from tests.support.parts import Noise\n"
        "class Costly(Noise):\n"
        "    def __init__(self): open('built', 'a').write('x')\n"
    )
    story = f"stories={prompts_file(tmp_path, 1)}"
    memreel("rollout", "-m", "generator=costly.py:Costly", "seed=1,2,3", story)
    assert (tmp_path / "built").read_text() == "x"
