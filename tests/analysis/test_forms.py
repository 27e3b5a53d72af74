"""The labelling and review pages, in a real browser."""

import csv
import json
import shlex
import shutil

import pytest
from playwright.sync_api import expect

from stories import load_stories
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
        expect(visit(folder).locator("#opening")).to_contain_text("Recall (corrected)")
        cell = page.locator("#headline td").first
        expect(cell.locator("a")).to_have_text(f"{corrected:.3f}")
        expect(cell).to_contain_text("by the judge alone: 1.000")


def test_a_segment_is_corrected_by_keyboard(memreel, page, tmp_path):
    annotate = ["annotate", write_film(tmp_path / "home.mp4"), "--out", "d"]
    with serving(seeing) as server:
        memreel(*annotate, f"drafter.url={server.url}")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto((tmp_path / "d/review.html").as_uri())
    press(page, "ArrowDown", "Space", "e", "Control+a")
    page.keyboard.type("Ada <b>sees</b> him.")
    page.reload()
    expect(page.get_by_label("Action")).to_have_value("Ada <b>sees</b> him.")
    press(page, *["Enter"] * 6)
    decisions = json.loads(save(page, tmp_path / "d/decisions.json").read_text())["decisions"]
    assert len(decisions) == 6
    assert "does not name Bo" in memreel(*annotate, "--sign", "person", ok=False).error

    page.reload()
    expect(page.locator("#progress")).to_contain_text("0 to 3 s. 1 left")
    press(page, "m", "Enter")
    save(page, tmp_path / "d/decisions (1).json")
    memreel(*annotate, "--sign", "person")
    (story,) = load_stories(tmp_path / "d")
    assert story.prompts[0].text == "Ada <b>sees</b> him." and len(story.gold.segments[0].cast) == 2
    assert story.gold.annotation.presence_error.wrong == 1
