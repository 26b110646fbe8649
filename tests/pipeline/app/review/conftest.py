from itertools import count

import numpy as np
import pytest
from playwright.sync_api import expect

from pipeline.store.class_book import ClassBook, CodedClass, change_class_book
from pipeline.store.features import Attempt
from pipeline.store.store import Store
from tests.pipeline.app.review.acting import burn_numbers, wait_for_video
from tests.pipeline.app.review.serving import reviewing
from tests.samples import SPACE, add_random_model, add_shard, make_clip, synthetic_video

expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=alert(1)>&amp;"
CLASSES = [
    CodedClass(name="walk", key="1", colour=0, kind="exclusive"),
    CodedClass(name="rest", key="2", colour=1, kind="exclusive"),
    CodedClass(name="call", key="3", colour=2),
    CodedClass(name="peck", key="4", colour=3, kind="point"),
]
# Enough stay untouched for the queue to be cut, whichever tests have run.
_SPARE_VIDEOS = 60
_taken = count()


@pytest.fixture(scope="session")
def shared_store(tmp_path_factory):
    """Its videos last 12 s. Each test edits one of its own."""
    folder = tmp_path_factory.mktemp("review")
    (folder / "notes.txt").write_text("not a video")
    picture = "-f", "lavfi", "-i", "testsrc2=size=96x64:duration=12"
    clip = burn_numbers(folder / "a.mp4", *picture)
    uneven = "select='lt(mod(n,13),4)+eq(mod(n,13),9)'"
    sources = dict.fromkeys([*(f"v{n}" for n in range(_SPARE_VIDEOS)), "plain", MARKUP], clip) | {
        "even": clip,
        "uneven": burn_numbers(folder / "Field Trip.mkv", *picture, then=uneven),
        "old": make_clip(folder / "old.avi", 12, "-c:v", "mpeg4"),
        "notes": folder / "notes.txt",
        "web": "https://example.invalid/web.mp4",
    }
    features = {video: synthetic_video(seed)[0][:70] for seed, video in enumerate(sources)}
    for video in ("example", "twin"):
        sources[video], features[video] = clip, np.eye(8)[np.where(np.arange(70) // 12 == 1, 7, 6)]
    store = Store.open_for(folder / "store", SPACE)
    add_shard(
        store,
        *(
            Attempt(video, str(source), features[video], duration_seconds=12)
            for video, source in sources.items()
        ),
    )
    add_random_model(store)
    change_class_book(store, lambda _: ClassBook(classes=CLASSES))
    return store


@pytest.fixture(scope="session")
def shared_app(shared_store):
    with reviewing(shared_store.storage.location) as running:
        yield running


@pytest.fixture
def video():
    return f"v{next(_taken)}"


@pytest.fixture
def visit(browser, complaints):
    """Opens a tab. The page may ask only its own server."""
    contexts = []

    def open_tab(app, video=None, prepare=lambda page: None, **device):
        own = (app.link.partition("?")[0], "data:", "blob:")
        contexts.append(
            browser.new_context(**{"viewport": {"width": 1280, "height": 800}} | device)
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", lambda one: one.url.startswith(own) or complaints.append(one.url))
        prepare(page)
        page.goto(app.link + (f"#video={video}" if video else ""))
        wait_for_video(page)
        return page

    yield open_tab
    for context in contexts:
        context.close()


@pytest.fixture
def open_with(visit, shared_app, video):
    """Opens the test's video with these guesses, each a start, an end, a class and a score."""

    def open_tab(*guesses, doubts=(), is_unfamiliar=False, **device):
        hits = [
            {"video": video, "segment": [start, end], "label": label, "score": score}
            for start, end, label, score in guesses
        ]

        def prepare(page):
            answer = {"hits": hits, "doubts": list(doubts), "is_unfamiliar": is_unfamiliar}
            page.route("**/api/guesses*", lambda route: route.fulfill(json=answer))

        page = visit(shared_app, video, prepare, **device)
        note = "Unfamiliar footage has no guesses" if is_unfamiliar else "Guesses by"
        expect(page.locator("#guesses-note")).to_contain_text(note)
        return page

    return open_tab
