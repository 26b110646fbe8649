import threading
import time

from pipeline.messages.progress import every


def test_a_call_under_way_ends_before_what_it_uses_is_closed():
    started, finished = threading.Event(), threading.Event()

    def show():
        started.set()
        time.sleep(0.1)
        finished.set()

    with every(0.001, show):
        started.wait()
    assert finished.is_set()
