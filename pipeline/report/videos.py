"""The sampled videos: the only ones whose thumbnails and features are read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from localizer.segments import Proposals
from pipeline.annotations.dataset import AnnotatedVideo
from pipeline.messages.progress import SetProgress
from pipeline.report.links import Link, link_to
from pipeline.report.reading import Reading
from pipeline.report.survey import read_proposals
from pipeline.store.features import OK, Thumbnail, read_features, shard_key
from pipeline.store.labels import LabelSet
from pipeline.store.models import ModelCard

_MOST_THUMBNAILS = 16
_THUMBNAIL_BYTES = 48_000


@dataclass
class ShownVideo:
    id: str
    duration_seconds: float
    truth: AnnotatedVideo | None
    link: Link | None = None
    thumbnails: list[Thumbnail] = field(default_factory=list)
    pseudo_labels: Proposals | None = None
    detections: Proposals | None = None


def read_videos(
    reading: Reading,
    ids: Collection[str],
    label_set: LabelSet | None,
    truth: Mapping[str, AnnotatedVideo],
) -> dict[str, ShownVideo]:
    stored = reading.ledger.stored
    videos = {v: ShownVideo(v, stored[v].duration_seconds, truth.get(v)) for v in ids}
    for shard, wanted in reading.ledger.by_shard(ids).items():
        with reading.noting_damage():
            columns = ["id", "status", "source", "thumbnails"]
            table = reading.store.read_table(shard_key(shard), columns)
            for row, video in enumerate(table["id"].to_pylist()):
                if video in wanted and table["status"][row].as_py() == OK:
                    videos[video].link = link_to(table["source"][row].as_py() or "")
                    frames = [Thumbnail(**frame) for frame in table["thumbnails"][row].as_py()]
                    videos[video].thumbnails = _thinned(frames)
        if label_set and shard in label_set.shards:
            proposals = read_proposals(reading, label_set, shard)
            for video in wanted:
                videos[video].pseudo_labels = proposals.get(video)
    return videos


def _thinned(frames: list[Thumbnail]) -> list[Thumbnail]:
    while len(frames) > _MOST_THUMBNAILS or sum(len(f.jpeg) for f in frames) > _THUMBNAIL_BYTES:
        frames = frames[::2] if len(frames) > 1 else []
    return frames


def add_detections(
    reading: Reading, videos: Mapping[str, ShownVideo], model: ModelCard, set_progress: SetProgress
) -> None:
    from pipeline.detection.detector import Detector

    done = 0
    with reading.noting_damage():
        detector = Detector(reading.store, model)
        for shard, wanted in reading.ledger.by_shard(videos).items():
            with reading.noting_damage():
                for video in read_features(reading.store, shard, wanted):
                    videos[video.id].detections = detector.propose(video)
                    set_progress(done := done + 1, "")
