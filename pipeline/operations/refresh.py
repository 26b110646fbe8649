"""`refresh`: the whole loop, doing only what is not done yet."""

import time
from collections.abc import Collection
from dataclasses import replace

from pipeline.annotations.dataset import Annotations, same_subset
from pipeline.annotations.matching import require_match
from pipeline.annotations.reading import read_annotations
from pipeline.annotations.splits import read_split
from pipeline.errors import ActionmineError
from pipeline.inference.holdout import Holdout
from pipeline.operations import arguments as types
from pipeline.operations.label import LabelResult, label
from pipeline.operations.scrape import ScrapeResult, choose_videos, feature_space_for, scrape
from pipeline.operations.session import Result, operation, session
from pipeline.operations.train import TrainResult, run_job
from pipeline.reporting import format_table
from pipeline.stages.resources import plan_training
from pipeline.store.labels import require_label_set
from pipeline.store.ledger import Ledger
from pipeline.store.models import HoldoutScore, current_model, require_model, set_current_model
from pipeline.store.store import Store
from pipeline.training.job import Job
from pipeline.training.planning import JobSettings, plan_job
from pipeline.training.presets import DEFAULT_PRESET, find_preset
from pipeline.training.selection import select_labeled, select_pool
from pipeline.video.failures import Reason

_DEFAULT_HOLDOUT = "validation"


class RefreshResult(Result):
    scrape: ScrapeResult | None
    stage1: TrainResult
    label: LabelResult | None
    stage2: TrainResult | None
    """None, like `label`, if there is no unlabeled video to learn from."""
    scores: dict[str, HoldoutScore]
    """By model. Empty without held-out videos."""
    current: str
    changed: bool
    """Whether any step had work to do."""
    seconds: float

    def summary(self) -> str:
        steps = {
            "scrape": self.scrape,
            "stage 1": self.stage1,
            "label": self.label,
            "stage 2": self.stage2,
        }
        lines = [f"{name:8} {step.summary()}" for name, step in steps.items() if step]
        if not self.stage2:
            lines.append("stage 2  Skipped: no unlabeled video has a pseudo-label.")
        if self.scores:
            any_score = self.scores[self.current]
            rows = [
                [model, *(f"{ap:.1f}" for ap in (*score.ap.values(), score.average))]
                for model, score in self.scores.items()
            ]
            lines += [
                f"\nClass-agnostic AP on the {any_score.videos:,} videos of {any_score.subset}:",
                format_table(["tIoU", *any_score.ap, "average"], rows),
                f"\nThe current model is {self.current}, which has the best average.",
            ]
        else:
            lines.append(f"\nThe current model is {self.current}, unchecked: no video is held out.")
        ending = f"Done in {self.seconds:.0f} s." if self.changed else "Nothing to do: up to date."
        return "\n".join([*lines, ending])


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
    retry: list[Reason] | None = None,
    downloads: types.Count = 4,
    preset: str = DEFAULT_PRESET,
    split: types.File | None = None,
    split_index: types.Index | None = None,
    threshold: types.Threshold | None = None,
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
        retry: Try again the videos that failed for these reasons.
        downloads: Downloads at a time.
        preset: thumos14, thumos14-web, fineaction, fineaction-web, activitynet or small.
        split: Base and novel classes. Only videos of base classes keep their labels.
        split_index: Which split, if the file has several.
        threshold: The lowest score of a pseudo-label. Default: the preset's.
        steps: For each stage, in place of the preset's epochs.
        learning_rate: For both stages, in place of the preset's.
        batch_size: In place of the preset's. Videos per step over all workers.
        seed: For the first weights, the order of the videos and the crops.
        workers: Training processes. Default: one a GPU, or one.
        precision: auto uses 16-bit floats where the hardware has them.
    """
    started = time.perf_counter()
    reporter, cluster = session()
    # A scrape can take weeks, so whatever would stop a later step is looked for before it.
    find_preset(preset)
    annotated = read_annotations(annotations)
    holdout = _choose_holdout(annotated, subset, holdout)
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
            downloads=downloads,
            precision=precision,
        )

    opened = Store.open(store)
    if not videos:
        feature_space_for(opened, encoder, frame_step, will_encode=False)
    ledger = Ledger.read(opened)
    labeled = select_labeled(ledger, annotated, subset, classes)
    held_out = Holdout(opened, ledger, annotated, holdout) if holdout else None
    reporter.say("\n".join([*labeled.notes, held_out.note] if held_out else labeled.notes))
    settings = JobSettings(preset, steps, learning_rate, batch_size, seed, precision)
    stage1 = run_job(_named(plan_job(opened, ledger, "stage1", settings, labeled)), workers)

    labeling = stage2 = None
    if any(video not in labeled.barred for video in ledger.stored):
        labeling = label(store=store, model=stage1.model, threshold=threshold, precision=precision)
        ledger = Ledger.read(opened)
        pool = select_pool(opened, ledger, require_label_set(opened, labeling.name), labeled.barred)
        reporter.say(pool.describe())
        if pool.videos:
            parent = require_model(opened, stage1.model)
            job = plan_job(opened, ledger, "stage2", settings, labeled, pool, parent)
            stage2 = run_job(_named(job), workers)

    stages = [stage for stage in (stage1, stage2) if stage]
    before = current_model(opened)
    scores, current = _best_model(before, [stage.model for stage in stages], held_out)
    if current != before:
        set_current_model(opened, current)
    work = [
        scraped and (scraped.encoded or scraped.failed),
        labeling and labeling.new_shards,
        *(stage.trained for stage in stages),
    ]
    return RefreshResult(
        scrape=scraped,
        stage1=stage1,
        label=labeling,
        stage2=stage2,
        scores=scores,
        current=current,
        changed=any(work) or current != before,
        seconds=time.perf_counter() - started,
    )


def _choose_holdout(annotations: Annotations, subset: str, holdout: str | None) -> str | None:
    if holdout is None:
        usable = annotations.has_subset(_DEFAULT_HOLDOUT)
        return _DEFAULT_HOLDOUT if usable and not same_subset(subset, _DEFAULT_HOLDOUT) else None
    if same_subset(subset, holdout) or not annotations.subset_names:
        raise ActionmineError(
            f"--holdout {holdout} would score the models on the videos that they train on. "
            "Give the held-out videos a subset of their own in the annotations."
        )
    return holdout


def _require_subsets(
    annotations: Annotations, subsets: list[str | None], ids: Collection[str]
) -> None:
    for subset in filter(None, subsets):
        name = f"{subset!r} in {annotations.source}"
        require_match(annotations.subset(subset), ids, name, "the sources or the store")


def _named(job: Job) -> Job:
    """The same data and settings give the same name, and so no second training."""
    return replace(job, name=f"{job.name}-{job.fingerprint[:8]}")


def _best_model(
    current: str | None, new: list[str], holdout: Holdout | None
) -> tuple[dict[str, HoldoutScore], str]:
    """Each model's score and the winner. A tie keeps the earlier model."""
    if holdout is None:
        return {}, new[-1]
    contenders = [current, *new] if current else new
    scores = {model: holdout.score(model, session().reporter) for model in contenders}
    best = max(contenders, key=lambda model: scores[model].average)
    return {model: scores[model] for model in [*new, *contenders]}, best
