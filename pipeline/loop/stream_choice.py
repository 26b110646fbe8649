"""Chooses a refresh's streams from the labels' lengths and the hardware.

The store keeps the choice, so later labels change it only if they are too short for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath
from typing import Literal

import numpy as np

from localizer.timeline.scheme import POINT_SECONDS
from pipeline.files.suffixes import FEATURE_SUFFIXES
from pipeline.hardware.resources import Node
from pipeline.loop.project import Project
from pipeline.loop.settings import LoopSettings
from pipeline.media.encoders.description import EncodingSettings, describe_encoder, timing_for
from pipeline.media.encoders.families import (
    DEFAULT_LAYOUT,
    MOTION,
    canonical_encoder_name,
    family_of,
    is_motion,
)
from pipeline.media.sources.ids import Video
from pipeline.messages.errors import ActionmineError
from pipeline.messages.formatting import counted, duration
from pipeline.messages.progress import say
from pipeline.schema.settings import Settings
from pipeline.steps.engine import Engine
from pipeline.steps.scraping.planning import ScrapePlan, ScrapeSettings
from pipeline.steps.scraping.streams import find_lacking
from pipeline.steps.scraping.workload import Workload
from pipeline.store.corrections import read_corrections
from pipeline.store.ids import IdIndex
from pipeline.store.ledger import Ledger, StoredVideo
from pipeline.store.space import UNDECIDED, FeatureSpace
from pipeline.store.store import Store

CPU_ENCODER = "openclip:ViT-B-32/openai"
SMALL_MOTION = "motion:dis-small"
_FPS = UNDECIDED.fps
# A label counts as short if this share of them is no longer.
_SHORT_SHARE = 0.1
# These give the motion's stride and the layout's step, for short labels under so many seconds.
_GRIDS = {0.4: (2, 8), 1.0: (4, 8), 8.0: (8, 16), np.inf: (16, 32)}
# A CPU takes the finest of these steps at which a core encodes no more frames than the budget.
_CLIP_STEPS_BESIDE_OTHERS, _CLIP_STEPS_ALONE, _CLIP_FRAMES_A_CORE = (8, 15, 30), (4, 8), 1000
# Beside a GPU, flow must fit into the time that its cores have left after decoding.
_CORES_FOR_FULL_FLOW, _CORES_FOR_SMALL_FLOW = 24, 12
# The full flow of so much video keeps a core busy for about a minute, which nobody minds.
_FULL_FLOW_SECONDS_A_CORE = 1000
_MOST_ABSENT_SHARE = 0.1


class StreamSettings(Settings):
    """Overrules the choice of streams."""

    title = "Encoding"

    extra_streams: Literal["auto", "on", "off"] = "auto"
    """Whether models learn from motion and layout beside the main stream. auto adds them once there
    are labeled segments, unless --encoder names anything but a published CLIP. The store keeps the
    choice."""


def plan_beside(
    short_seconds: float, nodes: Sequence[Node], seconds: float
) -> list[EncodingSettings]:
    """Returns the motion and the layout stream for labels this short, and this much video."""
    stride, layout_step = next(grid for limit, grid in _GRIDS.items() if short_seconds < limit)
    flow, flow_step = MOTION, None
    with_gpus = [node for node in nodes if node.gpus]
    if with_gpus and seconds > _FULL_FLOW_SECONDS_A_CORE * sum(node.cpus for node in with_gpus):
        cores = min(node.cpus / node.gpus for node in with_gpus)
        flow = MOTION if cores >= _CORES_FOR_FULL_FLOW else SMALL_MOTION
        flow_step = None if cores >= _CORES_FOR_SMALL_FLOW else min(4, stride)
    return [
        EncodingSettings(encoder=flow, frame_step=flow_step, stride=stride),
        EncodingSettings(encoder=DEFAULT_LAYOUT, frame_step=layout_step),
    ]


def cpu_frame_step(
    cores: float, seconds: float, is_alone: bool, short_seconds: float | None
) -> int:
    """Returns CLIP's step on CPUs. Alone, it gives short labels two frames whatever that costs."""
    steps = _CLIP_STEPS_ALONE if is_alone else _CLIP_STEPS_BESIDE_OTHERS
    least = seconds * _FPS / (cores * _CLIP_FRAMES_A_CORE)
    step = next((step for step in steps if step >= least), steps[-1])
    if is_alone and short_seconds is not None:
        return max(1, min(step, int(short_seconds * _FPS / 2)))
    return step


@dataclass(frozen=True)
class StreamChooser:
    """Works out one refresh's choice, and says it. It writes nothing."""

    store: Store | None
    scrape: ScrapePlan | None
    project: Project
    settings: LoopSettings
    scraping: ScrapeSettings
    wish: StreamSettings
    engine: Engine

    def choose(self) -> tuple[ScrapePlan | None, list[FeatureSpace] | None]:
        """Returns the scrape with its main stream decided, and the streams to keep beside that.

        Those are None if the store's stay as they are.
        """
        if self.settings.training.recipe == "paper":
            return self.scrape, None
        beside, scrape, encoding = self._choose_beside(), self.scrape, self.scraping.encoding
        chosen = [_describe("motion" if is_motion(one) else "layout", one) for one in beside or []]
        is_first = scrape and not (self.store and self.store.stream)
        if scrape and is_first and not (encoding.encoder or self._num_gpus):
            step = encoding.frame_step or cpu_frame_step(
                self._num_cores, self._video_seconds, not beside, self._short_seconds
            )
            encoding = encoding.model_copy(update={"encoder": CPU_ENCODER, "frame_step": step})
            scrape = replace(
                scrape, settings=scrape.settings.model_copy(update={"encoding": encoding})
            )
            chosen.insert(0, f"CLIP ViT-B/32 every {step / _FPS:.2g} s")
        elif chosen:
            chosen.insert(0, "the main one")
        if chosen:
            say(f"Streams: {', '.join(chosen)}. {self._why()}")
        return scrape, beside

    def _choose_beside(self) -> list[FeatureSpace] | None:
        wish, short = self.wish.extra_streams, self._short_seconds
        kept = self.store.manifest.beside_main if self.store else None
        if wish == "off":
            return None if kept == [] else []
        if short is None or self._is_imported or not self._is_open(kept, short):
            return None
        if wish == "auto" and kept is None and _stands_alone(self.scraping.encoding.encoder):
            say(
                "Streams: only that of --encoder. `--extra-streams on` adds motion and layout, "
                "which are far more accurate on real footage."
            )
            return []
        if wish == "auto" and (absent := self._too_many_absent()):
            say(
                f"No motion and layout streams are added, since {counted(absent, 'video')} are not "
                "at hand. Name moved files with --videos, or give --download-again for those on "
                "the web. `--extra-streams off` ends this note."
            )
            return None
        wanted = plan_beside(short, self._nodes, self._video_seconds)
        return list(filter(None, map(self._space_for, wanted)))

    def _is_open(self, kept: list[str] | None, short: float) -> bool:
        """Says whether there is no choice yet, or one that lacks a stream or is too coarse."""
        if kept is None or self.store is None:
            return True
        spaces = [self.store.on(name).space for name in kept]
        flow, *others = plan_beside(short, (), 0)
        if self.wish.extra_streams == "on" and len(spaces) <= len(others):
            return True
        assert flow.stride
        # A label needs two snippets.
        coarsest = max(flow.stride, short * _FPS / 2)
        return any(is_motion(space) and space.stride > coarsest for space in spaces)

    def _space_for(self, wanted: EncodingSettings) -> FeatureSpace | None:
        assert wanted.encoder
        try:
            return describe_encoder(wanted.encoder, timing_for(wanted), self.engine.in_process)
        except ActionmineError as error:
            say(f"Going on without {wanted.encoder}; `--extra-streams on` tries again. {error}")
            return None

    def _too_many_absent(self) -> int:
        """Counts the stored videos that are not at hand, if new streams could not do without."""
        if self.store is None:
            return 0
        listed = self.scrape.videos if self.scrape else []
        again = self.scraping.download.download_again
        absent = find_lacking(self.store, self._stored, listed, again).not_at_hand
        is_labeled = bool(IdIndex(absent).possibly_named_by(self._label_lengths))
        total = len(self._stored) + len(self._coming)
        return len(absent) if is_labeled or len(absent) > _MOST_ABSENT_SHARE * total else 0

    def _why(self) -> str:
        amount = counted(self._num_gpus, "GPU") + " with " if self._num_gpus else ""
        amount += counted(int(self._num_cores), "core")
        why = f"That suits {duration(self._video_seconds)} of video on {amount}"
        if self._short_seconds is None:
            return f"{why}."
        return f"{why}, and labels of which nine tenths last {self._short_seconds:.2g} s or more."

    @cached_property
    def _label_lengths(self) -> dict[str, list[float]]:
        """The lengths of the labels that are trained on, by video."""
        file, subset = self.project.annotations, self.project.subset
        is_trained_on = file is not None and (not file.subset_names or file.has_subset(subset))
        videos = file.subset(subset) if file and is_trained_on else {}
        lengths = {video: [s.end - s.start for s in own.events] for video, own in videos.items()}
        if self.store and self.settings.labels.corrections:
            for video, own in read_corrections(self.store).items():
                if own.segments and not own.held_out:
                    lengths[video] = [s.end - s.start for s in own.segments]
        return lengths

    @cached_property
    def _short_seconds(self) -> float | None:
        lengths = [one or POINT_SECONDS for own in self._label_lengths.values() for one in own]
        return float(np.quantile(lengths, _SHORT_SHARE)) if lengths else None

    @property
    def _is_imported(self) -> bool:
        if self.store is None or not self.store.stream:
            return False
        if self.store.space.encoder is None:
            return True
        return any(map(_is_feature_file, self._stored.values()))

    @cached_property
    def _stored(self) -> dict[str, StoredVideo]:
        if self.scrape:
            return {**self.scrape.others.stored, **self.scrape.ledger.stored}
        return Ledger.read(self.store).stored if self.store else {}

    @cached_property
    def _coming(self) -> list[Video]:
        return [
            one for one in (self.scrape.due if self.scrape else []) if one.id not in self._stored
        ]

    @cached_property
    def _video_seconds(self) -> float:
        stored = sum(row.duration_seconds for row in self._stored.values())
        return stored + Workload(self._coming).seconds(len(self._stored), stored, 0)

    @cached_property
    def _nodes(self) -> list[Node]:
        return self.engine.nodes()

    @property
    def _num_gpus(self) -> int:
        return sum(node.gpus for node in self._nodes)

    @property
    def _num_cores(self) -> float:
        return max(1, sum(node.cpus for node in self._nodes))


def _stands_alone(encoder: str | None) -> bool:
    """A published CLIP only takes the default one's place. Any other is what to learn from."""
    if encoder is None:
        return False
    is_own = canonical_encoder_name(encoder).partition(":")[2].startswith("/")
    return is_own or not family_of(encoder).has_text


def _is_feature_file(row: StoredVideo) -> bool:
    return PurePath(row.source).suffix.lower() in FEATURE_SUFFIXES


def _describe(kind: str, space: FeatureSpace) -> str:
    return f"{kind} every {space.stride / space.fps:.2g} s"
