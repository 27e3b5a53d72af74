"""The report, in a real browser, opened from disk."""

import json
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import combinations

import pytest
from playwright.sync_api import expect

from memreel.cli import main
from tests.support.chat_server import completion, ids_in, serving
from tests.support.data import skeleton, write_json
from tests.support.runs import NOISE, analysis
from tests.support.videos import steady

MARKUP = "</script><img src=x onerror='document.title=1'><b>bold</b> &amp;"
SMALL = ["keyframe.tag_along=1", "video.frames=3", "video.fps=1"]


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    """Two seeds of one story. The study has been moved since its report was written."""
    folder = tmp_path_factory.mktemp("reported")
    story, out = write_json(folder / "t.json", skeleton()), str(folder / "study")
    words = ["memory=none,recency", "seed=1,2", f"stories={story}", *SMALL, f"out={out}"]
    for command in (["rollout", "-m", *words], ["score", out], ["analyze", out], ["report", out]):
        assert main(command) == 0
    return (folder / "study").rename(folder / "moved #1")


def shown(page):
    return page.locator(".shot .meta").all_inner_texts()


def test_a_rate_is_explained_and_leads_to_its_shots(reported, visit):
    page, found = visit(reported), analysis(reported)
    (seeds,) = found["counts"]["recency_b3"].values()
    hits, total = map(sum, zip(*(cell["avoid_ok"] for cell in seeds.values()), strict=True))
    expect(page.locator("#facts")).to_contain_text("1, 2")
    without = found["point"]["none"]["avoid_ok"]
    expect(page.locator("#answer")).to_contain_text(
        f"Avoid-OK ({without:.3f} to {hits / total:.3f})"
    )
    expect(page.locator("#answer")).to_contain_text("1 story cannot tell whether recency changes")
    cell = page.locator("#headline tr", has_text="recency").locator("td").last
    expect(cell).to_contain_text(f"{hits} of {total}")
    assert "Gap" not in page.inner_text("#answer") and "95%" not in page.inner_text("#results")
    definition = "Forbidden entities that are not seen. Higher is better."
    assert definition not in page.inner_text("body") and "_b3" not in page.inner_text("body")
    page.get_by_role("button", name="Definitions").click()
    assert page.inner_text("body").count(definition) == 1
    expect(page.locator("#definitions")).to_contain_text("Decoy")
    page.keyboard.press("Escape")
    cell.locator("a").click()
    page.locator("#filter").select_option(label="Only where Avoid-OK of recency fell short")
    expect(page.locator("#conditions input:checked")).to_have_count(2)
    expect(page.locator(".shot:not(:has(.verdict.returned))")).to_have_count(0)
    expect(page.locator(".violation .guilty").first).to_contain_text("Its source showed")


def test_the_choices_combine_and_apply_to_everything(reported, visit):
    page = visit(reported)
    (seeds,) = analysis(reported)["counts"]["none"].values()
    page.get_by_label("Seed").select_option("2")
    expect(page.locator("#headline")).to_contain_text("{} of {}".format(*seeds["2"]["recall"]))
    expect(page.locator("#answer")).to_contain_text("These rates are of seed 2 alone")
    expect(page.locator(".plot").first).to_be_hidden()
    page.locator("#filter").select_option("disagree")
    expect(page.locator(".shot .meta").first).not_to_contain_text("Shot 0")
    assert shown(page) and all("seed 2" in text and "Shot 0" not in text for text in shown(page))
    page.get_by_role("button", name="2 of 2 conditions").click()
    page.get_by_role("checkbox", name="recency").uncheck()
    expect(page.locator("#count")).to_have_text("No such shots")
    expect(page.locator("#filter :checked")).to_have_text("Conditions disagree (0)")
    page.get_by_label("Seed").select_option("")
    expect(page.locator("#answer")).to_have_text(
        "To compare a condition, tick it and its baseline."
    )
    expect(page.locator(".plot").first).to_be_visible()
    expect(page.locator("#results").get_by_text("no memory").first).to_be_visible()
    expect(page.locator("#results").get_by_text("recency").locator("visible=true")).to_have_count(0)


def test_the_first_screen_has_the_answer_a_table_a_plot_and_a_pair_of_shots(reported, visit):
    page = visit(reported)
    for part in ("#answer", "#headline", "#first svg[role=img]", "#pair"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    expect(page.locator("#pair h4")).to_have_text(["no memory", "recency"])
    left, right = page.locator("#pair .verdicts").all_inner_texts()
    assert left and right and left != right
    recall = analysis(reported)["point"]["recency_b3"]["recall"]
    assert f"recency: Recall {recall:.3f}" in " ".join(
        page.locator("#first svg title").all_text_contents()
    )


def test_tables_sort_and_keep_their_headers(reported, visit):
    page, point = visit(reported), analysis(reported)["point"]
    assert point["recency_b3"]["recall"] > point["none"]["recall"]
    for order in (["recency", "no memory"], ["no memory", "recency"]):
        page.locator("#headline").get_by_role("button", name="Recall").click()
        expect(page.locator("#headline tbody th")).to_have_text(order)
    page.get_by_text("Every metric", exact=True).click()
    page.locator("#metrics tr").last.scroll_into_view_if_needed()
    page.locator("#metrics .scroll").evaluate("box => box.scrollIntoView({block: 'end'})")
    expect(page.locator("#metrics thead th").last).to_be_in_viewport()
    expect(page.locator("#metrics tbody tr").nth(1)).not_to_be_in_viewport()


def test_the_controls_and_the_shots_heading_stay_in_view(reported, visit, page):
    page.set_viewport_size({"width": 390, "height": 500})
    shot = visit(reported).locator(".shot").nth(5)
    shot.locator(".take").last.evaluate("take => take.scrollIntoView({block: 'end'})")
    expect(shot.locator(".prompt").first).not_to_be_in_viewport()
    for part in (page.locator("#story"), page.locator("#filter"), shot.locator(".meta a")):
        expect(part).to_be_in_viewport(ratio=1)
    shot.locator(".take").last.locator("a.verdict").first.click()
    expect(page.locator("#timeline h3")).to_be_in_viewport()


def test_the_address_is_the_view(reported, visit):
    page = visit(reported, "filter=returned&at=shots")
    link = page.locator(".violation .references a").first
    _, source, seconds = link.inner_text().split("\n")[0].replace(",", "").split()[1:4]
    before = shown(page)
    for _ in range(2):
        link.click()
        reading = page.locator(".shot:has(.take.target) .meta a")
        expect(reading).to_have_text(f"Shot {source}")
        expect(reading).to_be_in_viewport()
        expect(page.locator(".take.target h4")).to_have_text("recency")
        page.wait_for_function(f"document.querySelector('.target video').currentTime == {seconds}")
        address, followed = page.url, shown(page)
        page.go_back()
        expect(page.locator(".shot .meta")).to_have_text(before)
    assert "seed=1" in address
    expect(visit(reported, address.partition("html#")[2]).locator(".shot .meta")).to_have_text(
        followed
    )
    expect(visit(reported, "story=other").locator("#problem")).to_contain_text("no story other")


def test_the_place_is_the_shot_being_read(reported, visit):
    page = visit(reported)
    sixth, seventh = (page.locator(".shot").nth(at).locator(".meta") for at in (5, 6))

    def read_the_sixth():
        sixth.evaluate("meta => meta.scrollIntoView()")
        page.wait_for_function("location.hash.includes('%2F5')")

    read_the_sixth()
    copied = page.url.partition("html#")[2]
    page.keyboard.press("j")
    expect(seventh).to_be_in_viewport()
    expect(page.locator(".shot").nth(5).locator(".prompt")).not_to_be_in_viewport()
    page.go_back()
    expect(sixth).to_be_in_viewport()
    page.locator(".shot").nth(5).locator("a.verdict").first.press("Enter")
    expect(page.locator(".shot").nth(5).locator("#timeline h3")).to_be_visible()
    expect(sixth).to_be_in_viewport()
    visit(reported, copied)
    expect(sixth).to_be_in_viewport()
    assert page.locator("a.verdict").first.evaluate("link => link.tabIndex") == 0


def test_odd_addresses_roundings_and_the_title(memreel, reported, visit, tmp_path):
    memreel("report", reported, "--out", "elsewhere/report")
    page = visit(tmp_path / "elsewhere", "place=tale/1/99&at=shots")
    expect(page.locator("#problem")).to_contain_text("no shot tale/1/99")
    assert page.title() == "moved #1 · Memreel"
    visit(reported, "place=tale/1/2&of=none&t=abc&at=shots")
    expect(page.locator("#problem")).to_have_text("This report has no moment abc.")
    values = [at / 32 for at in range(33)] + [0.0005, 0.2345]
    assert page.evaluate("values => values.map(fixed)", values) == [f"{v:.3f}" for v in values]


def test_a_camera_shows_its_first_view_beside_its_revisit(memreel, visit, tmp_path):
    memreel("rollout", "stack=room", "generator.width=64", "first=1", "out=a")
    memreel("score", "out=a", "metrics=[gate,colour_recovery]")
    memreel("revisit", "loop", "a/_revisit/videos", "--metrics", "gate", "--out", "a/other")
    memreel("share", "a", "--out", "copy")
    page = visit(tmp_path / "copy", "filter=revisit&at=shots")
    expect(page.locator("#cards figcaption")).to_have_text(
        [re.compile("First view"), re.compile("Revisit")]
    )
    for picture in ("#cards .views img", "#revisit-1 .views img"):
        assert page.locator(picture).first.evaluate(
            "i => { i.loading = 'eager'; return i.decode().then(() => i.naturalWidth); }"
        )
    meaning = page.locator("#definitions dt:text-is('memory_return_gate') + dd")
    expect(meaning).to_contain_text("Videos whose camera")
    assert "not scored" not in page.inner_text("#cards")


def test_by_keyboard_and_on_a_phone(reported, visit, page):
    page.set_viewport_size({"width": 360, "height": 700})
    visit(reported).get_by_role("button", name="Next").first.focus()
    for key, first, shot in (("Enter", 9, 8), ("k", 1, 7), ("j", 9, 8), ("p", 1, 0), ("j", 1, 1)):
        page.keyboard.press(key)
        expect(page.locator("#count")).to_contain_text(f"{first}–")
        expect(page.locator(".shot .meta").nth(shot % 8)).to_be_in_viewport()
        expect(page.get_by_role("button", name="Next").first).to_be_focused()
    page.get_by_text("Every metric", exact=True).click()
    page.get_by_text("What the judge was asked").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".scroll").evaluate_all(
        "all => all.every(t => t.scrollWidth <= t.clientWidth)"
    )


def test_a_clip_plays_and_seeks_under_a_plain_server(reported, page):
    handler = partial(SimpleHTTPRequestHandler, directory=reported)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/report/index.html#at=shots")
        page.locator("#cards video").first.click()
        video = "document.querySelector('#cards video')"
        page.wait_for_function(
            f"!{video}.paused && {video}.seekable.length && {video}.seekable.end(0) == 3"
        )
        server.shutdown()


def test_a_rebuild_under_an_open_page_is_named(memreel, study, visit):
    memreel("report", study)
    page = visit(study, "story=honey_feud")
    memreel("rollout", f"like={study}", "memory=bm25", "stories=last_ferry", "shots=1")
    assert "Pending, and not in the results: bm25_b3" in memreel("report", study).err
    page.locator("#story").select_option("last_ferry")
    expect(page.locator("#problem")).to_contain_text("rebuilt")
    page.get_by_role("button", name="Retry").click()
    expect(page.locator(".shot").first).to_contain_text("last_ferry")
    expect(page.locator("#headline tbody tr")).to_have_count(2)


def test_what_differs_from_the_last_analysis_is_said(memreel, study):
    memreel("analyze", study, "--conditions", "recency_b3", "--save")
    assert "by --conditions: none" in memreel("report", study).err
    memreel("analyze", study)
    assert "differ from" not in memreel("report", study).err
    for folder in study.glob("*/last_ferry"):
        shutil.rmtree(folder)
    assert "differ from analysis.json" in memreel("report", study).err


def test_marks_become_words_or_give_their_reason(memreel, reported, visit, tmp_path):
    for number in range(10):
        for run in reported.glob("*/*/seed_1"):
            copy = tmp_path / "ten" / run.parts[-3] / f"s{number}" / "seed_1"
            shutil.copytree(run, copy, ignore=shutil.ignore_patterns("*.png", "*.mp4"))
            manifest = json.loads((copy / "manifest.json").read_text())
            write_json(
                copy / "manifest.json",
                manifest | {"story": f"s{number}", "story_hash": str(number)},
            )
    memreel("report", "ten")
    page = visit(tmp_path / "ten")
    expect(page.locator("#answer")).to_contain_text("Against no memory: recency raises Recall from")
    expect(page.locator("#answer")).to_contain_text("lowers Precision from")
    expect(page.locator("#headline .worse")).to_have_count(2)


def test_abstentions_unparsable_replies_and_imported_clips(memreel, visit, tmp_path):
    story, replies = write_json(tmp_path / "t.json", skeleton()), iter(range(99))
    steady(tmp_path / "long.mp4", 6)
    memreel(
        "import",
        "long.mp4",
        "--stories",
        story,
        "--name",
        "x",
        "--frames-per-shot",
        3,
        "--shots",
        2,
    )

    def unsure_then_garbled(request):
        unsure = {"items": {eid: {"present": "abstain"} for eid in ids_in(request)}}
        return completion("Who knows?" if next(replies) else json.dumps(unsure))

    with serving(unsure_then_garbled) as server:
        memreel("score", "runs/default", f"judge.url={server.url}", "judge.frames=1")
    memreel("report", "runs/default")
    page = visit(tmp_path / "runs/default", "filter=unsure")
    expect(page.locator(".take h4")).to_have_text(["x (whole system)"] * 2)
    expect(page.locator(".verdict.missed, .verdict.avoided")).to_have_count(0)
    page.locator("#filter").select_option(label="Unparsable reply (1)")
    expect(page.locator(".shot")).to_have_count(1)
    page.get_by_text("What the judge was asked").click()
    expect(page.locator(".record")).to_contain_text("abstained")
    expect(page.locator(".record pre")).to_contain_text("Who knows?")


def test_a_film_shows_what_its_references_cover(memreel, visit, tmp_path):
    steady(tmp_path / "film.mp4", 100)
    (tmp_path / "film.csv").write_text("start,end,prompt,present\n0,1,One,Ada\n1,2,Two,Ada|Bo\n")
    memreel(
        "rollout",
        "stories=film.csv",
        "generator=film",
        "generator.source=film.mp4",
        "memory=recency",
    )
    memreel("score", "runs/default", "measures=[]")
    memreel("report", "runs/default")
    page = visit(tmp_path / "runs/default")
    expect(page.locator("#headline")).to_contain_text("Ref. recall")
    expect(page.locator(".verdict.covered")).to_have_text("Ada: in the references")


def test_a_shared_report_stands_alone(memreel, reported, visit, tmp_path):
    memreel("share", reported, "--out", "copy")
    memreel("report", "copy")
    shutil.move(tmp_path / "copy/report", tmp_path / "sent/report")
    page = visit(tmp_path / "sent", "filter=returned&at=shots")
    for picture in (".screen", ".references img"):
        assert page.locator(picture).first.evaluate("i => i.decode().then(() => i.naturalWidth)")
    expect(page.locator("#facts")).to_contain_text("shared copy")


def test_no_label_of_a_plot_covers_another(memreel, tmp_path, visit):
    (tmp_path / "moody.py").write_text(
        "class Moody:\n"
        "    def __init__(self, mood): pass\n"
        "    def select(self, shot, budget): return []\n"
        "    def observe(self, shot, clip): pass\n"
    )
    moods = ",".join(f"a_mood_with_a_long_name_{letter}" for letter in "abcd")
    job = [f"stories={write_json(tmp_path / 't.json', skeleton())}", *SMALL, "shots=2", "out=s"]
    memreel("rollout", "-m", "memory=moody.py:Moody", f"memory.mood={moods}", *job)
    memreel("score", "s")
    memreel("report", "s")
    plot = visit(tmp_path / "s").get_by_role("img", name="Results by memory.mood")
    expect(plot).to_be_visible()
    box = "(found) => found.map((one) => one.getBoundingClientRect().toJSON())"
    (frame,), labels = plot.evaluate_all(box), plot.locator("text").evaluate_all(box)
    assert len(labels) > 4 and all(label["bottom"] <= frame["bottom"] + 1 for label in labels)
    for a, b in combinations(labels, 2):
        beside = a["right"] <= b["left"] or b["right"] <= a["left"]
        assert beside or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


def test_markup_stays_text(memreel, visit, tmp_path):
    document = skeleton()
    document["scenes"][0]["actions"][0] += MARKUP
    document["entities"]["E5"]["name"] = MARKUP
    story = f"stories={write_json(tmp_path / 't.json', document)}"
    memreel("rollout", story, "video.frames=2", "out=a", "name=<b>x")
    memreel("score", "out=a")
    memreel("report", "a")
    page = visit(tmp_path / "a")
    expect(page.locator(".prompt").first).to_contain_text(MARKUP)
    expect(page.locator(".verdicts").first).to_contain_text(MARKUP)
    assert page.locator("b").count() == 0 and page.title() == "a · Memreel"


def test_unscored_runs_can_still_be_looked_at(memreel, visit, tmp_path):
    memreel("rollout", NOISE, "stories=last_ferry", "shots=2", "out=a")
    assert "no results" in memreel("report", "a").err
    page = visit(tmp_path / "a")
    expect(page.locator(".shot")).to_have_count(2)
    expect(page.locator(".notice").first).to_contain_text("memreel score")
    assert "holds other files" in memreel("report", "a", "--out", "a/none", ok=False).error
