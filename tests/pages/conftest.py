import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.parts import program

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """Fails its test if a script errs or the page breaks its own security policy."""
    page, complaints = browser.new_page(viewport={"width": 1200, "height": 800}), []
    page.on("pageerror", complaints.append)
    page.on("console", lambda said: "Content Security" in said.text and complaints.append(said))
    yield page
    page.close()
    assert not complaints
