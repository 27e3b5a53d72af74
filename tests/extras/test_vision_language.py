"""MiniMax-H3 and Qwen-Image in miniature, through the real library classes."""

import json
import string

import diffusers as d
import pytest
import torch
import transformers as t
from PIL import Image

from generators import H3FromKeyframe
from testbed import find_runs
from tests.releases import cases
from tests.support.chat_server import everyone_present, serving

pytestmark = pytest.mark.models

SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>"]
SPECIAL += ["<|image_pad|>", "<|video_pad|>"]


def qwen_vl(layers):
    vocabulary = {token: i for i, token in enumerate([*SPECIAL, "Ġ", "Ċ", *string.printable[:94]])}
    tokenizer = t.Qwen2Tokenizer(vocab=vocabulary, merges=[], extra_special_tokens=SPECIAL[1:])
    sizes = {"size": {"shortest_edge": 32**2, "longest_edge": 256**2}, "patch_size": 16}
    processor = t.Qwen3VLProcessor(
        image_processor=t.Qwen2VLImageProcessor(**sizes),
        tokenizer=tokenizer,
        video_processor=t.Qwen3VLVideoProcessor(),
        chat_template="{{ messages[0].content[0].text }}",
    )
    small = {"hidden_size": 16, "intermediate_size": 16}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 8}
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}
    config = t.Qwen3VLConfig(
        text_config={
            **small,
            **heads,
            "num_hidden_layers": layers,
            "vocab_size": 128,
            "rope_parameters": rope,
        },
        vision_config={
            **small,
            "depth": 1,
            "num_heads": 2,
            "out_hidden_size": 16,
            "deepstack_visual_indexes": [0],
        },
        **dict(
            zip(
                (
                    "vision_start_token_id",
                    "vision_end_token_id",
                    "image_token_id",
                    "video_token_id",
                ),
                range(3, 7),
                strict=True,
            )
        ),
    )
    return {"text_encoder": t.Qwen3VLForConditionalGeneration(config), "processor": processor}


@pytest.fixture(scope="module")
def h3(tmp_path_factory):
    torch.manual_seed(0)
    sizes = {"num_attention_heads": 2, "attention_head_dim": 12, "hidden_size": 16, "ffn_dim": 16}
    sizes |= {"num_layers": 1, "num_refiner_layers": 1, "text_dim": 16, "rope_freq_dim": 2}
    sizes |= {"time_embed_hidden_dim": 16, "time_embed_dim": 16}
    parts = {
        # The pipeline reads hidden layer 50.
        **qwen_vl(51),
        "transformer": d.MiniMaxH3Transformer3DModel(**sizes),
        "transformer_ref": d.MiniMaxH3Transformer3DModel(**sizes),
        "vae": d.AutoencoderKLMiniMaxH3(
            block_out_channels=(4,) * 6,
            layers_per_block=1,
            norm_num_groups=1,
            decoder_num_layers=1,
            decoder_num_attention_heads=2,
            decoder_attention_head_dim=8,
        ),
        "audio_vae": d.AutoencoderKLMiniMaxH3Audio(
            encoder_dim=2,
            latent_dim=64,
            decoder_dim=128,
            resblock_kernel_sizes=(3,),
            resblock_dilation_sizes=((1,),),
            latents_mean=[0.0] * 32,
            latents_std=[1.0] * 32,
        ),
        "scheduler": d.MiniMaxH3Scheduler(),
        "audio_scheduler": d.MiniMaxH3Scheduler(),
    }
    # A keyframe is 2 of some 500 tokens, which random attention would all but average away.
    parts["transformer"].transformer_blocks[0].attn.to_out[0].weight.data *= 100
    parts["tokenizer"] = parts["processor"].tokenizer
    folder, pipeline = tmp_path_factory.mktemp("h3"), d.MiniMaxH3Blocks().init_pipeline()
    pipeline.update_components(**parts)
    pipeline.save_pretrained(str(folder), overwrite_modular_index=True)
    assert parts.keys() <= json.loads((folder / "modular_model_index.json").read_text()).keys()
    return folder


@pytest.fixture(scope="module")
def qwen_image(tmp_path_factory):
    torch.manual_seed(0)
    pipeline = d.QwenImage21Pipeline(
        scheduler=d.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True),
        vae=d.AutoencoderKLQwenImage21(
            base_dim=4, decoder_base_dim=4, dim_mult=[1] * 5, num_res_blocks=1
        ),
        transformer=d.QwenImage21Transformer2DModel(
            num_layers=1,
            attention_head_dim=12,
            num_attention_heads=2,
            context_in_dim=16,
            axes_dims_rope=(4, 4, 4),
        ),
        **qwen_vl(1),
    )
    pipeline.save_pretrained(folder := tmp_path_factory.mktemp("qwen_image"))
    return folder


def to_a_table(memreel, *words):
    """A memory must change the second shot, and only that."""
    memreel(
        "rollout",
        "-m",
        "memory=none,recency",
        "stories=last_ferry",
        "shots=2",
        "reuse=false",
        *words,
    )
    plain, helped = find_runs("runs/default")
    made = ([r.sha256[r.keyframe or r.clip] for r in run.records] for run in (plain, helped))
    assert [ours == theirs for ours, theirs in zip(*made, strict=True)] == [True, False]
    with serving(everyone_present) as server:
        memreel("score", "runs/default", "judge=vlm", f"judge.url={server.url}", "judge.frames=1")
    assert "recency_b3" in memreel("analyze", "runs/default").out
    return helped.records[1]


def small(group, model):
    return [
        f"{group}.{setting}"
        for setting in (f"model={model}", "width=64", "height=32", "dtype=float32")
    ]


def test_h3_from_references(memreel, h3):
    words = [
        "generator=h3",
        *small("generator", h3),
        "generator.steps=2",
        "generator.reference_side=32",
    ]
    record = to_a_table(memreel, *words)
    assert (record.frame_count, record.size, record.keyframe) == (124, (64, 32), None)
    assert "124, 141" in memreel("rollout", *words, "generator.frames=121", ok=False).error


def test_h3_looks_at_its_keyframe(h3):
    model = H3FromKeyframe(str(h3), width=64, height=32, steps=2, device="cpu", dtype="float32")
    dark, again, light = (
        model.animate(Image.new("RGB", (64, 32), colour), "A ferry.", 1).frames
        for colour in ("black", "black", "white")
    )
    assert (dark == again).all() and (dark != light).mean() > 0.01


def test_qwen_image_paints_the_keyframe_of_h3(memreel, h3, qwen_image):
    words = ["keyframe=qwen_image", *small("keyframe", qwen_image), "video=h3", *small("video", h3)]
    words += ["keyframe.arguments.num_inference_steps=2", "keyframe.arguments.output_resolution=64"]
    record = to_a_table(memreel, *words, "video.steps=2")
    assert record.keyframe and record.frame_count == 124
    mistake = memreel("rollout", *words, "keyframe.references_as=images", "out=b", ok=False).error
    assert "takes no images" in mistake


@pytest.mark.parametrize(("release", "name"), cases.recorded("finished", cases.STUDIES_OF_EXTRAS))
def test_a_releases_half_finished_study_resumes(memreel, tmp_path, monkeypatch, release, name):
    cases.finish(memreel, cases.unpack(release, tmp_path, monkeypatch), tmp_path, name)
