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


class Config(dict):
    """Like the configuration classes that training scripts pickle beside the weights."""


def vifi_state(seed=0):
    """The weights of `tiny_clip(seed)` under ViFi-CLIP's names."""
    vision, text = _towers(seed)
    del text["token_embedding.weight"]
    return {
        **{f"module.image_encoder.{name}": tensor for name, tensor in vision.items()},
        **{f"module.text_encoder.{name}": tensor for name, tensor in text.items()},
        "module.logit_scale": torch.tensor(math.log(100)),
        "module.prompt_learner.complete_text_embeddings": torch.zeros(3, 32, 64),
    }


def viclip_state(seed=0):
    """The weights of `tiny_clip(seed)` under ViCLIP's names, with an embedding of 8 times."""
    vision, text = _towers(seed)
    vision["conv1.weight"] = vision["conv1.weight"][:, :, None]
    generator = torch.Generator().manual_seed(seed)
    vision["temporal_positional_embedding"] = torch.randn(1, 8, 64, generator=generator)
    return {
        **{f"vision_encoder.{name}": tensor for name, tensor in vision.items()},
        **{f"text_encoder.{name}": tensor for name, tensor in text.items()},
        "temp": torch.tensor(0.01),
    }


def save_checkpoint(family, state, path):
    """Saves `vifi_state` or `viclip_state` as training does and returns the encoder name."""
    torch.save({"model": state, "epoch": 9, "config": Config(frames=8)}, path)
    return f"{family}:{Path(path).resolve()}"


def save_token_embedding(folder, seed=0):
    """What a ViFi-CLIP checkpoint in this folder needs to embed texts offline."""
    tensors = {"token_embedding.weight": tiny_clip(seed).token_embedding.weight.detach()}
    save_file(tensors, Path(folder, "token_embedding.safetensors"))


def _towers(seed):
    clip = tiny_clip(seed)
    text = {n: t for n, t in clip.state_dict().items() if not n.startswith(("visual.", "logit_"))}
    return clip.visual.state_dict(), text
