import os
import shutil
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import huggingface_hub
import numpy as np
import pytest
import torch
from PIL import Image

from adapters import FrameEncoder, PromptEncoder, TextFrameEncoder
from adapters.hub.checkpoints import Checkpoint
from adapters.models import encoders
from adapters.models.embedding_cache import EmbeddingCache
from adapters.models.locators import ContrastLocator, GroundingDinoLocator
from adapters.scorers.perceptual import Lpips
from generators import CutoutPainter
from testbed import MemreelError, Run
from tests.support.runs import NOISE

pytestmark = pytest.mark.models


def painted(prompt):
    return CutoutPainter().paint(prompt, [], 0).image


def test_the_main_job_with_the_real_laptop_encoders(memreel, tmp_path):
    lines = ["A red boat sails on the sea.", "A baker kneads dough.", "一艘红色的船在海上航行。"]
    (tmp_path / "three.txt").write_text("\n".join(lines), "utf-8")
    memreel("rollout", "memory=seg_dino", "stories=three.txt", NOISE, "budget=2")
    run = Run(tmp_path / "runs/default/seg_dino_b2/three/seed_2026")
    assert [reference.shot for reference in run.records[2].references] == [0, 0]
    assert len(run.manifest.models["memory.frame_encoder"]["revision"]) == 40


def test_real_siglip_tells_figures_apart_and_locates_them():
    encoder = TextFrameEncoder("google/siglip2-base-patch16-224")
    image = painted("A green bicycle beside a yellow bell.")
    bell, bicycle, absent = ContrastLocator(encoder).locate(
        image, ["a yellow bell", "a green bicycle", "a pink elephant"]
    )
    assert bicycle[2] < bell[0] and absent is None


def test_qwen_pools_its_last_token_and_prefixes_only_queries(tiny):
    from transformers import AutoModel, AutoTokenizer

    encoder = PromptEncoder(tiny.qwen, pooling="last", query_prefix="Query:")
    tokens = AutoTokenizer.from_pretrained(tiny.qwen)("Query:boat", return_tensors="pt")
    last = AutoModel.from_pretrained(tiny.qwen)(**tokens).last_hidden_state[0, -1].detach()
    assert encoder.embed_query("boat") == pytest.approx((last / last.norm()).numpy(), abs=1e-6)
    assert not np.allclose(encoder.embed_query("boat"), encoder.embed_document("boat"))


def test_the_cache_is_by_content_and_model_and_heals(tiny, tmp_path, monkeypatch):
    images = [Image.new("RGB", (40, 30), colour) for colour in ("red", "blue", "red")]
    first = FrameEncoder(tiny.dinov3, cache=tmp_path).embed_images(images)
    assert np.array_equal(first[0], first[2]) and not np.array_equal(first[0], first[1])
    assert not np.allclose(
        first, FrameEncoder(tiny.dinov3).embed_images(images[::-1][1:] + images[:1])
    )
    moved = shutil.copytree(tiny.dinov3, tmp_path / "moved")
    with monkeypatch.context() as patch:
        patch.setattr(encoders, "_model", Mock(side_effect=AssertionError("not cached")))
        assert np.array_equal(FrameEncoder(moved, cache=tmp_path).embed_images(images), first)
        with pytest.raises(AssertionError):
            FrameEncoder(moved, cache=tmp_path, dtype="bfloat16").embed_images(images)
    (entry,) = tmp_path.glob("embeddings-1/*/*")
    entry.write_bytes(entry.read_bytes()[:-1] + b"\x01")
    assert np.array_equal(FrameEncoder(moved, cache=tmp_path).embed_images(images), first)


def test_the_cache_keeps_to_its_size_and_drops_the_least_recently_used(tmp_path):
    cache, compute = EmbeddingCache(tmp_path, 50_000), Mock(return_value=np.ones(1000, np.float32))
    for key in range(60):
        cache.get("favourite", compute)
        cache.get(key, compute)
        for path in tmp_path.glob("*/*/*"):
            os.utime(path, ns=(0, path.stat().st_mtime_ns - 10**9))
        assert sum(path.stat().st_size for path in tmp_path.glob("*/*/*")) <= 50_000
    assert compute.call_count == 61


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("GatedRepoError", "hf auth login"),
        ("RepositoryNotFoundError", "neither a folder nor a model"),
    ],
)
def test_a_gated_or_missing_model_stops_before_any_work(
    memreel, monkeypatch, tmp_path, failure, message
):
    error = getattr(huggingface_hub.errors, failure)("refused", response=Mock())
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", Mock(side_effect=error))
    refusal = memreel(
        "rollout",
        "memory=seg_dino",
        "frame_encoder.model=some/model",
        "prompt_encoder.model=some/model",
        ok=False,
    )
    assert "some/model" in refusal.error and message in refusal.error
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_with_missing_layers_is_refused(tiny, tmp_path):
    from transformers import AutoModel

    folder = shutil.copytree(tiny.qwen, tmp_path / "model")
    with pytest.raises(MemreelError, match="lacks weights"):
        Checkpoint(str(folder)).load_weights(
            AutoModel, num_hidden_layers=3, layer_types=["full_attention"] * 3
        )


def test_grounding_dino_gives_a_box_above_its_threshold(tiny):
    image = painted("A boat.")
    ((left, top, right, bottom),) = GroundingDinoLocator(tiny.grounding_dino, threshold=0).locate(
        image, ["Boat"]
    )
    assert 0 <= left < right <= 1 and 0 <= top < bottom <= 1
    assert GroundingDinoLocator(tiny.grounding_dino, threshold=1.1).locate(image, ["boat"]) == [
        None
    ]


def test_lpips_sees_minus_one_to_one_and_never_runs_without_weights(monkeypatch):
    class Spy(torch.nn.Module):
        def forward(self, first, second):
            return 10 * first.mean() + second.mean()

    black, white = (Image.new("RGB", (8, 8), colour) for colour in ("black", "white"))
    monkeypatch.setitem(sys.modules, "lpips", SimpleNamespace(LPIPS=lambda **_: Spy()))
    assert Lpips().distance(black, white) == -9
    monkeypatch.setitem(
        sys.modules, "lpips", SimpleNamespace(LPIPS=Mock(side_effect=OSError("offline")))
    )
    with pytest.raises(MemreelError, match="TORCH_HOME"):
        Lpips().load()
