"""`refresh`: the whole loop, doing only what is not done yet."""

import time
from collections.abc import Set

from localizer.settings import RecipeName
from pipeline.annotations.dataset import Annotations
from pipeline.annotations.matching import require_match
from pipeline.annotations.reading import read_annotations
from pipeline.annotations.splits import read_split
from pipeline.inference.gate import pass_gate
from pipeline.inference.holdout import Holdout, choose_holdout, describe_unused
from pipeline.operations.scrape import choose_videos, scrape
from pipeline.operations.support import arguments as types
from pipeline.operations.support.opening import feature_space_for, lease_on, read_ledger
from pipeline.operations.support.refresh_result import RefreshResult
from pipeline.operations.support.run_log import RunLog
from pipeline.operations.support.self_training import SelfTraining, trained_in
from pipeline.operations.support.session import operation, session
from pipeline.stages.resources import plan_training
from pipeline.store.leases import Lease, LeaseHeld
from pipeline.store.ledger import Ledger
from pipeline.store.models import current_model
from pipeline.store.store import Store
from pipeline.store.writer import SHARD_SECONDS
from pipeline.training.planning import JobSettings
from pipeline.training.presets import DEFAULT_PRESET, find_preset
from pipeline.training.selection import select_labeled
from pipeline.video.limits import Limits


@operation
def refresh(
    *,
    store: types.Location,
    annotations: types.File,
    videos: types.Locations | None = None,
    subset: str = "training",
    holdout: str | None = None,
    encoder: str | None = None,
    frame_step: types.Count | None = None,
    limit: types.Count | None = None,
    exclude: types.Files | None = None,
    retry: types.Retries | None = None,
    keep_videos: bool = False,
    downloads: types.Count = 4,
    videos_per_hour: types.Rate | None = None,
    patience: types.Rate | None = None,
    cookies: types.File | None = None,
    proxy: str | None = None,
    yt_dlp_options: types.Words | None = None,
    max_seconds: types.Rate = Limits.max_seconds,
    max_megabytes: types.Rate = Limits.max_megabytes,
    max_side: types.Count = Limits.max_side,
    shard_seconds: types.Rate = SHARD_SECONDS,
    preset: str = DEFAULT_PRESET,
    recipe: RecipeName = "default",
    split: types.File | None = None,
    split_index: types.Index | None = None,
    threshold: types.Threshold | None = None,
    rounds: types.Count = 1,
    min_new: types.CountOrPercentage = "5%",
    steps: types.Count | None = None,
    learning_rate: types.Rate | None = None,
    batch_size: types.Count | None = None,
    seed: types.Seed = 0,
    workers: types.Count | None = None,
    precision: types.Precision = "auto",
    nvdec: bool = False,
) -> RefreshResult:
    """Scrape, train stage 1, label, train stage 2, and make the best model current.

    Args:
        store: A folder or an s3:// prefix. It is made if there is none.
        annotations: A JSON or CSV file, or THUMOS14's folder.
        videos: Sources to scrape first, labeled and unlabeled alike.
        subset: The labeled videos. Those of other subsets are never trained on.
        holdout: The subset on which models are compared. Default: validation, if there is one.
        encoder: Such as timm:resnet18.a1_in1k. Default: the store's, or OpenAI's CLIP ViT-B/16.
        frame_step: Encode one frame in this many. Default: the store's, or 1.
        limit: Take only the first videos of the sources.
        exclude: Lists or annotations whose videos are not scraped.
        retry: Try again the videos that failed for these reasons, or were removed.
        keep_videos: Keep the downloads in the store.
        downloads: Downloads at a time.
        videos_per_hour: The most that the whole cluster asks of one site.
        patience: Seconds to wait for a site in trouble. Default: 7200, or 60 early in a run.
        cookies: A cookies.txt file. It is only read.
        proxy: Such as socks5://127.0.0.1:1080.
        yt_dlp_options: Others of its options, in quotes: "--limit-rate 2M".
        max_seconds: Longer videos are refused.
        max_megabytes: Larger downloads are refused.
        max_side: Videos with more pixels on their longer side are refused.
        shard_seconds: How long a shard stays open, and so the most work that a kill can cost.
        preset: thumos14, thumos14-web, fineaction, fineaction-web, activitynet or small.
        recipe: paper trains and labels exactly as the paper does.
        split: Base and novel classes. Only videos of base classes keep their labels.
        split_index: Which split, if the file has several.
        threshold: The lowest score of a pseudo-label. Default: auto, or the paper's in its recipe.
        rounds: How often stage 2 labels and trains.
        min_new: Train stage 2 again only once this many videos are new, or this share of the pool.
        steps: For stage 1 and each round, in place of the preset's epochs.
        learning_rate: For both stages, in place of the preset's.
        batch_size: In place of the preset's. Videos per step over all workers.
        seed: For the first weights, the order of the videos and the augmentation.
        workers: Training processes. Default: one a GPU, or one.
        precision: auto uses 16-bit floats where the hardware has them.
        nvdec: Decode on an NVIDIA GPU, through FFmpeg.
    """
    started = time.perf_counter()
    with RunLog(store) as log:
        # A scrape can take weeks, so whatever would stop a later step is looked for before it.
        find_preset(preset)
        annotated = read_annotations(annotations)
        holdout = choose_holdout(annotated, subset, holdout)
        if unused := describe_unused(annotated, subset, holdout):
            session().reporter.say(unused)
        if classes := read_split(split, split_index):
            classes.require_covers(annotated)
        scraped = None
        try:
            if videos:
                _check_before_scraping(
                    store, videos, exclude, limit, annotated, [subset, holdout], workers
                )
                scraped = scrape(
                    videos,
                    store=store,
                    encoder=encoder,
                    frame_step=frame_step,
                    limit=limit,
                    exclude=exclude,
                    retry=retry,
                    keep_videos=keep_videos,
                    downloads=downloads,
                    videos_per_hour=videos_per_hour,
                    patience=patience,
                    cookies=cookies,
                    proxy=proxy,
                    yt_dlp_options=yt_dlp_options,
                    max_seconds=max_seconds,
                    max_megabytes=max_megabytes,
                    max_side=max_side,
                    shard_seconds=shard_seconds,
                    precision=precision,
                    nvdec=nvdec,
                )
                log.note(encoded=scraped.encoded, failed=scraped.failed)
            opened = Store.open(store)
            if not videos:
                feature_space_for(opened, encoder, frame_step, decide=False)
            with lease_on(opened, "models") as lease:
                ledger = read_ledger(opened)
                labeled = select_labeled(ledger, annotated, subset, classes)
                reporter = session().reporter
                reporter.say("\n".join(labeled.notes))
                held_out = (
                    Holdout(opened, ledger, annotated, holdout, reporter) if holdout else None
                )
                settings = JobSettings(
                    preset, steps, learning_rate, batch_size, seed, precision, recipe
                )
                training = SelfTraining(
                    opened, ledger, labeled, settings, threshold, rounds, workers
                )
                result = _train_and_judge(training, min_new, held_out, lease)
        except LeaseHeld as held:
            result = RefreshResult(skipped=str(held), current=current_model(Store.open(store)))
        result = result.model_copy(
            update={"scrape": scraped, "seconds": time.perf_counter() - started}
        )
        log.note(**result.for_the_record())
    return result


def _check_before_scraping(
    store: types.Location,
    videos: types.Locations,
    exclude: types.Files | None,
    limit: int | None,
    annotations: Annotations,
    subsets: list[str | None],
    workers: int | None,
) -> None:
    reporter, cluster = session()
    stored: Set[str] = set()
    if existing := Store.find(store):
        # An overlapping tick must not take the GPUs from the training of the one before.
        for name in ("scrape", "models"):
            Lease(existing.storage, name).require_free(reporter.say)
        stored = Ledger.read(existing).stored.keys()
    coming = {video.id for video in choose_videos(videos, exclude or [], limit)[0]}
    for subset in filter(None, subsets):
        wanted = annotations.title(subset)
        require_match(
            annotations.subset(subset), coming | stored, wanted, "the sources or the store"
        )
    if workers and coming - stored:
        plan_training(cluster.nodes(), workers)


def _train_and_judge(
    training: SelfTraining, min_new: int | str, held_out: Holdout | None, lease: Lease
) -> RefreshResult:
    stage1 = training.stage1()
    rounds, too_little = training.rounds_if_due(stage1.model, min_new)
    models = [stage.model for stage in (stage1, *trained_in(rounds))]
    lease.renew()
    verdict = pass_gate(training.store, models, held_out)
    scores, gains = {}, {}
    if held_out:
        compared = dict.fromkeys(filter(None, [*models, verdict.previous]))
        scores = {model: held_out.score(model) for model in compared}
        gains = {model: held_out.gain(model, stage1.model) for model in list(compared)[1:]}
    return RefreshResult(
        stage1=stage1,
        rounds=rounds,
        postponed=too_little.describe() if too_little else None,
        scores=scores,
        gains=gains,
        gate=verdict,
        current=verdict.current,
    )
