import time

from pipeline.messages.progress import progress


def test_a_log_does_not_repeat_an_estimate_while_nothing_finishes(capsys, monkeypatch):
    monkeypatch.setattr("pipeline.messages.progress._LINE_EVERY_SECONDS", 0)
    with progress("scrape", 1000, "videos") as set_progress:
        for done in (1, 2, 2):
            time.sleep(0.01)
            set_progress(done, "")
    *_, moving, waiting = capsys.readouterr().err.splitlines()
    assert moving.startswith("scrape: 2 of 1,000 videos, about 0:")
    assert waiting == "scrape: 2 of 1,000 videos"
