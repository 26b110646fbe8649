"""Tiny random encoders, saved in the layouts that real weights come in."""

import json
import math
from pathlib import Path

import open_clip
import torch
from safetensors.torch import save_file

TINY_CLIP = {
    "embed_dim": 24,
    "quick_gelu": True,
    "vision_cfg": {"image_size": 32, "patch_size": 8, "width": 64, "layers": 2},
    "text_cfg": {"context_length": 32, "width": 64, "heads": 1, "layers": 2},
}


def tiny_clip(seed=0):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return open_clip.CLIP(**TINY_CLIP, init_logit_scale=math.log(100)).eval()


def save_tiny_clip(folder, seed=0):
    """Saves an OpenCLIP model with 24 dimensions and returns its encoder name."""
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tiny_clip(seed).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": TINY_CLIP}))
    return f"openclip:{folder}"
