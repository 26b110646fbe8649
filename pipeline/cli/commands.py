"""The commands. Their flags and help are the operations' own arguments and docstrings."""

from collections.abc import Callable

from pipeline.operations.demo import demo
from pipeline.operations.detect import detect
from pipeline.operations.doctor import doctor
from pipeline.operations.evaluate import evaluate
from pipeline.operations.exporting import export_features, export_labels
from pipeline.operations.importing import import_checkpoint, import_features
from pipeline.operations.label import label
from pipeline.operations.metrics import metrics
from pipeline.operations.modelupkeep import prune, rollback
from pipeline.operations.refresh import refresh
from pipeline.operations.report import report
from pipeline.operations.scaling import scaling
from pipeline.operations.scrape import scrape
from pipeline.operations.session import Result
from pipeline.operations.split import split
from pipeline.operations.status import status
from pipeline.operations.train import train
from pipeline.operations.upkeep import compact, remove

COMMANDS: dict[tuple[str, ...], Callable[..., Result]] = {
    ("demo",): demo,
    ("refresh",): refresh,
    ("scrape",): scrape,
    ("train",): train,
    ("label",): label,
    ("scaling",): scaling,
    ("detect",): detect,
    ("evaluate",): evaluate,
    ("status",): status,
    ("remove",): remove,
    ("compact",): compact,
    ("rollback",): rollback,
    ("prune",): prune,
    ("report",): report,
    ("metrics",): metrics,
    ("doctor",): doctor,
    ("split",): split,
    ("import", "features"): import_features,
    ("import", "checkpoint"): import_checkpoint,
    ("export", "features"): export_features,
    ("export", "labels"): export_labels,
}
GROUPS = {
    "import": "Add features or a checkpoint made elsewhere.",
    "export": "Write features or pseudo-labels for other tools.",
}
