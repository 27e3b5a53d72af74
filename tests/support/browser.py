"""A real browser, which opens reports from disk and fails on any error or request."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright


@pytest.fixture(scope="module")
def browser():
    found = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=found, args=quiet)


@pytest.fixture
def page(browser):
    page, problems = browser.new_page(), []
    expect.set_options(timeout=30_000)
    page.on("pageerror", lambda error: problems.append(error))
    page.on(
        "request",
        lambda r: (
            r.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:"))
            or problems.append(r.url)
        ),
    )
    yield page
    page.close()
    assert not problems


@pytest.fixture
def visit(page):
    def go(folder, view=""):
        page.goto("about:blank")
        page.goto(f"{(folder / 'report/index.html').as_uri()}#{view}")
        return page

    return go
