import random

import numpy as np
import pytest
from PIL import Image

from adapters.models.regions import pad_box, regions
from generators import CutoutPainter, Pan
from generators.cutout.backdrops import settings
from generators.cutout.cast import Casting
from generators.cutout.exact import confusions
from generators.cutout.layout import paint
from generators.cutout.looks import COLOURS, PUPPET_FORMS, CutoutFigure
from generators.cutout.mentions import mentions
from generators.cutout.props import natural_colour
from generators.cutout.recognition import see
from generators.cutout.vocabulary import glyphs
from stories.readers.load import load_stories
from testbed import Clip, ReferenceImage
from testbed.loop.references import crop
from testbed.video.encode import write_clip
from tests.support.data import skeleton, write_json
from tests.support.runs import NOISE, PARTS, analysis

ADA = "Ada（A woman with a black braid, in a red cape and a green hat） waits on the shore."


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Thunder rolls as Ines lifts two blue lanterns.", [("Ines", 1), ("blue lantern", 2)]),
        (
            "At the harbour gate Olu waits; the bell rings.",
            [("street", 1), ("Olu", 1), (" bell", 1)],
        ),
        ("A red kite, not the green boat, and no dog.", [("red kite", 1)]),
        ("Ana and Bo embrace, and the sisters laugh.", [("Ana", 1), ("Bo", 1)]),
        ("She watches the Osprey.", [("she", 1), ("Osprey", 1)]),
        ("A pair of goats graze.", [(" goat", 2)]),
        ("", []),
    ],
)
def test_what_a_prompt_mentions(prompt, expected):
    assert [(mention.label, mention.count) for mention in mentions(prompt)] == expected


def test_looks_are_read_from_brackets_and_from_plain_english():
    wanted = {"colour": "red", "cut": "cape", "headwear": "hat", "headwear_colour": "green"}
    for prompt in (
        ADA,
        ADA.replace("（", " (").replace("）", ")"),
        "A woman in a red cape and a green hat.",
    ):
        assert wanted.items() <= mentions(prompt)[0].traits.items()


def random_person(roll):
    look = {trait: roll.choice(values) for trait, values in PUPPET_FORMS.items()}
    look |= {trait: roll.choice(COLOURS) for trait in ("colour", "hair", "headwear_colour")}
    if look["headwear"] == "none":
        del look["headwear_colour"]
    return CutoutFigure(
        look | {"shape": "person", "pose": "standing", "skin": roll.choice(["light", "dark"])}
    )


def test_scenes_are_read_back_from_compressed_moving_frames(tmp_path):
    roll, right, total = random.Random(3), 0, 0
    for seed, setting in enumerate(settings()):
        thing = {
            "shape": roll.choice(list(glyphs())),
            "mark": "none",
            "colour": roll.choice(COLOURS),
        }
        figures = [random_person(roll), CutoutFigure(thing, roll.choice([1, 1, 3]))]
        place = {"setting": setting, "colour": roll.choice(COLOURS)}
        write_clip(
            tmp_path / "a.mp4", Pan(frames=3).animate(paint(figures, place), "", seed).frames, 1
        )
        (scene,) = see(Clip.open(tmp_path / "a.mp4").stills([2]))
        right += sum(figure in scene.figures for figure in figures) + (scene.place == place)
        total += 3
    assert right / total >= 0.9


def painted(prompt, images, seed=1, **probabilities):
    painter = CutoutPainter(**{"tag_along": 0, "stale_look": 0} | probabilities)
    return painter.paint(prompt, [ReferenceImage(image, "Ada") for image in images], seed)


def looks(keyframe):
    return [figure["look"] for figure in keyframe.report["cutout"]["figures"]]


@pytest.mark.parametrize("margin", [None, 0.1, 0, -0.04])
def test_a_name_takes_its_look_from_a_frame_or_from_any_crop(margin):
    first = painted(ADA, [])
    image = (
        first.image
        if margin is None
        else crop(first.image, pad_box(regions(first.image)[0], margin))
    )
    assert looks(painted("Ada runs.", [image], seed=2)) == looks(first)


def test_without_a_fitting_figure_a_name_is_a_stranger():
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (288, 512, 3), np.uint8))
    alone = painted("Ada runs.", [])
    assert looks(alone) != looks(painted(ADA, [])) and looks(alone) != looks(
        painted("Ada runs.", [], 2)
    )
    for image in (noise, Image.new("RGB", (512, 288)), Image.new("RGB", (1, 1), "white")):
        assert painted("Ada runs.", [image]).report == alone.report


def test_references_sway_it_as_often_as_configured():
    old = painted(ADA, [])
    new = "Ada（A woman in a blue coat） waits."
    assert looks(painted(new, [old.image]))[0]["colour"] == "blue"
    assert looks(painted(new, [old.image], stale_look=1)) == looks(old)
    scenes = see([old.image])
    came = [len(Casting("A red boat.", scenes, seed, 0.3, 0).roles()) - 1 for seed in range(600)]
    assert np.mean(came) == pytest.approx(0.3, abs=0.05)


def test_blanking_the_references_removes_the_gain(memreel, study):
    words = ["stories=[last_ferry,honey_feud]", "shots=13", "video.frames=3", "video.fps=1"]
    memreel("rollout", f"memory={PARTS}:Blanked", *words, f"out={study}")
    memreel("score", f"out={study}")
    memreel("analyze", study)
    gains = {name: diff["recall"]["diff"] for name, diff in analysis(study)["diff"].items()}
    assert gains["recency_b3"] > 0.1 and gains["blanked_b3"] == 0


def test_exact_knows_entities_states_and_strangers(memreel, tmp_path):
    story = f"stories={write_json(tmp_path / 't.json', skeleton())}"
    memreel("rollout", story, "video.frames=2", "out=a")
    memreel("score", "out=a")
    memreel("analyze", "a")
    counts = analysis(tmp_path / "a")["counts"]["none"]["tale"]["2026"]
    assert counts["first_appearance"] == [5, 5] and counts["state_change"] == [1, 1]
    assert counts["persist_all"] == [0, 1] and counts["temporal"] == [0, 1]
    memreel("rollout", story, NOISE, "out=b")
    assert "judge=exact reads only" in memreel("score", "out=b", ok=False).error


def counts_of(memreel, tmp_path, story):
    path = write_json(tmp_path / "t.json", story)
    memreel("rollout", f"stories={path}", "video.frames=2", "out=a")
    memreel("score", "out=a")
    memreel("analyze", "a")
    named = list(confusions(load_stories(path)[0].gold))
    return analysis(tmp_path / "a")["counts"]["none"]["tale"]["2026"], named


@pytest.mark.parametrize(
    ("lost", "other"),
    [("A green boat, for oars.", "A green boat, for sails."), ("A {} boat.", "A boat, for sails.")],
)
def test_exact_abstains_on_entities_that_are_painted_alike(memreel, tmp_path, lost, other):
    story = skeleton()
    story["entities"]["E3"]["appearance"] = lost.format(natural_colour("boat"))
    story["entities"]["E6"] |= {"name": "second boat", "appearance": other}
    story["scenes"][0]["actions"][3]["action"] = "A second boat drifts by."
    counts, named = counts_of(memreel, tmp_path, story)
    assert named == ["boat and second boat"] and counts["abstentions"][0] >= 2
    assert counts["avoid_ok"][0] == counts["avoid_ok"][1] > 0
    assert counts["false_friend_confusion"] == [0, 1]


@pytest.mark.parametrize(
    "later", ["A girl in a red coat, with a scar.", "A scarred girl in red clothes."]
)
def test_exact_abstains_on_a_change_that_is_not_painted(memreel, tmp_path, later):
    story = skeleton()
    story["entities"]["E1"]["states"]["old"] = later
    counts, named = counts_of(memreel, tmp_path, story)
    assert named == ["the states young and old of Ada"] and "state_change" not in counts
    assert counts["first_appearance"] == [5, 5] and not counts.get("stale_look", [0])[0]
    assert "follow-up question" in str(analysis(tmp_path / "a"))
