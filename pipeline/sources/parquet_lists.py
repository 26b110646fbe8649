"""Lists in Parquet."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.files.text import find_columns
from pipeline.messages.errors import ActionmineError, some_of
from pipeline.sources.entries import SPELLINGS, Entry


def parquet_entries(path: Path) -> Iterator[Entry]:
    try:
        with path.open("rb") as stream:
            file = pq.ParquetFile(stream)
            names = file.schema_arrow.names
            columns = {column: names[i] for column, i in find_columns(names, SPELLINGS).items()}
            if not columns:
                raise ActionmineError(
                    f"{path} has no column such as `id`, `url` or `youtube_id`, "
                    f"only: {some_of(names, 10)}."
                )
            source = columns.get("source") or columns["id"]
            batches = file.iter_batches(batch_size=8192, columns=list(columns.values()))
            rows = (row for batch in batches for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                yield Entry(f"row {number}", row[source], row.get(columns.get("id")))
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise ActionmineError(f"{path} cannot be read as Parquet: {error}") from None
