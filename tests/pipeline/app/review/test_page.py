"""Coding a video in Chromium. No label may be lost or wrong while the page says Saved."""

from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from pipeline.annotations.corrected import with_corrections
from pipeline.store.corrections import find_correction
from tests.pipeline.app.review.acting import (
    drag,
    lane,
    name,
    notice,
    point_at,
    press,
    press_on_a_busy_page,
    saved,
    time_in_picture,
    wait_for_video,
)
from tests.pipeline.app.review.conftest import MARKUP

TABLET = {"viewport": {"width": 768, "height": 1024}, "has_touch": True, "is_mobile": True}
TIMELINE = [(1, 4.01, "walk", 0.9), (4.01, 7, "rest", 0.4), (7, 11, "walk", 0.8)]


@pytest.fixture
def app(shared_app):
    return shared_app


@pytest.fixture
def page(open_with):
    return open_with()


@pytest.fixture
def stored(shared_store, video):
    return lambda page, digits=2: saved(page, shared_store, video, digits)


@pytest.fixture
def background(shared_store, video):
    """Returns the stretches that training takes for background."""

    def read():
        corrections = {video: find_correction(shared_store, video)}
        entry = with_corrections(None, corrections, [video], "training", None).videos.get(video)
        return entry.background.round(2).tolist() if entry else []

    return read


def test_a_new_segment_never_moves_another(page, stored):
    press(page, ">>>>>>>> i >> o 3 <<<<<<<< i > o 3")
    assert stored(page) == [(2, 3, "call"), (8, 10, "call")]
    press(page, ">>>>> i > o 1")
    drag(page, "call", 9.01, 11.01)
    assert stored(page) == [(2, 3, "call"), (8, 9, "walk"), (8, 10, "call"), (9, 11, "call")]
    press(page, "> Shift+O")
    assert stored(page) == [(2, 3, "call"), (8, 9, "walk"), (8, 10, "call"), (9, 12, "call")]


def test_a_segment_can_start_on_the_frame_where_another_ends(page, stored):
    press(page, ">>>>>>>>> i > ArrowRight ArrowRight o 3 i > o 3")
    assert stored(page, 5) == [(9, 10.06667, "call"), (10.06667, 11.06667, "call")]


@pytest.mark.parametrize("video", ["even", "uneven"])
def test_times_are_those_of_the_frames_that_were_shown(page, stored, video):
    shown = []
    for _ in range(5):
        before = page.inner_text("#frame")
        press(page, "Space")
        expect(page.locator("#frame")).not_to_have_text(before)
        press(page, "Space 4")
        shown.append(time_in_picture(page))
    assert [start for start, *_ in stored(page, 6)] == pytest.approx(shown, abs=0.001)

    page.reload()
    wait_for_video(page)
    page.locator("#segments .own").first.click()
    frames = [n for n in range(360) if video == "even" or n % 13 in (0, 1, 2, 3, 9)]
    place = frames.index(round(30 * shown[0]))
    for step in [1] * 6 + [-1] * 6:
        assert time_in_picture(page) == frames[place] / 30
        press(page, "ArrowRight" if step > 0 else "ArrowLeft")
        place += step


def test_a_key_during_playback_marks_the_picture_of_that_moment(page, stored):
    press(page, "Space")
    expect(page.locator("#frame")).not_to_have_text("frame 0")
    earliest, latest = press_on_a_busy_page(page, "4")
    ((time, _, _),) = stored(page, 6)
    assert earliest - 0.001 <= time <= latest + 0.001


def test_class_keys_start_stop_and_mark_while_the_video_plays(page, stored):
    press(page, "1 > 3 > 2 4 > 3")
    expect(lane(page, "rest").locator(".running")).to_be_visible()
    press(page, "c")
    expect(notice(page)).to_contain_text("rest has a start but no end")
    press(page, ". . . . m Space")
    assert page.evaluate("[video.playbackRate, video.muted]") == [8, True]
    expect(lane(page, "rest").locator(".own")).to_have_count(1)
    assert stored(page) == [(0, 2, "walk"), (1, 3, "call"), (2, 2, "peck"), (2, 12, "rest")]
    press(page, ", , , , , , ,")
    assert page.evaluate("video.playbackRate") == pytest.approx(0.1)


def test_an_exclusive_class_makes_room_and_a_border_moves_as_one(page, stored):
    press(page, "1 >>>>>> 1 <<<< 2 > 2")
    assert stored(page) == [(0, 2, "walk"), (2, 3, "rest"), (3, 6, "walk")]
    press(page, "> e")
    assert stored(page) == [(0, 2, "walk"), (2, 4, "rest"), (4, 6, "walk")]
    page.mouse.click(*point_at(lane(page, "rest"), 3))
    page.get_by_label("Zoom in").click()
    drag(page, "rest", 2, 1.01)
    assert stored(page) == [(0, 1, "walk"), (1, 4, "rest"), (4, 6, "walk")]
    press(page, "Shift+X")
    assert stored(page) == [(0, 6, "walk")]
    press(page, "u u u u")
    assert stored(page) == [(0, 6, "walk")]
    press(page, "Shift+U")
    assert len(stored(page)) == 3


def test_no_segment_hides_another_and_a_short_one_can_be_pressed(page):
    for _ in range(4):
        press(page, "3 >>>> 3 <<<")
    press(page, "1 ArrowRight 1")
    boxes = [one.bounding_box() for one in lane(page, "call").locator(".own").all()]
    assert len({box["y"] for box in boxes}) == 4
    assert lane(page, "walk").locator(".own").bounding_box()["width"] >= 7
    colours = "all => new Set(all.map(one => getComputedStyle(one).backgroundColor)).size"
    assert page.locator("#lanes .own").evaluate_all(colours) == 2
    expect(page.locator("#segments button")).to_have_count(5)


def test_a_typed_name_outlasts_a_reload_and_keys_stay(page, stored):
    press(page, "i > o i > o")
    assert len(stored(page)) == 2
    press(page, "n")
    page.keyboard.type("a hop")
    expect(page.locator("#saved")).not_to_have_text("Saved")
    page.reload()
    expect(lane(page, "a hop").locator(".own")).to_have_count(1)
    wait_for_video(page)
    press(page, ">>> 1 > 1")
    assert stored(page) == [(0, 1, "action"), (1, 2, "a hop"), (3, 4, "walk")]


def test_a_refused_name_blocks_no_later_save(page, stored):
    press(page, "i > o")
    name(page, "#REF!")
    expect(notice(page)).to_contain_text("is not a class's name")
    press(page, "1 > 1")
    assert stored(page) == [(0, 1, "action"), (1, 2, "walk")]
    expect(notice(page)).to_be_hidden()


def test_edits_wait_while_the_store_is_away(page, stored):
    page.route("**/api/labels*", lambda route: route.fulfill(status=400, json={"error": "No S3"}))
    press(page, "1 > 2 > 2")
    expect(page.locator("#saved")).to_contain_text("Not saved")
    page.unroute("**/api/labels*")
    assert stored(page) == [(0, 1, "walk"), (1, 2, "rest")]


def test_two_tabs_keep_both_edits_and_undo_only_their_own(open_with, stored):
    first, second = open_with(), open_with()
    second.route("**/api/versions*", lambda route: route.abort())
    press(first, "1 > 1")
    assert stored(first) == [(0, 1, "walk")]
    press(second, ">>> 3 > 3")
    assert stored(second) == [(0, 1, "walk"), (3, 4, "call")]
    expect(first.locator("#lanes .own")).to_have_count(2)
    press(second, "u")
    assert stored(second) == [(0, 1, "walk")]

    press(first, "k > > Shift+O")
    assert stored(first) == [(0, 2, "walk")]
    press(second, "k 2")
    expect(notice(second)).to_contain_text("Both are kept")
    assert stored(second) == [(0, 1, "rest"), (0, 2, "walk")]


def test_dismissing_a_guess_teaches_nothing(open_with, stored, background):
    page = open_with(*TIMELINE)
    press(page, "j")
    expect(page.locator("#remove")).to_have_text("Dismiss")
    press(page, "x j 1")
    expect(page.locator("#remove")).to_have_text("Delete")
    assert (stored(page), background()) == ([(4, 7, "walk")], [])
    page.reload()
    expect(page.locator("#lanes .guess")).to_have_count(1)
    wait_for_video(page)
    press(page, "j j b")
    assert (stored(page), background()) == ([(4, 7, "walk")], [[7, 11]])


def test_the_timeline_is_accepted_for_a_stretch_or_whole(open_with, stored, background):
    page = open_with(*TIMELINE, doubts=[2, 5.5, 9])
    press(page, "i >>>>> Shift+A")
    assert (stored(page), background()) == ([(1, 4, "walk"), (4, 5, "rest")], [[0, 1]])
    press(page, "l")
    assert time_in_picture(page) == 5.5
    press(page, "u Shift+A")
    assert (stored(page), background()) == ([(1, 4, "walk"), (4, 7, "rest"), (7, 11, "walk")], [])
    press(page, ">>>> i >>> r")
    assert (len(stored(page)), background()) == (3, [[11, 12]])


def test_a_command_that_cannot_act_says_why(page):
    reasons = {
        "o": "Mark a start",
        "a": "Choose a segment",
        "u": "nothing to undo",
        "9": "No class",
    }
    for key, reason in (reasons | {"l": "No model", "Shift+A": "no undecided"}).items():
        press(page, key)
        expect(notice(page)).to_contain_text(reason)


def test_a_finger_scrolls_without_drawing(open_with, stored):
    page = open_with(**TABLET)
    finger = page.context.new_cdp_session(page)

    def swipe(across, down):
        x, y = point_at(lane(page, "call"), 2.01)
        path = [[{"x": x + across * n / 4, "y": y + down * n / 4}] for n in range(5)]
        kinds = ["touchStart", *["touchMove"] * 4, "touchEnd"]
        for kind, points in zip(kinds, [*path, []], strict=True):
            finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    swipe(30, -120)
    swipe(lane(page, "call").bounding_box()["width"] / 3, 3)
    assert stored(page, 1) == [(2, 6, "call")]
    page.get_by_label("Zoom in").click()
    swipe(-60, 0)
    page.get_by_role("button", name="Delete", exact=True).click()
    assert stored(page) == []


@pytest.mark.parametrize("size", [(1280, 800), (1024, 768), (768, 1024)])
def test_the_picture_the_timeline_and_the_messages_are_in_view_together(open_with, size):
    screen = {"viewport": dict(zip(("width", "height"), size, strict=True))}
    page = open_with(*TIMELINE, **(TABLET if size[0] < 1280 else {}) | screen)
    press(page, "4 o")
    for part in ("#screen", "#tracks", "#saved", "#notice", "#edit-buttons", "#status", "#search"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    assert page.locator("#screen").bounding_box()["height"] >= 240


def test_names_stay_text(app, shared_store, visit):
    page = visit(app, quote(MARKUP))
    press(page, "i > o")
    name(page, MARKUP)
    assert saved(page, shared_store, MARKUP) == [(0, 1, MARKUP)]
    for part in ("#video-name", "#class-list", "#class-heads", "#segments", "#labeled"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert page.locator("[onerror]").count() == 0


def test_guesses_that_come_late_leave_a_half_typed_name(app, video, stored, visit):
    held = []
    page = visit(app, video, lambda page: page.route("**/api/guesses*", lambda r: held.append(r)))
    press(page, "i > o n c a")
    held[0].continue_()
    expect(page.locator("#guesses-note")).to_contain_text("by random")
    press(page, "l l Enter")
    assert stored(page) == [(0, 1, "call")]


def test_the_reason_for_having_no_guesses_is_shown_whole(open_with):
    note = open_with(is_unfamiliar=True).locator("#guesses-note")
    assert note.evaluate("note => note.scrollWidth <= note.clientWidth")


def test_a_video_that_is_not_at_hand_links_to_its_source_at_that_time(app, visit):
    page = visit(app, "web")
    press(page, ">>")
    expect(page.locator("#source")).to_have_attribute("href", "https://example.invalid/web.mp4#t=2")
    expect(page.locator("#screen-note")).to_contain_text("not at hand")


def test_a_video_is_found_by_its_files_name_and_back_returns(page, video):
    expect(page.locator("#queue .cut")).to_contain_text("These are")
    press(page, "/")
    page.keyboard.type("field tr")
    page.locator("#named [data-video=uneven]").click()
    wait_for_video(page, "uneven")
    page.go_back()
    wait_for_video(page, video)
    press(page, "1 > 1 v")
    expect(page.locator(f"#queue [data-video={video}]")).to_contain_text("Begun")
    page.locator(f"#queue [data-video={video}]").click()
    wait_for_video(page, video)
    press(page, "c")
    expect(page.locator(f"#queue [data-video={video}]")).to_have_count(0)


@pytest.mark.parametrize("video", ["example"])
def test_find_alike_marks_what_is_labeled_and_a_dismissed_hit_teaches_nothing(
    page, video, shared_store
):
    press(page, "> i >> o 3 f")
    hit = page.locator("#hits [data-video=twin]").first
    expect(hit).not_to_contain_text("labeled")
    own = page.locator(f"#hits [data-video={video}] small").all_inner_texts()
    assert not any(text.startswith(("0:01", "0:02")) for text in own)
    hit.click()
    expect(page.locator("#selection")).to_contain_text("Search hit: call")
    press(page, "x")
    assert saved(page, shared_store, "twin") == []
    assert find_correction(shared_store, "twin").is_empty
    press(page, "u")
    hit.click()
    press(page, "a")
    assert len(saved(page, shared_store, "twin")) == 1
    page.go_back()
    wait_for_video(page, video)
    page.locator("#segments .own").click()
    press(page, "f")
    expect(hit).to_contain_text("labeled call")


def test_what_no_browser_plays_is_converted(app, visit):
    page = visit(app, "old")
    assert page.evaluate("video.videoWidth > 0 && video.src.includes('converted')")
