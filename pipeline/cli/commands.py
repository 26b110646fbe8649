"""The commands. Their flags and help are the operations' own arguments and docstrings."""

import ast
import pkgutil
from collections.abc import Callable
from importlib.resources import files
from typing import Any

Words = tuple[str, ...]

# With its module, which is imported only when the command is chosen.
COMMANDS: dict[Words, str] = {
    ("demo",): "demo",
    ("refresh",): "refresh",
    ("scrape",): "scrape",
    ("train",): "train",
    ("label",): "label",
    ("scaling",): "scaling",
    ("detect",): "detect",
    ("evaluate",): "evaluate",
    ("status",): "status",
    ("remove",): "upkeep",
    ("compact",): "upkeep",
    ("rollback",): "modelupkeep",
    ("prune",): "modelupkeep",
    ("report",): "report",
    ("metrics",): "metrics",
    ("doctor",): "doctor",
    ("split",): "split",
    ("import", "features"): "importing",
    ("import", "checkpoint"): "importing",
    ("export", "features"): "exporting",
    ("export", "labels"): "exporting",
    ("baseline", "prompts"): "prompts",
    ("baseline", "gemini"): "gemini",
}
GROUPS = {
    "import": "Add features or a checkpoint made elsewhere.",
    "export": "Write features or pseudo-labels for other tools.",
    "baseline": "Run a system that the paper compares itself with.",
}


def import_path(command: Words) -> str:
    return f"pipeline.operations.{COMMANDS[command]}:{'_'.join(command)}"


def operation_of(command: Words) -> Callable[..., Any]:
    return pkgutil.resolve_name(import_path(command))


def summary_of(command: Words) -> str:
    """From the source, since importing every operation would make `--help` take a second."""
    source = files("pipeline.operations").joinpath(f"{COMMANDS[command]}.py").read_text("utf-8")
    functions = {f.name: f for f in ast.parse(source).body if isinstance(f, ast.FunctionDef)}
    return (ast.get_docstring(functions["_".join(command)]) or "").partition("\n\nArgs:")[0]
