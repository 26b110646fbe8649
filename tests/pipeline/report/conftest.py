import shutil

import pytest
from playwright.sync_api import sync_playwright

from pipeline.commands.report import report
from tests.conftest import unavailable

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="module")
def browser():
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


@pytest.fixture
def view(browser, complaints, tmp_path):
    """Writes a store's report and opens it, offline."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(30_000)
    output = tmp_path / "report.html"

    def note_request(request):
        if request.url != output.as_uri() and not request.url.startswith("data:"):
            complaints.append(request.url)

    def open_report(store, **settings):
        report(store=store.storage.location, output=output, **settings)
        page = context.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", note_request)
        page.goto(output.as_uri())
        return page

    yield open_report
    context.close()
