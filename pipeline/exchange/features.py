"""A folder with a NumPy file of features for each video."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pipeline.files.arrays import read_arrays
from pipeline.messages.errors import ActionmineError, some_of

_USUAL_NAMES = ("feats", "features", "feature")


def find_feature_files(folder: Path) -> dict[str, Path]:
    """By video id, which is the name without its extension."""
    if not folder.is_dir():
        raise ActionmineError(f"There is no folder {folder}.")
    files: dict[str, Path] = {}
    for path in sorted(folder.rglob("[!.]*")):
        is_array = path.suffix.lower() in (".npy", ".npz") and path.is_file()
        if is_array and files.setdefault(path.stem, path) != path:
            raise ActionmineError(f"Two files have one id: {files[path.stem]} and {path}.")
    if not files:
        raise ActionmineError(f"{folder} has no .npy or .npz files.")
    return files


def read_feature_file(path: Path) -> np.ndarray:
    """`(T, D)` float16."""
    arrays = read_arrays(path)
    matrices = {name: array for name, array in arrays.items() if array.ndim == 2}
    named = [matrices[name] for name in _USUAL_NAMES if name in matrices]
    if not named and len(matrices) != 1:
        shapes = some_of([f"{name} {array.shape}" for name, array in arrays.items()])
        raise ActionmineError(
            f"{path} must hold one array of shape (snippets, dimensions), or one named `feats`. "
            f"It holds {shapes or 'no numbers'}."
        )
    with np.errstate(over="ignore"):
        features = (named or list(matrices.values()))[0].astype(np.float16)
    if not features.size:
        raise ActionmineError(f"{path} is empty: its shape is {features.shape}.")
    if not np.isfinite(features).all():
        raise ActionmineError(
            f"{path} has values that are NaN, infinite or beyond 65504 (float16)."
        )
    return features


def common_dimension(shapes: Mapping[Path, tuple[int, ...]], expected: int | None) -> int:
    """The dimension that all files have. Without one to expect, most files decide."""
    (columns, with_columns), (rows, with_rows) = (
        Counter(shape[axis] for shape in shapes.values()).most_common(1)[0] for axis in (1, 0)
    )
    dimension = expected or (rows if with_rows > with_columns else columns)
    wrong = {path: shape for path, shape in shapes.items() if shape[1] != dimension}
    if not wrong:
        return dimension
    path, shape = next(iter(wrong.items()))
    fault = "looks transposed" if shape[0] == dimension else "has another dimension"
    others = f" So do {len(wrong) - 1:,} more files." if len(wrong) > 1 else ""
    raise ActionmineError(
        f"{path} {fault}: its shape is {shape}, not (snippets, {dimension}).{others}"
    )
