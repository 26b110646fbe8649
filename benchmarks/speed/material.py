"""The encoder and the videos that are timed."""

import json
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import median
from unittest.mock import patch

import open_clip
import torch
from safetensors.torch import save_file

from pipeline.video.failures import DEFAULT_LIMITS
from pipeline.video.probe import probe


def save_random_vit(folder: Path) -> str:
    """CLIP's ViT-B/16. Its speed does not depend on the weights."""
    config = open_clip.get_model_config("ViT-B-16-quickgelu")
    torch.manual_seed(0)
    folder.mkdir()
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    return f"openclip:{folder}"


def by_typical_length(folder: Path) -> list[Path]:
    """Videos of like lengths keep all workers busy to the end, as a long list does."""
    seconds = {path: probe(path, DEFAULT_LIMITS).duration_seconds for path in folder.iterdir()}
    return sorted(seconds, key=lambda path: abs(seconds[path] - median(seconds.values())))


def fast_paths_on_the_cpu() -> AbstractContextManager[object]:
    return patch("pipeline.workers.devices._FAST_PATH_DEVICES", {"cpu", "cuda"})
