"""An encoder's feature space, found without leaving torch and the weights in a driver's memory."""

import subprocess
import sys

from pipeline.errors import ActionmineError
from pipeline.store.space import FeatureSpace


def describe_encoder(name: str, frame_step: int) -> FeatureSpace:
    if "torch" in sys.modules:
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
