import shutil

import pytest

from tests.conftest import unavailable

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        unavailable("no `chromium` on the PATH: `make test` installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def complaints():
    """What the page logged, threw or asked for. A test that expects some takes them out."""
    found = []
    yield found
    assert found == []
