"""The report, in a real browser, opened from disk."""

from playwright.sync_api import expect

from tests.support.data import skeleton, write_json
from tests.support.runs import NOISE, analysis

MARKUP = "</script><img src=x onerror='document.title=1'><b>bold</b> &amp;"


def test_results_filters_and_links(memreel, visit, tmp_path):
    study, story = tmp_path / "study", write_json(tmp_path / "t.json", skeleton())
    sticky = ["keyframe.tag_along=1", "video.frames=3", "video.fps=1"]
    memreel("rollout", "-m", "memory=none,recency", f"stories={story}", *sticky, f"out={study}")
    memreel("score", f"out={study}")
    memreel("analyze", study)
    memreel("report", study)
    moved = study.rename(tmp_path / "moved #1")
    page = visit(moved)
    recall = analysis(moved)["point"]["recency_b3"]["recall"]
    expect(page.locator("table").first).to_contain_text(f"{recall:.3f}")
    assert (
        page.evaluate("[...document.querySelectorAll('.figures img')].map(i => i.naturalWidth > 0)")
        == [True] * 3
    )
    expect(page.locator(".shot").first.locator(".take")).to_have_count(2)
    assert (
        page.evaluate("v => v.play().then(() => v.videoWidth)", page.query_selector("video")) == 640
    )

    page.get_by_role("button", name="A forbidden entity came back").click()
    expect(page.locator(".shot:not(:has(.verdict.returned))")).to_have_count(0)
    expect(page.locator(".shot").first).to_be_visible()
    link = page.locator(".violation .references a").first
    source = link.inner_text().split(",")[0].title()
    link.click()
    expect(page.locator(".shot.target .meta a")).to_have_text(source)

    page.get_by_role("button", name="Conditions disagree").click()
    expect(page.locator(".shot .meta a", has_text="Shot 0")).to_have_count(0)
    page.get_by_label("recency_b3").uncheck()
    expect(page.locator(".pager").first).to_contain_text("No such shots")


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
    expect(page.locator(".notice")).to_contain_text("memreel score")
    assert "holds other files" in memreel("report", "a", "--out", "a/none", ok=False).error
