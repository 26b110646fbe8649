"""Asking about many videos, so that no answer is paid for twice."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pipeline.baselines.gemini.answers import Answer, find_answer, put_answer
from pipeline.baselines.gemini.frames import jpeg_frames
from pipeline.baselines.gemini.instruction import interleave
from pipeline.baselines.gemini.planning import Request, local_file, plan_requests
from pipeline.messages.errors import ActionmineError
from pipeline.messages.progress import progress, say
from pipeline.sources.ids import Video
from pipeline.store.storage import Storage
from pipeline.video.failures import Reason, VideoFailure

if TYPE_CHECKING:
    from pipeline.baselines.gemini.service import Service

_OUTAGES_IN_A_ROW = 3


@dataclass
class Run:
    model: str
    instruction: str
    max_tokens: int
    storage: Storage
    workers: int
    requests: dict[Video, list[Request]] = field(default_factory=dict)
    answers: dict[Request, Answer] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    _outages: int = 0
    _stopping: threading.Event = field(default_factory=threading.Event)

    def plan(self, videos: Sequence[Video], max_frames: int) -> None:
        def plan_one(video: Video) -> None:
            self.requests[video] = plan_requests(video, self.model, self.instruction, max_frames)
            for request in self.requests[video]:
                if answer := find_answer(self.storage, request.question, self.max_tokens):
                    self.answers[request] = answer

        self._for_each("count frames", videos, plan_one)

    def unanswered(self, video: Video) -> Iterator[Request]:
        """A video of which one part was blocked is left out whole, so it gets no more."""
        for request in self.requests[video]:
            if request not in self.answers and not self.blocked_for(video):
                yield request

    def blocked_for(self, video: Video) -> str | None:
        answers = filter(None, map(self.answers.get, self.requests[video]))
        return next((answer.reason for answer in answers if answer.outcome == "blocked"), None)

    def send(self) -> None:
        try:
            from pipeline.baselines.gemini.service import Service
        except ImportError as error:
            raise ActionmineError(
                f"Google's SDK is missing ({error}). Install actionmine with its `gemini` extra, "
                "such as with `pip install '.[gemini]'`."
            ) from None
        service = Service(self.model, self.max_tokens, self._stopping)
        due = sorted(video for video in self.requests if any(self.unanswered(video)))
        self._for_each("ask", due, lambda video: self._ask_about(video, service))

    def _ask_about(self, video: Video, service: "Service") -> None:
        from pipeline.baselines.gemini.service import Outage, RequestFailure

        with local_file(video) as path:
            frames = jpeg_frames(path)
        for request in self.unanswered(video):
            if self._stopping.is_set():
                return
            if not (shown := frames[request.frames.start : request.frames.stop]):
                raise VideoFailure(Reason.CORRUPT, "It is much shorter than its timestamps say.")
            content = [*interleave(shown, request.frames.start), self.instruction]
            try:
                answer = service.ask(video.id, content)
            except RequestFailure as error:
                self.failed[video.id] = str(error)
                self._outages += isinstance(error, Outage)
                if self._outages >= _OUTAGES_IN_A_ROW:
                    raise ActionmineError(f"Gemini does not answer: {error}") from None
                return
            put_answer(self.storage, request.question, answer)
            self.answers[request], self._outages = answer, 0

    def _for_each(self, step: str, videos: Sequence[Video], work: Callable[[Video], None]) -> None:
        def attempt(video: Video) -> None:
            try:
                if not self._stopping.is_set():
                    work(video)
            except VideoFailure as error:
                self.failed[video.id] = f"{error.reason}: {error}"
            except BaseException:
                self._stopping.set()
                raise

        with (
            progress(step, len(videos), "videos") as set_progress,
            ThreadPoolExecutor(self.workers) as pool,
        ):
            try:
                attempts = [pool.submit(attempt, video) for video in videos]
                for done, finished in enumerate(as_completed(attempts), 1):
                    finished.result()
                    set_progress(done, "")
            except KeyboardInterrupt:
                self._stopping.set()
                say("Finishing what is under way, so that no paid answer is lost.")
                raise
