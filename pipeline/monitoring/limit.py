"""What a scrape waits for, and what would help."""

from collections.abc import Sequence

from pipeline.store.activity import Limit
from pipeline.workers.resources import Node

_BUSY, _STARVED = 0.8, 0.5
_ADVICE = {
    "encoder": "A GPU or more of them, a larger --frame-step or a smaller --encoder would help.",
    "decoding": "More cores for each encoder would help, or smaller videos, or --nvdec.",
    "downloads": "More --downloads would help if the site allows them. Or fetch with "
    "--download-only on cheaper machines first.",
}


def limit_of(encoder_busy: float, decoders_idle: float, has_downloads: bool) -> Limit:
    """From two shares of the run's time."""
    share = round(min(encoder_busy, 1), 3)
    if encoder_busy >= _BUSY:
        return Limit(stage="encoder", encoder_busy=share)
    is_starved = has_downloads and decoders_idle >= _STARVED
    return Limit(stage="downloads" if is_starved else "decoding", encoder_busy=share)


def describe_limit(limit: Limit) -> str:
    if limit.stage == "encoder":
        cause = f"The encoder set the pace, busy {limit.encoder_busy:.0%} of the time."
    else:
        cause = (
            f"{limit.stage.capitalize()} set the pace, and the encoder was busy "
            f"{limit.encoder_busy:.0%} of the time."
        )
    return f"{cause} {_ADVICE[limit.stage]}"


def expected_limit(nodes: Sequence[Node]) -> str:
    """Before any scrape, for local videos."""
    gpus = sum(node.gpus for node in nodes)
    if not gpus:
        return f"Without a GPU, the encoder will set the pace. {_ADVICE['encoder']}"
    cores = sum(node.cpus for node in nodes if node.gpus) / gpus
    return (
        f"With {cores:g} cores a GPU, decoding is likely to set the pace, or else the site. "
        "After a scrape, `doctor --store` tells."
    )
