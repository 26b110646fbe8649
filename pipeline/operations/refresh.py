"""`refresh`: the whole loop, doing only what is not done yet."""

import time
from collections.abc import Collection
from textwrap import indent

from localizer.settings import RecipeName
from pipeline.annotations.dataset import Annotations
from pipeline.annotations.matching import require_match
from pipeline.annotations.reading import read_annotations
from pipeline.annotations.splits import read_split
from pipeline.inference.gate import Verdict, pass_gate
from pipeline.inference.holdout import Gain, Holdout, choose_holdout
from pipeline.operations import arguments as types
from pipeline.operations.opening import feature_space_for, lease_on, read_ledger
from pipeline.operations.scrape import ScrapeResult, choose_videos, scrape
from pipeline.operations.selftraining import Round, SelfTraining, trained_in
from pipeline.operations.session import Result, operation, session
from pipeline.operations.train import TrainResult
from pipeline.reporting import format_table
from pipeline.stages.resources import plan_training
from pipeline.store.ledger import Ledger
from pipeline.store.models import HoldoutScore
from pipeline.store.store import Store
from pipeline.store.writer import SHARD_SECONDS
from pipeline.training.planning import JobSettings
from pipeline.training.presets import DEFAULT_PRESET, find_preset
from pipeline.training.selection import select_labeled
from pipeline.video.limits import Limits


class RefreshResult(Result):
    scrape: ScrapeResult | None
    stage1: TrainResult
    rounds: list[Round]
    """Of stage 2. Empty if there is no unlabeled video."""
    scores: dict[str, HoldoutScore]
    """Of the new models and the one that was current. Empty without held-out videos."""
    gains: dict[str, Gain]
    """Of those models over stage 1."""
    gate: Verdict
    current: str
    changed: bool
    """Whether any step had work to do."""
    seconds: float

    def summary(self) -> str:
        steps = {
            "scrape": self.scrape,
            "stage 1": self.stage1,
            **{f"stage 2, round {number}": done for number, done in enumerate(self.rounds, 1)},
        }
        lines = [f"{name}:\n{indent(step.summary(), '  ')}" for name, step in steps.items() if step]
        if not self.rounds:
            lines.append("stage 2:\n  Skipped: every video is in the annotations. Scrape others.")
        if self.scores:
            lines.append(self._table())
        ending = f"Done in {self.seconds:.0f} s." if self.changed else "Nothing to do: up to date."
        return "\n".join([*lines, "", self.gate.describe(), ending])

    def _table(self) -> str:
        rows = [
            [
                model,
                *(f"{ap:.1f}" for ap in (*score.ap.values(), score.average)),
                self.gains[model].describe() if model in self.gains else "",
            ]
            for model, score in self.scores.items()
        ]
        first = self.scores[self.stage1.model]
        return (
            f"\nClass-agnostic AP on the {first.videos:,} videos of {first.subset}:\n"
            + format_table(["tIoU", *first.ap, "average", "over stage 1 (95% interval)"], rows)
        )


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
    steps: types.Count | None = None,
    learning_rate: types.Rate | None = None,
    batch_size: types.Count | None = None,
    seed: types.Seed = 0,
    workers: types.Count | None = None,
    precision: types.Precision = "auto",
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
        steps: For stage 1 and each round, in place of the preset's epochs.
        learning_rate: For both stages, in place of the preset's.
        batch_size: In place of the preset's. Videos per step over all workers.
        seed: For the first weights, the order of the videos and the augmentation.
        workers: Training processes. Default: one a GPU, or one.
        precision: auto uses 16-bit floats where the hardware has them.
    """
    started = time.perf_counter()
    reporter, cluster = session()
    # A scrape can take weeks, so whatever would stop a later step is looked for before it.
    find_preset(preset)
    annotated = read_annotations(annotations)
    holdout = choose_holdout(annotated, subset, holdout)
    if classes := read_split(split, split_index):
        classes.require_covers(annotated)
    scraped = None
    if videos:
        existing = Store.find(store)
        stored = Ledger.read(existing).stored.keys() if existing else set()
        coming = {video.id for video in choose_videos(videos, exclude or [], limit)[0]}
        _require_subsets(annotated, [subset, holdout], coming | stored)
        if workers and coming - stored:
            plan_training(cluster.nodes(), workers)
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
        )

    opened = Store.open(store)
    if not videos:
        feature_space_for(opened, encoder, frame_step, decide=False)
    with lease_on(opened, "models") as lease:
        ledger = read_ledger(opened)
        labeled = select_labeled(ledger, annotated, subset, classes)
        reporter.say("\n".join(labeled.notes))
        held_out = Holdout(opened, ledger, annotated, holdout, reporter) if holdout else None
        settings = JobSettings(preset, steps, learning_rate, batch_size, seed, precision, recipe)
        training = SelfTraining(opened, ledger, labeled, settings, threshold, rounds, workers)
        stage1 = training.stage1()
        stage2 = list(training.rounds(stage1.model))
        stages = [stage1, *trained_in(stage2)]
        models = [stage.model for stage in stages]
        lease.renew()
        verdict = pass_gate(opened, models, held_out)

        scores, gains = {}, {}
        if held_out:
            compared = dict.fromkeys(filter(None, [*models, verdict.previous]))
            scores = {model: held_out.score(model) for model in compared}
            gains = {model: held_out.gain(model, stage1.model) for model in list(compared)[1:]}
    work = [
        scraped and (scraped.encoded or scraped.failed),
        *(done.label.new_shards for done in stage2),
        *(stage.trained for stage in stages),
    ]
    return RefreshResult(
        scrape=scraped,
        stage1=stage1,
        rounds=stage2,
        scores=scores,
        gains=gains,
        gate=verdict,
        current=verdict.current,
        changed=any(work) or verdict.current != verdict.previous,
        seconds=time.perf_counter() - started,
    )


def _require_subsets(
    annotations: Annotations, subsets: list[str | None], ids: Collection[str]
) -> None:
    for subset in filter(None, subsets):
        name = f"{subset!r} in {annotations.source}"
        require_match(annotations.subset(subset), ids, name, "the sources or the store")
