"""`baseline gemini`: ask Gemini for the actions in videos."""

from contextlib import nullcontext
from pathlib import Path

from pydantic import Field

from pipeline.annotations.idsets import SubsetSettings
from pipeline.annotations.results import Results, write_results
from pipeline.annotations.vocabulary import ClassSettings
from pipeline.baselines.gemini.instruction import instruction_for, parse_answer
from pipeline.baselines.gemini.run import Run
from pipeline.commands.calling import command
from pipeline.files.paths import check_writable
from pipeline.messages.errors import ActionmineError, no_video_succeeded, some_of
from pipeline.messages.formatting import counted
from pipeline.messages.progress import say
from pipeline.schema.records import Result
from pipeline.schema.settings import Count, File, Location, Locations
from pipeline.sources.ids import Video
from pipeline.sources.resolve import resolve_sources
from pipeline.store.leases import holding
from pipeline.store.storage import open_storage
from pipeline.video.probe import require_ffmpeg


class GeminiResult(Result):
    videos: int
    requests: int
    """Those that had no answer at the start."""
    frames: int
    """In those requests."""
    failed: dict[str, str]
    output: str | None = None
    """None if requests are due and `yes` was not given."""
    detections: int = 0
    blocked: dict[str, str] = Field(default_factory=dict)
    cut_off: dict[str, str] = Field(default_factory=dict)
    dropped_tuples: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    """Like the input tokens, of all answers in the results, whichever run paid for them."""

    def summary(self) -> str:
        lines = [f"{video} failed: {reason}" for video, reason in self.failed.items()]
        if self.output is None:
            return "\n".join([*lines, "Nothing was sent. --yes sends them."])
        if self.blocked:
            blocked = counted(len(self.blocked), "video")
            lines.append(f"{blocked} blocked, which evaluate leaves out: {some_of(self.blocked)}.")
        if self.cut_off:
            lines.append(
                f"{counted(len(self.cut_off), 'video')} with an answer cut off: "
                f"{some_of(self.cut_off)}. A higher --max-tokens asks again."
            )
        if self.dropped_tuples:
            dropped = counted(self.dropped_tuples, "tuple")
            lines.append(f"Dropped {dropped} without a valid class or time.")
        lines.append(
            f"Wrote {counted(self.detections, 'detection')} to {self.output}. The answers took "
            f"{self.input_tokens:,} input and {self.output_tokens:,} output tokens."
        )
        return "\n".join(lines)

    def exit_status(self) -> int:
        return int(bool(self.failed))


@command
def baseline_gemini(
    videos: Locations,
    *,
    model: str,
    output: File,
    answers: Location = "gemini-answers",
    max_frames: Count = 3000,
    max_tokens: Count = 4096,
    workers: Count = 4,
    yes: bool = False,
    classes: ClassSettings,
    listed: SubsetSettings,
) -> GeminiResult:
    """Count the frames to show Gemini, or ask it for their actions. The key is GEMINI_API_KEY.

    Args:
        videos: Files, folders, lists of files, s3:// prefixes, or a store that keeps videos.
        model: Gemini's name for the model.
        output: The ActivityNet results JSON to write.
        answers: A folder or an s3:// prefix that keeps each answer, so that none is asked twice.
        max_frames: In one request. A longer video takes several.
        max_tokens: In one answer, the model's thinking included.
        workers: Videos under way at once.
        yes: Send the frames, which Google bills.
    """
    names = classes.read_names()
    if not names:
        raise ActionmineError("Say which actions to find, with --classes or --split.")
    check_writable(output)
    require_ffmpeg()
    chosen = _choose_videos(videos, listed)
    run = Run(model, instruction_for(names), max_tokens, open_storage(answers), workers)
    with holding(run.storage, "answers") if yes else nullcontext():
        run.plan(chosen, max_frames)
        due = [request for video in run.requests for request in run.unanswered(video)]
        frames = sum(len(request.frames) for request in due)
        say(
            f"{counted(len(chosen), 'video')}: {counted(frames, 'frame')} to send to {model} in "
            f"{counted(len(due), 'request')}. {run.storage.location} has {len(run.answers):,} of "
            "the answers already."
        )
        if due and yes:
            run.send()
    planned = GeminiResult(videos=len(chosen), requests=len(due), frames=frames, failed=run.failed)
    return planned if due and not yes else _write(run, names, output, planned)


def _choose_videos(sources: list[Location], listed: SubsetSettings) -> list[Video]:
    given = {video.id: video for video in resolve_sources(sources)}
    videos = [given[v] for v in listed.choose_among(given, "the given sources")]
    on_the_web = [video.id for video in videos if video.host and not video.copy]
    if on_the_web:
        raise ActionmineError(
            f"These videos are on the web: {some_of(on_the_web, 3)}. Fetch them with `actionmine "
            "scrape --download-only`, and name that store here."
        )
    return videos


def _write(run: Run, names: list[str], output: Path, planned: GeminiResult) -> GeminiResult:
    results: Results = {}
    blocked, cut_off, dropped = {}, {}, 0
    for video, requests in sorted(run.requests.items()):
        reason = run.blocked_for(video)
        if reason:
            blocked[video.id] = reason
        elif video.id not in run.failed:
            results[video.id] = []
            for request in requests:
                answer = run.answers[request]
                detections, invalid = parse_answer(answer.text, names, request.shown)
                results[video.id] += detections
                dropped += invalid
                if answer.outcome == "cut_off":
                    cut_off[video.id] = answer.reason
    if not (results or blocked):
        raise no_video_succeeded(run.failed)
    write_results(output, results, excluded=blocked)
    outcome = {
        "output": str(output),
        "detections": sum(map(len, results.values())),
        "blocked": blocked,
        "cut_off": cut_off,
        "dropped_tuples": dropped,
        "input_tokens": sum(answer.input_tokens for answer in run.answers.values()),
        "output_tokens": sum(answer.output_tokens for answer in run.answers.values()),
    }
    return planned.model_copy(update=outcome)
