"""An encoder's feature space, found without leaving torch and the weights in a driver's memory."""

import subprocess
import sys

from pipeline.encoders.loading import DEFAULT_ENCODER, canonical_encoder_name
from pipeline.messages.errors import ActionmineError
from pipeline.schema.settings import Count, Settings
from pipeline.store.space import UNDECIDED, FeatureSpace
from pipeline.store.store import Store


class EncodingSettings(Settings):
    title = "Encoding"

    encoder: str | None = None
    """Such as timm:resnet18.a1_in1k. Default: the store's, or OpenAI's CLIP ViT-B/16."""
    frame_step: Count | None = None
    """Encode one frame in this many. Default: the store's, or 1."""
    nvdec: bool = False
    """Decode on an NVIDIA GPU, through FFmpeg."""


def feature_space_for(
    store: Store | None, settings: EncodingSettings, decide: bool, in_process: bool = False
) -> FeatureSpace:
    """The space that the settings ask for, which must be the store's.

    Without `decide` or a setting, a store that has no space yet stays so.
    """
    encoder = settings.encoder and canonical_encoder_name(settings.encoder)
    frame_step = settings.frame_step
    if store is None or store.space == UNDECIDED:
        if not (decide or encoder or frame_step):
            return UNDECIDED
        if (frame_step or 1) > UNDECIDED.window:
            raise ActionmineError(
                f"--frame-step can be at most {UNDECIDED.window}, a snippet's frames."
            )
        return describe_encoder(encoder or DEFAULT_ENCODER, frame_step or 1, in_process)
    if frame_step:
        store.require_space(store.space.model_copy(update={"frame_step": frame_step}))
    if not encoder or encoder == store.space.encoder:
        # The workers check that their weights are still the store's.
        return store.space
    timing = store.space.model_dump(include={"fps", "window", "stride", "frame_step"})
    space = describe_encoder(encoder, frame_step or 1, in_process).model_copy(update=timing)
    space = space.keeping_framing_of(store.space)
    store.require_space(space)
    return space


def describe_encoder(name: str, frame_step: int, in_process: bool = False) -> FeatureSpace:
    if in_process or "torch" in sys.modules:
        return _load_and_describe(name, frame_step)
    command = [sys.executable, "-P", "-m", __name__, name, str(frame_step)]
    child = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    answer = child.stdout.rpartition("\0")[2]
    if child.returncode:
        raise ActionmineError(answer or f"Loading {name} ended with status {child.returncode}.")
    return FeatureSpace.model_validate_json(answer)


def _load_and_describe(name: str, frame_step: int) -> FeatureSpace:
    from pipeline.encoders.extractor import feature_space
    from pipeline.encoders.loading import load_backbone

    return feature_space(name, load_backbone(name), frame_step)


if __name__ == "__main__":
    # The zero byte sets the answer apart from whatever a library prints.
    try:
        print("\0" + _load_and_describe(sys.argv[1], int(sys.argv[2])).model_dump_json(), end="")
    except (ActionmineError, OSError) as error:
        print(f"\0{error}", end="")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
