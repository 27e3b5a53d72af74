"""With torchvision at hand, a local VLM's inputs are checked against the library's processor."""

import shutil

import numpy as np
import pytest
import torch
import transformers as t
from PIL import Image

from adapters.hub.checkpoints import Checkpoint
from adapters.models.chat_template import ChatTemplate
from adapters.servers.chat import decode_image, picture, text

pytestmark = pytest.mark.models


def test_qwen3_vl_gets_its_own_processor_s_inputs_and_pil_s_pixels(tiny, tmp_path):
    folder = shutil.copytree(tiny.qwen_vl, tmp_path / "qwen")
    tokenizer = t.AutoTokenizer.from_pretrained(folder)
    images = t.Qwen2VLImageProcessorPil.from_pretrained(folder)
    own = t.Qwen3VLProcessor(images, tokenizer, t.Qwen3VLVideoProcessor(), tokenizer.chat_template)
    own.save_pretrained(folder)
    pixels = np.random.default_rng(0).integers(0, 256, (90, 150, 3), dtype=np.uint8)
    shown = picture(Image.fromarray(pixels), 512)
    content = [text("A:"), {"type": "image", "image": decode_image(shown)}, text("What is it?")]
    expected = own.apply_chat_template(
        [{"role": "user", "content": content}],
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    )
    found = ChatTemplate(Checkpoint(str(folder)), True).prompt([content[0], shown, content[2]])
    assert found.keys() == expected.keys()
    assert all(torch.equal(found[key], expected[key]) for key in expected)
    usual = t.AutoImageProcessor.from_pretrained(folder)(decode_image(shown), return_tensors="pt")
    assert not torch.equal(found["pixel_values"], usual["pixel_values"])
