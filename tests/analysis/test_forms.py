"""The labelling and review pages, in a real browser."""

import csv
import json
import os
import random
import shlex
import shutil
from functools import partial

import pytest
from playwright.sync_api import expect

from stories import load_stories
from stories.names import is_named
from tests.support.chat_server import everyone_present, serving
from tests.support.films import seeing, write_film
from tests.support.runs import analysis

NO_STORAGE = "Object.defineProperty(window, 'localStorage', {get() { throw new Error('denied'); }})"


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def save(page, path):
    with page.expect_download() as download:
        press(page, "s")
    download.value.save_as(path)
    return path


@pytest.fixture
def sheet(memreel, study, tmp_path):
    memreel("sheet", study, "--sample", 2, "--out", "labels")
    return (tmp_path / "labels/label.html").as_uri(), len(read(tmp_path / "labels/sheet.csv"))


def test_a_sample_is_labelled_by_keyboard(memreel, study, tmp_path, page):
    memreel("sheet", study, "--sample", 2, "--out", "labels")
    blank = read(tmp_path / "labels/sheet.csv")
    page.goto((tmp_path / "labels/label.html").as_uri())
    for key in ("u", "ArrowUp", "y", "u"):
        page.keyboard.press(key)
    page.once("dialog", lambda dialog: dialog.accept())
    page.reload()
    for _ in blank[2:]:
        page.keyboard.press("n")
    assert "Clip 2 of 2. All are answered" in page.inner_text("#progress")
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(tmp_path / "labels.csv")
    answers = ["yes", "unsure", *["no"] * len(blank[2:])]
    expected = [row | {"present": word} for row, word in zip(blank, answers, strict=True)]
    assert read(tmp_path / "labels.csv") == expected


def test_an_older_tab_erases_nothing(sheet, browser, tmp_path):
    address, size = sheet
    with browser.new_context() as context:
        older, newer = context.new_page(), context.new_page()
        older.goto(address), newer.goto(address)
        press(newer, *"y" * size)
        expect(older.locator("#progress")).to_contain_text("All are answered")
        press(older, "n")
        newer.close()
        saved = read(save(older, tmp_path / "saved.csv"))
    assert [row["present"] for row in saved] == ["no", *["yes"] * (size - 1)]


def test_without_storage_a_saved_file_carries_the_work(sheet, page, tmp_path):
    address, size = sheet
    page.add_init_script(NO_STORAGE)
    page.goto(address)
    expect(page.locator("#no-storage")).to_be_visible()
    press(page, "y", "n")
    assert not page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    saved = save(page, tmp_path / "saved.csv")
    page.reload()
    page.locator("#load").set_input_files(saved)
    expect(page.locator("#progress")).to_contain_text(f"{size - 2} answers left")


def test_a_low_window_a_skipped_entry_and_missing_clips(sheet, page, tmp_path):
    address, size = sheet
    page.set_viewport_size({"width": 1000, "height": 330})
    page.goto(address)
    press(page, "ArrowDown")
    for _ in range(size - 1):
        expect(page.locator("[aria-current=true]")).to_be_in_viewport()
        press(page, "y")
    expect(page.locator("#progress")).to_have_text("Clip 1 of 2. 1 answers left.")
    press(page, "ArrowRight", "g")
    expect(page.locator("li").first).to_have_attribute("aria-current", "true")
    save(page, tmp_path / "saved.csv")
    shutil.rmtree(tmp_path / "labels/clips")
    page.reload()
    expect(page.locator("#no-clip")).to_be_visible()
    press(page, "y")
    expect(page.locator("#progress")).to_contain_text("1 answers left")


def test_the_printed_lines_lead_to_a_report_that_the_correction_leads(
    memreel, study, page, visit, tmp_path
):
    def follow(said):
        (line,) = [line for line in said.err.splitlines() if line.startswith("Next: memreel")]
        return memreel(*shlex.split(line)[2:])

    with serving(everyone_present) as server:
        memreel("score", study, "judge=vlm", f"judge.url={server.url}", "judge.frames=1")
    said = memreel("sheet", study, "--sample", 4)
    page.goto((tmp_path / "labels/label.html").as_uri())
    press(page, *["y", "y", "n"] * (len(read(tmp_path / "labels/sheet.csv")) // 3 + 1))
    saved = save(page, tmp_path / "labels/labels.csv")
    follow(follow(follow(said)))
    found = analysis(study)
    assert found["judge"] == "vlm" and found["point"]["none"]["recall"] == 1
    corrected = found["corrected"]["point"]["none"]["recall"]

    again = shutil.copy(saved, tmp_path / "labels (1).csv")
    memreel("score", study, "judge=answers", f"judge.path={again}")
    memreel("report", study)
    memreel("share", study, "--out", "copy")
    for folder in (study, tmp_path / "copy"):
        expect(visit(folder).locator("#headline")).to_contain_text("Recall (corrected)")
        expect(page.locator("#answer")).to_contain_text("corrected with a labelled sample")
        cell = page.locator("#headline td").first
        expect(cell.locator("a")).to_have_text(f"{corrected:.3f}")
        expect(cell).to_contain_text("by the judge alone: 1.000")


def test_two_sheets_of_one_sample_keep_their_answers_apart(sheet, memreel, study, page, tmp_path):
    address, size = sheet
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(address)
    press(page, "y", "y")
    shutil.copytree(tmp_path / "labels", tmp_path / "copy")
    (tmp_path / "labels").rename(tmp_path / "first")
    memreel("sheet", study, "--sample", 2, "--out", "labels")
    for folder in ("copy", "labels"):
        page.goto((tmp_path / folder / "label.html").as_uri())
        expect(page.locator("#progress")).to_contain_text(f"{size} answers left")


def test_a_saved_file_gives_its_newer_answers_and_the_page_says_so(sheet, page, tmp_path):
    def load(time):
        os.utime(theirs, (time, time))
        page.locator("#load").set_input_files(theirs)
        return page.locator("#loaded")

    def answers():
        return [row["present"] for row in read(save(page, tmp_path / "saved.csv"))[:4]]

    page.goto(sheet[0])
    press(page, "y", "y")
    rows = read(tmp_path / "labels/sheet.csv")[:5]
    for row, word in zip(rows, ("Yes", "NO", "n", "perhaps", "no"), strict=True):
        row["present"] = word
    rows[4]["condition"] = "x0123456789"
    with (theirs := tmp_path / "excel.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";", quoting=csv.QUOTE_ALL)
        writer.writeheader()
        writer.writerows(rows)
    expect(load(1)).to_contain_text(
        "Took 1 of the 5 answers in excel.csv. Here already: 1. Left, since the answer here is "
        "newer: 1. Not about this sheet's clips: 1. Not yes, no or unsure: 1."
    )
    assert answers() == ["yes", "yes", "no", ""]
    expect(load(2**32)).to_contain_text("In place of older answers here: 1.")
    assert answers() == ["yes", "no", "no", ""]
    page.get_by_text("Use the older answers instead").click()
    assert answers() == ["yes", "yes", "no", ""]
    theirs.write_text("shopping list")
    expect(load(1)).to_contain_text("excel.csv holds no answers")


@pytest.fixture
def annotate(memreel, page, tmp_path):
    """Open the review of a drafted film, and return a function that repeats the command."""
    words = ["annotate", write_film(tmp_path / "home.mp4"), "--out", "d"]
    with serving(seeing) as server:
        memreel(*words, f"drafter.url={server.url}")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto((tmp_path / "d/review.html").as_uri())
    return partial(memreel, *words)


def cast_on(page):
    return page.locator("li:has([aria-pressed=true]) span").evaluate_all(
        "spans => spans.map((span) => span.firstChild.data)"
    )


def test_a_segment_is_corrected_by_keyboard(annotate, page, tmp_path):
    press(page, "ArrowDown", "Space", "e", "Control+a")
    page.keyboard.type("Ada <b>sees</b> him.")
    page.reload()
    expect(page.get_by_label("Action")).to_have_value("Ada <b>sees</b> him.")
    press(page, "Enter", "ArrowRight", *["Enter"] * 6)
    expect(page.locator("#progress")).to_contain_text("0 to 3 s. 1 left")
    expect(page.locator("#findings")).to_contain_text("Its action does not name Bo.")
    decisions = json.loads(save(page, tmp_path / "d/decisions.json").read_text())["decisions"]
    assert len(decisions) == 6
    assert "does not name Bo" in annotate("--sign", "person", ok=False).error

    page.reload()
    expect(page.locator("#progress")).to_contain_text("0 to 3 s. 1 left")
    press(page, "m", "Enter")
    expect(page.locator("#progress")).to_contain_text("All are reviewed")
    save(page, tmp_path / "d/decisions (1).json")
    annotate("--sign", "person")
    (story,) = load_stories(tmp_path / "d")
    assert story.prompts[0].text == "Ada <b>sees</b> him." and len(story.gold.segments[0].cast) == 2
    assert story.gold.annotation.presence_error.wrong == 1


def test_the_page_accepts_no_mention_that_the_freeze_would_refuse(annotate, page):
    roll = random.Random(0)
    names = ["Ada", "Zoë", "O'Neil", "R2", "小明", "철수", "Mr. (X)"]
    around = ["", "", " ", " ", *"añ_.,:;'’\"(-5和ア는。", "'s", "'t", ". ", "\u0301"]
    cases = [
        (name, "".join([*roll.choices(around, k=2), spelt(name), *roll.choices(around, k=2)]))
        for name in names
        for spelt in (str, str.upper)
        for _ in range(200)
    ]
    usual = [("Ada", "It is ADA's."), ("O'Neil", "“O’Neil, go!”"), ("小明", "他和小明跑")]
    found = page.evaluate("cases => cases.filter((pair) => isNamed(...pair))", [*cases, *usual])
    assert [pair for pair in found if not is_named(*pair)] == []
    assert {*usual} <= {*map(tuple, found)}


def test_a_missed_entity_is_added_on_the_page(annotate, page, tmp_path):
    press(page, "a")
    page.keyboard.type("bo\n")
    expect(page.locator("#added")).to_contain_text("Choose another name")
    page.get_by_label("Name").fill("Sam's <cat>")
    page.get_by_label("Look").fill("grey")
    press(page, "Enter", "m", "Enter", "ArrowDown", "ArrowDown", "Space", "m", *["Enter"] * 5)
    save(page, tmp_path / "d/decisions.json")
    annotate("--sign", "person")
    gold = load_stories(tmp_path / "d")[0].gold
    assert (gold.entities["char_003"].name, gold.entities["char_003"].appearance) == (
        "Sam's <cat>",
        "grey",
    )
    assert ["char_003" in {e.eid for e in s.cast} for s in gold.segments[:3]] == [True, True, False]
    draft = tmp_path / "d/draft.json"
    draft.write_text(draft.read_text().replace("Sam's <cat>", "Tom"))
    annotate("--sign", "person")
    page.reload()
    assert cast_on(page) == ["Ada", "Tom"] and page.locator("li").count() == 3


def test_an_edit_of_the_draft_keeps_the_unsaved_review(annotate, page, tmp_path):
    press(page, "Enter", "Enter", "Space", "Enter")
    draft = json.loads((path := tmp_path / "d/draft.json").read_text())
    draft["props"].append({"prop_id": "prop_001", "name": "cup"})
    first, second, *_ = draft["screenplay"]["scenes"][0]["visual_segments"]
    first["action"] = "Ada bows."
    second |= {"action": "Bo has a cup.", "present_entity_ids": ["char_002", "prop_001"]}
    path.write_text(json.dumps(draft))
    annotate()
    page.reload()
    expect(page.locator("#progress")).to_contain_text("3 to 6 s. 4 left")
    expect(page.locator("#findings")).to_contain_text("draft.json was edited")
    press(page, *["Enter"] * 4)
    save(page, tmp_path / "d/decisions.json")
    annotate("--sign", "person")
    (story,) = load_stories(tmp_path / "d")
    assert [p.text for p in story.prompts[:2]] == ["Ada bows.", "Bo has a cup."]
    casts = [[entry.eid for entry in s.cast] for s in story.gold.segments[1:3]]
    assert casts == [["char_002", "prop_001"], ["char_002"]]


def test_space_and_enter_belong_to_the_focused_control(annotate, page):
    page.wait_for_function("!video.paused && video.readyState > 2")
    page.locator("video").focus()
    press(page, "Space")
    assert page.evaluate("video.paused") and cast_on(page) == ["Ada"]
    page.locator("li button").last.focus()
    press(page, "Enter")
    assert cast_on(page) == ["Ada", "Bo"]
    press(page, "Space")
    assert cast_on(page) == ["Ada"]
    page.locator("#confirm").focus()
    press(page, "Space")
    expect(page.locator("#progress")).to_contain_text("3 to 6 s. 5 left")
    press(page, "ArrowLeft")
    assert cast_on(page) == ["Ada"]
    press(page, "Space")
    assert cast_on(page) == []
