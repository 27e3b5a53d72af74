"""Captions and added text in the prompts of diffusion models."""

import json

import pytest
from PIL import Image

from generators import FluxKlein, diffusion
from generators.captions import CaptionTemplate
from memreel.config.compose import compose_sweep
from memreel.config.overrides import parse_words
from memreel.rollouts.plan import plan
from memreel.rollouts.prediction import GIB, predict
from testbed import MemreelError, ReferenceImage, find_runs
from tests.support.data import prompts_file
from tests.support.pretend_gpu import pretend_gpu
from tests.support.runs import PARTS, outcome

PICTURE = Image.new("RGB", (64, 64))
CAPTIONED = [ReferenceImage(PICTURE), ReferenceImage(PICTURE, "Ada {0}\nand Bo")]


def test_only_captioned_references_get_a_line_under_their_own_number():
    template = CaptionTemplate("<image{number}> shows {caption}.")
    assert template.bind("A {boat}.", CAPTIONED) == "<image2> shows Ada {0} and Bo.\nA {boat}."
    assert template.bind("A boat.", CAPTIONED[:1]) == "A boat."
    assert CaptionTemplate(None).bind("A boat.", CAPTIONED) == "A boat."


@pytest.mark.parametrize(
    "template", ["", "{caption}", "{number} {name}", "{number} {caption} {}", "{", 3]
)
def test_a_mistaken_template_is_refused(template):
    with pytest.raises(MemreelError, match="caption_template needs"):
        CaptionTemplate(template)


@pytest.mark.models
def test_flux_encodes_the_captions_and_refuses_to_truncate_them(tiny):
    def flux(template):
        settings = {"width": 48, "height": 16, "steps": 1, "device": "cpu", "dtype": "float32"}
        return FluxKlein(tiny.flux, caption_template=template, **settings)

    binding, plain = flux("Image {number} shows {caption}."), flux(None)
    bound = binding.paint("A boat.", CAPTIONED, 0)
    scene = json.loads(bound.report["sent_prompt"])["scene"]
    assert scene == "Image 2 shows Ada {0} and Bo.\nA boat."
    assert bound.image == plain.paint(scene, CAPTIONED, 0).image
    assert bound.image != plain.paint("A boat.", CAPTIONED, 0).image
    assert binding.paint("x" * 600, CAPTIONED[:1], 0) == plain.paint("x" * 600, CAPTIONED[:1], 0)
    with pytest.raises(MemreelError, match="the keyframe model reads 512"):
        binding.paint("x" * 440, CAPTIONED, 0)


@pytest.mark.models
def test_text_that_an_encoder_would_cut_off_is_refused(memreel, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("WORDY_TEXT", "x" * 600)
    words = [f"memory={PARTS}:Wordy", f"stories={prompts_file(tmp_path, 2)}", *tiny.diffusion]
    assert "model reads 512" in memreel("rollout", *words, ok=False).error


@pytest.mark.models
@pytest.mark.parametrize("stack", ["gpu24", "paper"])
def test_the_encoders_stay_loaded_for_added_text_alone(memreel, tiny, tmp_path, monkeypatch, stack):
    models = [word for word in tiny.diffusion if "." in word.partition("=")[0]]
    words = ["rollout", f"stack={stack}", f"stories={prompts_file(tmp_path, 7)}", *models]
    memreel(*words, f"memory={PARTS}:Wordy", "device=cpu", "offload=none", "out=on_cpu")
    loads, load = [], diffusion.DiffusionModel._new_encoder

    def counting(model, stays_loaded):
        loads.append(stays_loaded)
        return load(model, stays_loaded)

    monkeypatch.setattr(diffusion.DiffusionModel, "_new_encoder", counting)
    with pretend_gpu():
        memreel(*words, "memory=recency", "out=plain")
        assert loads == [False] * 2
        memreel(*words, f"memory={PARTS}:Wordy", "out=on_gpu")
    assert loads[2:] == [False] * 4 + [True] * 2
    on_gpu, on_cpu = ([r.sha256 for r in find_runs(out)[0].records] for out in ("on_gpu", "on_cpu"))
    assert on_gpu == on_cpu


@pytest.mark.models
def test_a_study_that_sent_no_captions_goes_on_without(memreel, tiny, tmp_path):
    (tmp_path / "cast").mkdir()
    PICTURE.save(tmp_path / "cast/Ada.png")
    (tmp_path / "s.txt").write_text("Ada waits.\nAda runs.\n")
    words = ["rollout", "memory=cast", "pictures=cast", "stories=s.txt", *tiny.diffusion]
    memreel(*words, "keyframe.caption_template=null", "out=old", "shots=1")
    assert "begun with keyframe.caption_template=null" in memreel(*words, "out=old").err
    memreel(*words, "out=new")
    sent = [find_runs(out)[0].records[1].report["sent_prompt"] for out in ("old", "new")]
    assert ["Image 1 shows Ada." in prompt for prompt in sent] == [False, True]
    assert outcome(tmp_path / "old") != outcome(tmp_path / "new")


@pytest.mark.models
def test_estimates_allow_for_the_encoders_that_stay():
    def needs(*words):
        return predict(plan(compose_sweep(parse_words([*words, "first=1"]))))

    plain, cards = (needs("stack=gpu24", f"memory={name}") for name in ("none", "cards"))
    assert cards.gpu < 24 * GIB and cards.host > plain.host + 14 * GIB and cards.is_timed
    captions, text = (
        needs("stack=paper", "memory=ledger", f"memory.descriptions={d}") for d in ("false", "true")
    )
    assert 9 * GIB < text.gpu - captions.gpu < 12 * GIB
