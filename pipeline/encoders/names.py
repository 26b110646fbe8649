"""Encoder names, checked without importing torch."""

from pipeline.files.paths import user_path
from pipeline.messages.errors import ActionmineError

DEFAULT_ENCODER = "openclip:ViT-B-16-quickgelu/openai"
_FILE_FAMILIES = ("vifi", "viclip")
_FAMILIES = ("openclip", "timm", *_FILE_FAMILIES)


def canonical_encoder_name(name: str) -> str:
    """The name with any path in it made absolute, so that it holds on a worker and next month."""
    family, _, model = name.partition(":")
    if family not in _FAMILIES or not model:
        raise ActionmineError(
            f"Unknown encoder {name!r}. Use openclip:MODEL/TAG, vifi:FILE, viclip:FILE or "
            f"timm:MODEL, such as {DEFAULT_ENCODER} or timm:resnet18.a1_in1k."
        )
    path = user_path(model)
    if family in _FILE_FAMILIES or path.exists() or model.startswith(("/", ".", "~")):
        return f"{family}:{path.resolve()}"
    return name
