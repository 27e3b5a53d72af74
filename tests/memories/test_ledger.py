"""The ledger with the real encoder, on painted clips and on film."""

from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from adapters import TextFrameEncoder
from adapters.models.detr import Detr
from adapters.models.locators import ContrastLocator, DetrLocator
from adapters.models.regions import is_flat_artwork, overlap
from generators import CutoutPainter
from generators.cutout.recognition import see
from memories import Ledger
from memories.ledger.memory import IDEAS
from testbed import Clip, Shot
from testbed.loop.references import cut_references
from testbed.video.encode import write_clip
from tests.support.data import write_json
from tests.support.readers import LITERAL_READER, ScriptedReader
from tests.support.runs import analysis, outcome

ADA = "Ada（A woman with black hair, in a red coat）"
OLD_ADA = "Ada（A woman with white hair, in a blue robe and a yellow crown）"
BO = "Bo（A man with a black beard, in a green jacket and a cap）"
STORY = [
    f"On the beach（A yellow beach）, {ADA} waits.",
    f"{BO} rings a bell（A yellow bell）.",
    f"{OLD_ADA} returns.",
    "Cy（A boy in an orange shirt） drowns.",
]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return TextFrameEncoder("google/siglip2-base-patch16-224", cache=tmp_path_factory.mktemp("c"))


@pytest.fixture
def ledger_after(encoder, tmp_path):
    def play(prompts, painted=None, without=None):
        ledger = Ledger(ScriptedReader(), ContrastLocator(encoder), encoder, without=without)
        for index, prompt in enumerate(prompts):
            keyframe = CutoutPainter().paint((painted or prompts)[index], [], 0).image
            write_clip(tmp_path / f"{index}.mp4", np.asarray(keyframe)[None], 1)
            ledger.observe(Shot(index, prompt), Clip.open(tmp_path / f"{index}.mp4"))
        return ledger

    return play


def picks(ledger, prompt, budget=3):
    return [(r.caption, r.shot, r.box is not None) for r in ledger.select(Shot(9, prompt), budget)]


ADA_NOW, BO_ALONE, BEACH = ("Ada", 2, True), ("Bo", 1, True), ("beach", 0, False)
#: A prompt, a budget, and the picks with the idea and without it.
CASES = {
    "crops": ("Bo nods.", 1, [BO_ALONE], [("Bo", 1, False)]),
    "departures": ("Cy waves.", 1, [BEACH], [("Cy", 3, True)]),
    "hearsay": ("Nobody thinks of Bo.", 1, [BEACH], [BO_ALONE]),
    "current_looks": ("Ada nods.", 1, [ADA_NOW], [("Ada, beach", 0, False)]),
    "flashbacks": ("Flashback: Ada nods.", 2, [("Ada", 0, True), BEACH], [ADA_NOW, BEACH]),
    "deference": ("Bo（A bald man in a robe） nods.", 1, [BEACH], [BO_ALONE]),
    "places": ("The beach lies empty.", 1, [BEACH], [ADA_NOW]),
    "carrying": ("Waves break.", 1, [BEACH], []),
    "sharing": ("Flashback: Ada waits.", 1, [("Ada, beach", 0, False)], [("Ada", 0, True)]),
    "lingering": ("Waves break.", 4, [BEACH, ADA_NOW, BO_ALONE, ("bell", 1, True)], [BEACH]),
    "faces": (
        "Bo（A bald man in a robe） nods.",
        2,
        [BEACH, ("Bo's face", 1, True)],
        [BEACH, ("bell", 1, True)],
    ),
}


@pytest.mark.parametrize("idea", [idea for idea in IDEAS if idea not in ("checks", "views")])
def test_each_idea_and_its_ablation(ledger_after, idea):
    prompt, budget, with_it, without_it = CASES[idea]
    assert picks(ledger_after(STORY), prompt, budget) == with_it
    assert picks(ledger_after(STORY, without=idea), prompt, budget) == without_it


def test_a_bad_rendering_does_not_become_the_look(ledger_after):
    asked, painted = [STORY[0], STORY[2]], [STORY[0], STORY[0]]
    assert picks(ledger_after(asked, painted, "places"), "Ada nods.", 1) == []
    unchecked = ledger_after(asked, painted, ["places", "checks"])
    assert picks(unchecked, "Ada nods.", 1) == [("Ada", 1, True)]
    redone = ledger_after([*asked, "Ada sits."], [*painted, STORY[2]], "places")
    assert picks(redone, "Ada nods.", 1) == [ADA_NOW]


def test_people_win_a_short_budget(ledger_after):
    ledger = ledger_after(STORY)
    prompt = "On the beach, the bell wakes Bo and Ada."
    assert [name for name, _, _ in picks(ledger, prompt)] == ["bell", "Bo", "Ada"]
    assert [name for name, _, _ in picks(ledger, prompt, 2)] == ["Bo", "Ada"]


def test_a_place_brings_nobody_along(ledger_after, tmp_path):
    (view,) = ledger_after(STORY).select(Shot(9, "The beach lies empty."), 1)
    clips = {0: Clip.open(tmp_path / "0.mp4")}
    whole, plate = (
        see([cut_references([r], clips)[0].image])[0] for r in (replace(view, hide=()), view)
    )
    assert whole.figures and not plate.figures and plate.place == whole.place


@pytest.mark.models
def test_it_recalls_without_raising_the_dead_and_resumes(memreel, tmp_path, visit):
    looks = {"A": ADA, "B": BO}
    entities = {
        e: {
            "name": text.split("（")[0],
            "kind": "character",
            "appearance": text.split("（")[1][:-1],
        }
        for e, text in looks.items()
    }
    death = [{"type": "remove", "eid": "B", "reason": "deceased"}]
    actions = [
        "Ada meets Bo.",
        {"action": "Bo dies beside Ada.", "events": death},
        {"action": "Ada weeps over Bo.", "present": ["A"]},
    ]
    scenes = [{"id": "S", "present": ["A", "B"], "actions": actions}]
    write_json(tmp_path / "s.json", {"story_id": "s", "entities": entities, "scenes": scenes})
    words = ["stories=s.json", "video.frames=2", "video.fps=1", "locator=contrast"]
    words.append(LITERAL_READER)
    memreel("rollout", "-m", "memory=none,recency,ledger", *words, "out=study")
    memreel("score", "out=study")
    memreel("analyze", "study")
    point = analysis(tmp_path / "study")["point"]
    found = {name: (rates["recall"], rates["avoid_ok"]) for name, rates in point.items()}
    assert found == {"none": (0.4, 1), "recency_b3": (1, 0), "ledger_b3": (1, 1)}

    for shots in (2, 3):
        memreel("rollout", "memory=ledger", *words, f"shots={shots}", "out=resumed")
    assert outcome(tmp_path / "resumed/ledger_b3") == outcome(tmp_path / "study/ledger_b3")
    memreel("report", "study")
    timeline = visit(tmp_path / "study", "entity=B").locator("#timeline")
    expect(timeline.locator(".record")).to_contain_text("Gone since shot 1")
    expect(timeline.locator(".crop video").first).to_be_visible()
    expect(timeline.locator("tr", has_text="recency").locator(".returned")).to_have_count(1)


def test_it_keeps_the_contract(memreel, tiny, tmp_path):
    memreel("check-memory", "memory=ledger", LITERAL_READER, "locator=contrast", tiny.encoders[1])
    assert "Use crops" in memreel("rollout", "memory=ledger", "memory.without=x", ok=False).error


def test_the_default_locator_tells_characters_apart_on_film(shared, encoder):
    film = Clip(shared / "footage/big_buck_bunny.mp4", 596, 0, (512, 288), "")
    (frame,) = film.frames([110])
    assert not is_flat_artwork(frame)
    assert is_flat_artwork(CutoutPainter().paint(STORY[0], [], 0).image)
    locator = DetrLocator(encoder, Detr("facebook/detr-resnet-50"))
    rabbit, butterfly = locator.locate(frame, ["a big white rabbit", "a purple butterfly"])
    assert overlap(rabbit, (0.18, 0.08, 0.88, 1)) > 0.7
    assert overlap(butterfly, (0.12, 0.13, 0.33, 0.44)) > 0.7


def test_an_unconvincing_crop_gives_way_to_a_later_one(shared, encoder, tmp_path):
    film = Clip(shared / "footage/big_buck_bunny.mp4", 596, 0, (512, 288), "")
    ledger = Ledger(
        ScriptedReader(), DetrLocator(encoder, Detr("facebook/detr-resnet-50")), encoder
    )
    story = ["Bunny (a huge white rabbit with thick fur and long ears) sleeps.", "Bunny breathes."]
    sources = []
    # At first he is hidden in his burrow, beside a pale rock.
    for index, frame in enumerate(film.frames([40.5, 60])):
        write_clip(tmp_path / f"{index}.mp4", np.asarray(frame)[None], 1)
        ledger.observe(Shot(index, story[index]), Clip.open(tmp_path / f"{index}.mp4"))
        sources.append([r.shot for r in ledger.select(Shot(index + 1, "Bunny smiles."), 1)])
    assert sources == [[0], [1]]


@pytest.mark.parametrize(
    ("moments", "without", "views"),
    [([110, 60, 110], None, 2), ([110, 60, 110], "views", 1), ([110, 110, 110], None, 1)],
)
def test_a_second_view_must_differ(shared, encoder, tmp_path, moments, without, views):
    film = Clip(shared / "footage/big_buck_bunny.mp4", 596, 0, (512, 288), "")
    frames = [np.asarray(film.frames([moment])[0]) for moment in moments]
    write_clip(tmp_path / "0.mp4", np.stack(frames), 1)
    locator = DetrLocator(encoder, Detr("facebook/detr-resnet-50"))
    ledger = Ledger(ScriptedReader(), locator, encoder, without=without)
    ledger.observe(Shot(0, "Bunny (a big white rabbit) waits."), Clip.open(tmp_path / "0.mp4"))
    assert [r.caption for r in ledger.select(Shot(1, "Bunny smiles."), 3)] == ["Bunny"] * views
