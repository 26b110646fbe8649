"""Mine action segments from web video, and self-train a temporal action localizer on them.

These names are the whole public API. Each function is a command of the command line and takes its
flags as keyword arguments. It returns an object whose fields are those that `--json` prints, and
raises `ActionmineError` on bad input or a failed run.
"""

from pipeline.errors import ActionmineError
from pipeline.operations.baseline_gemini import baseline_gemini
from pipeline.operations.baseline_prompts import baseline_prompts
from pipeline.operations.compact import compact
from pipeline.operations.demo import demo
from pipeline.operations.detect import detect
from pipeline.operations.doctor import doctor
from pipeline.operations.evaluate import evaluate
from pipeline.operations.export_features import export_features
from pipeline.operations.export_labels import export_labels
from pipeline.operations.import_checkpoint import import_checkpoint
from pipeline.operations.import_features import import_features
from pipeline.operations.label import label
from pipeline.operations.metrics import metrics
from pipeline.operations.prune import prune
from pipeline.operations.refresh import refresh
from pipeline.operations.remove import remove
from pipeline.operations.report import report
from pipeline.operations.rollback import rollback
from pipeline.operations.scaling import scaling
from pipeline.operations.scrape import scrape
from pipeline.operations.split import split
from pipeline.operations.status import status
from pipeline.operations.train import train

__all__ = [
    "ActionmineError",
    "baseline_gemini",
    "baseline_prompts",
    "compact",
    "demo",
    "detect",
    "doctor",
    "evaluate",
    "export_features",
    "export_labels",
    "import_checkpoint",
    "import_features",
    "label",
    "metrics",
    "prune",
    "refresh",
    "remove",
    "report",
    "rollback",
    "scaling",
    "scrape",
    "split",
    "status",
    "train",
]
