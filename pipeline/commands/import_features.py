"""`import features`: add features that were made elsewhere."""

from pipeline.commands.calling import command
from pipeline.encoders.description import describe_encoder
from pipeline.encoders.loading import canonical_encoder_name
from pipeline.exchange.features import common_dimension, find_feature_files, read_feature_file
from pipeline.messages.errors import ActionmineError
from pipeline.messages.formatting import counted
from pipeline.messages.progress import progress
from pipeline.schema.records import Result
from pipeline.schema.settings import Count, File, Location, Rate
from pipeline.store.features import OK, Attempt
from pipeline.store.leases import holding
from pipeline.store.ledger import REMOVED, read_ledger
from pipeline.store.space import UNDECIDED, FeatureSpace
from pipeline.store.store import Store
from pipeline.store.writer import ShardWriter


class ImportFeaturesResult(Result):
    imported: int
    already_stored: int
    """Files that were skipped, because the store has a video with their id, or it was removed."""
    space: FeatureSpace

    def summary(self) -> str:
        skipped = f" Skipped {self.already_stored:,} whose ids the store has already."
        imported = f"Imported {counted(self.imported, 'video')}: {self.space.describe()}."
        return imported + (skipped if self.already_stored else "")


@command
def import_features(
    folder: File,
    *,
    store: Location,
    fps: Rate | None = None,
    window: Count | None = None,
    stride: Count | None = None,
    encoder: str | None = None,
) -> ImportFeaturesResult:
    """Add features made elsewhere: an .npy or .npz file of (snippets, dimensions) per video.

    Args:
        folder: The files, each named by its video's id.
        store: A folder or an s3:// prefix. It is made if there is none.
        fps: The frame rate at which they were made. Default: the store's.
        window: Frames per snippet. Default: the store's.
        stride: Frames from one snippet to the next. Default: the store's.
        encoder: What made them. It lets detect take --classes and new videos.
    """
    files = find_feature_files(folder)
    existing = Store.find(store)
    if existing and existing.space == UNDECIDED:
        existing = None
    given = {"fps": fps, "window": window, "stride": stride}
    fields = existing.space.model_dump(include={*given, "frame_step"}) if existing else {}
    fields |= {name: value for name, value in given.items() if value is not None}
    if not given.keys() <= fields.keys():
        raise ActionmineError("A new store needs --fps, --window and --stride.")
    if encoder:
        its_space = describe_encoder(canonical_encoder_name(encoder), frame_step=1)
        fields |= its_space.model_dump(exclude={*given, "frame_step"})
    expected = fields.get("dimension", existing.space.dimension if existing else None)

    # Everything is checked before anything is written, so a bad file leaves the store as it was.
    shapes = {}
    with progress("check", len(files), "files") as set_progress:
        for path in files.values():
            shapes[path] = read_feature_file(path).shape
            set_progress(len(shapes), "")
    space = FeatureSpace(**fields | {"dimension": common_dimension(shapes, expected)})
    opened = Store.open_for(store, space)
    with holding(opened.storage, "scrape") as lease:
        ledger = read_ledger(opened, repair=True)
        new = {
            video: path
            for video, path in files.items()
            if ledger.state_of(video) not in (OK, REMOVED)
        }
        with (
            progress("import", len(new), "files") as set_progress,
            ShardWriter(opened, lease) as writer,
        ):
            for done, (video, path) in enumerate(new.items(), 1):
                features = read_feature_file(path)
                seconds = space.grid.duration_seconds(len(features))
                row = Attempt(video, str(path.resolve()), features, duration_seconds=seconds)
                writer.add(row.to_table(space.dimension))
                set_progress(done, "")
    return ImportFeaturesResult(
        imported=len(new), already_stored=len(files) - len(new), space=opened.space
    )
