"""A chat model in the process: packed scoring against plain passes, and constrained decoding."""

import json
import math
import shutil

import jsonschema
import numpy as np
import pytest
from PIL import Image

from adapters.hub.checkpoints import Checkpoint
from adapters.models.chat_template import ChatTemplate
from adapters.models.closed_schemas import closed_fields
from adapters.models.local_chat import LocalChat
from adapters.models.packed_scoring import Choice, next_token_logits, option_probabilities
from adapters.servers.chat import decode_image, object_schema, picture, strict_schema, text
from testbed import MemreelError

pytestmark = pytest.mark.models

SMOL_VLM = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
SMOL_LM = "HuggingFaceTB/SmolLM2-135M-Instruct"
FORM = object_schema(
    {
        "seen": {"anyOf": [{"type": "boolean"}, {"type": "string", "enum": ["abstain"]}]},
        "of": object_schema(
            {
                "count": {"type": "integer", "minimum": 0, "maximum": 12},
                "twin": {"type": "string", "enum": ["E1", "E12", "灯塔"]},
            }
        ),
    }
)


def noise(seed, size=(128, 96)):
    pixels = np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), dtype=np.uint8)
    return picture(Image.fromarray(pixels), 512)


def vlm(name):
    from transformers import AutoModelForImageTextToText

    checkpoint = Checkpoint(str(name))
    model = checkpoint.load_weights(AutoModelForImageTextToText, dtype="float32")
    return model.requires_grad_(False), ChatTemplate(checkpoint, has_vision=True)


def plain_logits(model, prompt, context):
    """One ordinary pass, in which the model works out its own mask and positions."""
    import torch

    added = torch.tensor([context])
    tails = {"input_ids": added, "attention_mask": added * 0 + 1, "mm_token_type_ids": added * 0}
    inputs = {k: torch.cat([v, tails[k]], 1) if k in tails else v for k, v in prompt.items()}
    return model(**inputs, use_cache=False, logits_to_keep=1).logits[0, -1]


@pytest.mark.parametrize("name", ["qwen", "qwen without pictures", SMOL_VLM])
def test_packed_logits_are_those_of_separate_passes(tiny, name):
    model, template = vlm(name if name == SMOL_VLM else tiny.qwen_vl)
    content = [text("A:"), noise(0), text("Fill in the form.")]
    if name == "qwen":
        content[2:2] = [text("B:"), noise(1, (64, 160))]
    if name == "qwen without pictures":
        # The positions of an earlier prompt's pictures must not linger.
        model(**template.prompt(content))
        content = content[-1:]
    questions = [("", field.replies) for field in closed_fields(FORM)] + [(" Red?", ("Yes", "No"))]
    prompt, choices = template.branches(content, questions)
    contexts = [fork.context for choice in choices for fork in choice.forks]
    assert len(contexts) > len(choices)
    for context, packed in zip(contexts, next_token_logits(model, prompt, contexts), strict=True):
        assert (packed - plain_logits(model, prompt, context)).abs().max() < 1e-3


def test_a_branch_has_the_tokens_of_the_whole_conversation():
    _, template = vlm(SMOL_VLM)
    shown = [text("Frame 1 of 1:"), noise(0)]
    prompt, (choice,) = template.branches(shown, [("Is it red?", ("Yes", "No"))])
    (fork,) = choice.forks
    whole = template.prompt([*shown, text("Is it red?")])["input_ids"][0].tolist()
    assert [*prompt["input_ids"][0].tolist(), *fork.context] == whole
    assert [template.tokenizer.decode(token) for token in fork.by_next_token] == [" Yes", " No"]


@pytest.mark.parametrize(("goes_on", "best"), [(0.1, 0), (0.9, 1)])
def test_an_option_that_starts_another_wins_only_if_the_model_stops(monkeypatch, goes_on, best):
    import torch

    after = {(9,): [0.5, 0.4, 0.1], (9, 1): [(1 - goes_on) / 2, (1 - goes_on) / 2, goes_on]}
    monkeypatch.setattr(
        "adapters.models.packed_scoring.next_token_logits",
        lambda model, prompt, contexts: torch.tensor([after[c] for c in contexts]).log(),
    )
    (found,) = option_probabilities(None, {}, [Choice([(9, 1), (9, 1, 2), (9, 2, 0, 0)])])
    assert found == pytest.approx([0.8 * (1 - goes_on), 0.8 * goes_on, 0.2])
    assert np.argmax(found) == best


def test_a_closed_form_takes_two_passes_and_sees_its_pictures_once(tiny):
    from torch.nn.modules.module import register_module_forward_hook

    calls, chat = [], LocalChat(tiny.qwen_vl)
    with register_module_forward_hook(lambda module, *_: calls.append(type(module).__name__)):
        reply = chat.complete([noise(0), text("Fill in the form.")], None, FORM)
        assert len(list(chat.yes_or_no([noise(0)], ["Red?", "Blue?", "Round?"], None))) == 3
    assert (calls.count("Qwen3VLTextModel"), calls.count("Qwen3VLVisionModel")) == (4, 2)
    jsonschema.validate(json.loads(reply.text), strict_schema(FORM))
    assert list(reply.true_probabilities) == [("seen",)]


def test_the_probability_of_yes_does_not_depend_on_the_other_questions(tiny):
    chat, questions = LocalChat(tiny.qwen_vl), ["Is it red?", "Is it round?", "A cat?"]
    together = [r.yes_probability for r in chat.yes_or_no([noise(0)], questions, None)]
    alone = [next(chat.yes_or_no([noise(0)], [q], None)).yes_probability for q in questions]
    assert together == pytest.approx(alone, abs=1e-4) and len(set(together)) == 3


def test_a_text_model_writes_free_text_and_json():
    chat = LocalChat(SMOL_LM)
    question = [text("What is the capital of France?")]
    assert "Paris" in chat.complete(question, 12).text
    assert chat.complete(question, 2).is_cut_off
    cities = {"type": "array", "items": {"type": "string", "maxLength": 12}, "maxItems": 2}
    schema = object_schema({"cities": cities | {"minItems": 1}})
    reply = chat.complete(question, 60, schema)
    jsonschema.validate(json.loads(reply.text), strict_schema(schema))
    assert not reply.is_cut_off
    choice = object_schema({"capital": {"enum": ["Rome", "Paris", "Oslo"]}})
    assert json.loads(chat.complete(question, None, choice).text) == {"capital": "Paris"}
    with pytest.raises(MemreelError, match="cannot see pictures"):
        chat.complete([noise(0)], 2)
    with pytest.raises(MemreelError, match="exceeds the 8,192 tokens"):
        chat.complete([text("one two " * 5000)], 2)
    with pytest.raises(MemreelError, match="cannot be constrained to its schema"):
        chat.complete(question, 2, object_schema({"a": {"type": "colour"}}))


def test_even_random_weights_are_held_to_an_open_schema(tiny):
    schema = object_schema({"name": {"type": "string", "maxLength": 5}})
    reply = LocalChat(tiny.qwen_vl).complete([noise(0), text("Name it.")], 80, schema)
    jsonschema.validate(json.loads(reply.text), strict_schema(schema))


def test_a_control_token_in_the_text_is_refused(tiny):
    with pytest.raises(MemreelError, match="control token"):
        LocalChat(tiny.qwen_vl).complete([noise(0), text("A <|image_pad|> sign")], None, FORM)


@pytest.mark.parametrize("schema", [FORM, None])
def test_nan_is_never_an_answer(tiny, tmp_path, schema):
    model, _ = vlm(tiny.qwen_vl)
    model.lm_head.weight[-1] = math.nan
    model.save_pretrained(shutil.copytree(tiny.qwen_vl, tmp_path / "nan"))
    with pytest.raises(MemreelError, match=r"NaN in bfloat16\. Set its dtype to float32"):
        LocalChat(tmp_path / "nan", dtype="bfloat16").complete([noise(0), text("?")], 4, schema)


def test_pictures_are_laid_out_as_smolvlm_s_own_processor_does():
    from transformers.models.smolvlm.processing_smolvlm import get_image_prompt_string

    template = ChatTemplate(Checkpoint(SMOL_VLM), has_vision=True)
    shown = noise(0, (512, 288))
    prompt = template.prompt([shown, text("Hi")])
    own = get_image_prompt_string(0, 0, 64, "<fake_token_around_image>", "<image>", "<global-img>")
    assert f"User:{own}Hi" in template.tokenizer.decode(prompt["input_ids"][0])
    assert decode_image(shown).size == (512, 288) and prompt["pixel_values"].shape == (
        1,
        1,
        3,
        512,
        512,
    )


@pytest.mark.parametrize(("size", "parameters"), [("8B", 8.77e9), ("32B", 33.36e9)])
def test_the_shapes_are_the_published_ones(size, parameters):
    name = f"random:Qwen/Qwen3-VL-{size}-Instruct"
    (footprint,) = LocalChat(name, dtype="bfloat16").footprints(0)
    assert footprint.weights == pytest.approx(2 * parameters, rel=1e-3)
    template = ChatTemplate(Checkpoint(name), has_vision=True)
    frame = picture(Image.new("RGB", (832, 480)), 832)
    tokens = template.prompt([frame, text("Several lengthy words " * 100)])["input_ids"][0]
    image_token = Checkpoint(name).config("config.json")["image_token_id"]
    assert (tokens == image_token).sum() == 26 * 15 and 690 < len(tokens) < 710
