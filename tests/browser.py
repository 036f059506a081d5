"""A real browser for tests: Chromium from the PATH, driven by Playwright.

Ask for the fixture `tab`, which is a Playwright page. Tests skip where Chromium is absent.
"""

import shutil
from contextlib import contextmanager
from urllib.parse import urlparse

import pytest

LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 700}
# Without these, Chromium calls its maker's servers whenever it starts.
_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    """Start a headless Chromium with an empty profile, and yield it."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)


# Playwright holds this thread's event loop, so the browser must not outlive its module's tests.
@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def tab(browser):
    """A page of a laptop's size, which can reach only files and this machine's own servers."""
    with browser.new_context(viewport=LAPTOP) as context:
        context.route(_is_elsewhere, lambda route: route.abort())
        yield context.new_page()


def _is_elsewhere(address):
    return urlparse(address).hostname not in (None, "127.0.0.1", "localhost")
