"""Pictures that a story is given, from their files to the tables."""

import json
import shutil
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

from analysis.measure_files import measured
from analysis.measures.given_likeness import GivenLikeness
from generators import CutoutPainter
from stories import MemreelError, load_stories
from testbed import find_runs
from testbed.video.photos import read_photo
from tests.support.data import ROOT, skeleton, write_json
from tests.support.manual import blocks
from tests.support.readers import LITERAL_READER
from tests.support.runs import NOISE, PARTS, analysis, outcome

SMALL = ["video.frames=2", "video.fps=1"]
LISTING = """
from memreel import Reference

class Listing:
    def __init__(self):
        self.prompts, self.asked = [], None

    def select(self, shot, budget):
        self.asked = shot.index
        assert shot.index == len(self.prompts)
        return [Reference(i, 1.5) for i, p in enumerate(self.prompts) if p.startswith("Ada（")][:1]

    def observe(self, shot, clip):
        assert self.asked == shot.index and clip.frames([0.1])
        self.prompts.append(shot.prompt)
"""


@pytest.fixture
def tale(tmp_path):
    document = skeleton()
    looks = {"E1": "Ada（A girl in a red coat）", "E2": "Bea（A girl in a blue coat）"}
    for eid, prompt in looks.items():
        CutoutPainter().paint(prompt, [], 0).image.save(tmp_path / f"{eid}.png")
        document["entities"][eid]["pictures"] = [f"{eid}.png"]
    return f"stories={write_json(tmp_path / 'tale.json', document)}"


def by_condition(out="runs/default"):
    return {run.manifest.condition: run for run in find_runs(out)}


def pointers(run):
    return [[reference.shot for reference in record.references] for record in run.records]


def test_a_story_pairs_with_and_without_its_pictures(memreel, tale):
    memreel("rollout", "-m", "memory=none,recency", "pictures=null,false", tale, *SMALL)
    memreel("rollout", "-m", "memory=cast,last_seen", tale, *SMALL)
    runs = by_condition()
    assert set(runs) == {
        "none",
        "recency_b3",
        "recency_b3_pictures-false",
        "cast_b3",
        "last_seen_b3",
    }
    assert pointers(runs["recency_b3"])[0] == [-1, -2]
    assert pointers(runs["recency_b3_pictures-false"])[0] == []
    assert pointers(runs["cast_b3"])[:3] == [[-2], [-1], []]
    assert pointers(runs["last_seen_b3"])[1] == [-1, 0]
    assert len({tuple(r.seed for r in run.records) for run in runs.values()}) == 1
    given, handed = Image.open("E1.png"), runs["cast_b3"].reference_images(0)[0]
    assert np.abs(np.asarray(given.resize(handed.size), float) - handed).mean() < 2

    memreel("attribute", "runs/default")
    memreel("analyze", "runs/default")
    result = analysis("runs/default")
    assert {facts["shots"] for facts in result["conditions"].values()} == {
        len(runs["none"].records)
    }
    assert result["point"]["cast_b3"]["ref_precision"] == 1
    # Ada grows old, and her picture does not.
    assert result["point"]["cast_b3"]["ref_outdated"] > 0
    memreel(
        "branch",
        "runs/default/cast_b3",
        "--shots",
        "1",
        "--onward",
        "1",
        "--references",
        "same,none,policy:recency",
    )


def test_a_memory_that_knows_nothing_of_pictures_finds_them(memreel, tale, tmp_path):
    (tmp_path / "listing.py").write_text(LISTING)
    (tmp_path / "last_named.py").write_text(blocks("tutorial.md", "python")[0])
    memreel("rollout", "-m", "memory=listing.py,last_named.py", tale, NOISE, "shots=2")
    other = [
        f"memory.python={sys.executable}",
        f"memory.target={ROOT}/examples/other_environment.py:FirstAndLast",
    ]
    memreel("rollout", "memory=process", *other, tale, NOISE, "shots=2", "name=other")
    runs = by_condition()
    assert pointers(runs["listing_b3"]) == [[-2], [-2]]
    assert pointers(runs["last_named_b3"]) == [[-2], [-1]]
    assert pointers(runs["other"])[0][0] == -1


@pytest.mark.parametrize("memory", ["bm25", f"{PARTS}:Counting"])
def test_a_run_resumes_repairs_and_knows_its_pictures(memreel, tale, tmp_path, memory):
    job = ["rollout", f"memory={memory}", tale, NOISE]
    memreel(*job, "out=whole")
    memreel(*job, "shots=3", "out=broken")
    (run,) = find_runs("broken")
    (run.folder / run.records[0].references[0].image).unlink()
    next(run.folder.glob("given/*.mp4")).write_bytes(b"damaged")
    memreel(*job, "out=broken")
    assert outcome("broken") == outcome("whole")

    ImageOps.mirror(Image.open("E1.png")).save("E1.png")
    assert "other pictures" in memreel(*job, "out=broken", ok=False).error
    (tmp_path / "E1.png").unlink()
    memreel("rollout", "like=whole", "memory=cast")
    assert pointers(by_condition("whole")["cast_b3"])[0] == [-2]


def test_a_list_of_prompts_takes_a_folder(memreel, tmp_path):
    (tmp_path / "plain.txt").write_text(
        "Old Tom waves.\nAdam meets Ada and Old Tom.\nAdam leaves.\n"
    )
    for name in ("ada/1.JPG", "ada/2.jpg", "old_tom.png", "ada/.hidden.png"):
        (path := tmp_path / "my cast" / name).parent.mkdir(exist_ok=True, parents=True)
        Image.effect_noise((40, 60), len(name) + ord(path.name[0])).save(path)
    job = ["rollout", "memory=cast", "stories=plain.txt", NOISE]
    assert "Add pictures=" in memreel(*job, ok=False).error
    memreel(*job, "pictures=my cast")
    (run,) = find_runs("runs/default")
    captions = [[reference.caption for reference in record.references] for record in run.records]
    assert captions == [["Old Tom"], ["Ada", "Old Tom", "Ada"], []]

    shutil.copy("my cast/old_tom.png", "my cast/Adda.png")
    assert "Adda" in memreel(*job, "pictures=my cast", ok=False).error
    (tmp_path / "my cast/Adda.png").rename("my cast/Adam.png").write_text("no picture")
    assert "Adam.png is damaged" in memreel(*job, "pictures=my cast", "out=new", ok=False).error
    assert not (tmp_path / "new").exists()


def test_a_phones_photo_is_upright_opaque_and_says_nothing_of_its_place(tmp_path):
    sideways, exif = Image.new("RGB", (8064, 6048), "blue"), Image.Exif()
    sideways.paste("red", (0, 0, 4032, 6048))
    exif[0x0112], exif[0x010E] = 6, "at home"
    sideways.save(tmp_path / "phone.jpg", exif=exif)
    photo = read_photo(tmp_path / "phone.jpg")
    assert photo.size == (960, 1280) and not photo.info
    assert photo.getpixel((900, 10))[0] > 240 and photo.getpixel((10, 1270))[2] > 240

    Image.new("RGBA", (33, 1001), (255, 0, 0, 0)).save(tmp_path / "thin.png")
    thin = read_photo(tmp_path / "thin.png")
    assert thin.size == (252, 1002) and thin.getcolors() == [(252 * 1002, (128, 128, 128))]
    Image.fromarray(np.full((9, 9), 0x4000, np.uint16)).save(tmp_path / "deep.png")
    assert read_photo(tmp_path / "deep.png").getpixel((4, 4)) == (64, 64, 64)


def test_vistorybench_as_it_ships(tmp_path):
    def both(english, chinese):
        return {"en": english, "ch": chinese}

    fox = {
        "name_en": "Fox",
        "name_ch": "狐狸",
        "prompt_en": "a red fox",
        "prompt_ch": "红狐狸",
        "tag": "non_human",
    }
    shot = {
        "index": 1,
        "Setting Description": both("A wood", "树林"),
        "Plot Correspondence": both("Fox runs", "狐狸跑"),
        "Static Shot Description": both("Mid leap", "跳"),
        "Shot Perspective Design": both("Wide", "远景"),
        "Characters Appearing": both(["Fox", "A crowd"], ["狐狸", "人群"]),
    }
    (folder := tmp_path / "ViStoryBench/01/image/Fox/more").mkdir(parents=True)
    Image.new("RGB", (8, 8), "red").save(folder / "00.jpg")
    document = {"Story_type": both("Fable", "寓言"), "Characters": {"Fox": fox}, "Shots": [shot]}
    (tmp_path / "ViStoryBench/01/story.json").write_text(json.dumps(document), "utf-8-sig")

    (story,) = load_stories(tmp_path)
    assert (story.id, story.prompts[0].text) == ("01", "Wide;Fox runs;Mid leap;A wood")
    assert [entry.eid for entry in story.gold.segments[0].cast] == ["Fox"]
    assert [picture.prompt for picture in story.pictures] == ["Fox（a red fox）"]
    (story,) = load_stories(tmp_path, prompt_mode="description_provided")
    assert story.prompts[0].text == "Wide;Fox runs;Mid leap;Fox is a red fox;A wood"
    assert load_stories(tmp_path, language="zh")[0].pictures[0].prompt == "狐狸（红狐狸）"


def test_a_missing_picture_is_named_and_none_is_lost_in_compiling(memreel, tale, tmp_path):
    assert (
        "has pictures" in memreel("story", "compile", "tale.json", "--out", "built", ok=False).error
    )
    (tmp_path / "built/gt_source").mkdir(parents=True)
    for name in ("tale.json", "E1.png", "E2.png"):
        shutil.copy(name, "built/gt_source")
    memreel("story", "compile", "built", "--out", "built")
    assert len(load_stories("built")[0].pictures) == 2
    (tmp_path / "E2.png").unlink()
    with pytest.raises(MemreelError, match=r"E2\.png does not exist"):
        load_stories("tale.json")


class Halves:
    """A locator and an encoder for pictures that are one colour on each side."""

    def candidates(self, image, queries):
        boxes = [(0.1, 0.1, 0.4, 0.9), (0.6, 0.1, 0.9, 0.9)]
        return [box for box in boxes if any(image.getpixel((box[0] * image.width, 8)))]

    def locate(self, image, queries):
        return [None]

    def embed_images(self, images):
        colours = np.array([i.getpixel((i.width // 2, i.height // 2)) for i in images], np.float32)
        return colours / np.linalg.norm(colours, axis=1, keepdims=True)


def test_a_look_alike_cannot_cover_for_a_missed_character(tmp_path):
    document = skeleton()
    for eid, colour in (("E1", (250, 0, 0)), ("E2", (250, 60, 0))):
        Image.new("RGB", (16, 16), colour).save(tmp_path / f"{eid}.png")
        document["entities"][eid]["pictures"] = f"{eid}.png"
    ada, bea = ((p,) for p in load_stories(write_json(tmp_path / "s.json", document))[0].pictures)
    measure, frame = GivenLikeness(Halves(), Halves()), Image.new("RGB", (100, 16))
    assert measure.matched(frame, [ada, bea]) == {}
    frame.paste((250, 0, 0), (0, 0, 50, 16))
    assert {
        who: round(found[0], 3) for who, found in measure.matched(frame, [ada, bea]).items()
    } == {ada: 1}


@pytest.mark.models
def test_likeness_is_measured_and_the_ledger_starts_from_pictures(memreel, tale, visit, tmp_path):
    memreel("rollout", "-m", "memory=none,cast,ledger", LITERAL_READER, tale, *SMALL, "shots=6")
    assert pointers(by_condition()["ledger_b3"])[0] == [-2]
    memreel("score", "measures=[identity]")
    memreel("analyze", "runs/default")
    point = analysis("runs/default")["point"]
    assert point["cast_b3"]["given_likeness"] > point["none"]["given_likeness"] > 0
    assert point["cast_b3"]["given_pasting"] > 0.5 and point["none"]["given_likeness_changed"] < 1
    memreel("report", "runs/default")
    chip = visit(tmp_path / "runs/default").locator("#cards .take").first.get_by_text("Ada: ").first
    (unit, *_) = measured(by_condition()["none"], "identity")[1][0]["values"]["given"]
    assert chip.inner_text().endswith(f"likeness {unit['likeness']:.2f}") and unit["name"] == "Ada"


def test_the_report_and_a_shared_copy_show_them(memreel, tale, page, tmp_path):
    memreel("rollout", "memory=cast", tale, *SMALL, "shots=2")
    memreel("report", "runs/default")
    memreel("share", "runs/default", "--out", "copy")
    for study in ("runs/default", "copy"):
        page.goto((tmp_path / study / "report/index.html").as_uri())
        page.get_by_text("given picture of Bea").wait_for()
        assert page.locator(".given figcaption").all_inner_texts() == ["Ada", "Bea"]
        page.locator(".given img").first.scroll_into_view_if_needed()
        page.wait_for_function("document.querySelector('.given img').naturalWidth > 0")


@pytest.mark.models
def test_without_gold_too_the_measure_takes_another_detector_than_the_ledger(memreel, tmp_path):
    (tmp_path / "cast").mkdir()
    CutoutPainter().paint("Ada（A woman in red） waits.", [], 0).image.save(
        tmp_path / "cast/Ada.png"
    )
    (tmp_path / "p.txt").write_text("Ada waits.\n")
    memreel("rollout", "memory=ledger", LITERAL_READER, "stories=p.txt", "pictures=cast", *SMALL)
    memreel("score", "measures=[identity]", LITERAL_READER)
    assert "may flatter it" not in memreel("analyze", "runs/default").err
    memreel("score", "measures=[identity]", LITERAL_READER, "locator=detr")
    assert "may flatter it" in memreel("analyze", "runs/default").err
