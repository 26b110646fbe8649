"""The speed table: our side, against plain baselines measured in the same run.

Usage: python -m benchmarks.speed FOLDER [--parts PART...] [--precisions auto float32]

FOLDER holds reels/, thumos14/ and stpn/.
"""

import argparse
import importlib
import sys
from pathlib import Path

from benchmarks.measuring import describe_machine
from benchmarks.speed.timing import Row
from pipeline.messages.formatting import format_table

PARTS = ["scraping", "accuracy", "feeding", "localizing", "commands", "growth"]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--precisions", nargs="+", choices=["auto", "float32"], default=["auto"])
    options = parser.parse_args()
    if not (options.folder / "reels").is_dir():
        parser.error(f"{options.folder} has no reels/. docs/benchmarks.md describes the data.")
    rows = []
    for part in options.parts:
        measure = importlib.import_module(f"benchmarks.speed.{part}").measure
        for row in measure(options.folder, options.precisions):
            print(*row, sep=" | ", file=sys.stderr)
            rows.append(row)
    print(describe_machine())
    print(format_table(Row._fields, rows, text_columns=3))


if __name__ == "__main__":
    main()
