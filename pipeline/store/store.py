"""Opening a store, and its two kinds of file: JSON records and Parquet tables."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from pipeline.messages.errors import ActionmineError, first_problem
from pipeline.schema.records import Record
from pipeline.schema.settings import Location
from pipeline.store.space import UNDECIDED, FeatureSpace
from pipeline.store.storage import Storage, open_storage, replace_if_unchanged

FORMAT_VERSION = 1
_MANIFEST = "store.json"
_PARALLEL_READS = 16
_READS_AHEAD = 256

R = TypeVar("R", bound=Record)
T = TypeVar("T")


class DamagedShard(ActionmineError):
    """The bytes were read, and are not a shard."""


class MissingShard(ActionmineError):
    pass


class _Versioned(Record):
    format_version: int


class _Manifest(_Versioned):
    space: FeatureSpace


@dataclass(frozen=True)
class Store:
    storage: Storage
    space: FeatureSpace

    @classmethod
    def find(cls, location: Location) -> "Store | None":
        storage = open_storage(location)
        data = storage.read(_MANIFEST)
        if data is None:
            return None
        where = f"{storage.location}/{_MANIFEST}"
        version = _parse(_Versioned, data, where).format_version
        if version != FORMAT_VERSION:
            raise ActionmineError(
                f"The store {storage.location} has format version {version}, but this actionmine "
                f"reads version {FORMAT_VERSION}. Upgrade actionmine."
            )
        return cls(storage, _parse(_Manifest, data, where).space)

    @classmethod
    def open(cls, location: Location) -> "Store":
        store = cls.find(location)
        if store is None:
            raise ActionmineError(
                f"There is no store at {os.fspath(location)}. "
                "`actionmine scrape` makes one, as does `refresh` with --videos."
            )
        return store

    @classmethod
    def open_for(cls, location: Location, space: FeatureSpace) -> "Store":
        """The store to which features of this space can be added, made if there is none."""
        store, ours = cls.find(location), _Manifest(format_version=FORMAT_VERSION, space=space)
        if store is None or store.space == UNDECIDED:
            cls(open_storage(location), space).update_record(
                _MANIFEST, _Manifest, lambda old: old if old and old.space != UNDECIDED else ours
            )
            store = cls.open(location)
        if space != UNDECIDED:
            store.require_space(space)
        return store

    def require_space(self, space: FeatureSpace) -> None:
        differences = self.space.differences(space)
        if differences:
            raise ActionmineError(
                f"The store {self.storage.location} holds another feature space: "
                f"{'; '.join(differences)}. Use its settings or a new store."
            )

    def names(self, folder: str, suffix: str) -> list[str]:
        """The sorted names, without the suffix, of a folder's files of one kind."""
        keys = self.storage.names(folder)
        return [key.removesuffix(suffix) for key in keys if key.endswith(suffix)]

    def read_record(self, key: str, kind: type[R]) -> R | None:
        data = self.storage.read(key)
        return None if data is None else _parse(kind, data, f"{self.storage.location}/{key}")

    def put_record(self, key: str, record: Record) -> None:
        self.storage.put(key, _serialize(record))

    def create_record(self, key: str, record: Record) -> bool:
        return self.storage.create(key, _serialize(record))

    def update_record(
        self, key: str, kind: type[R], change: Callable[[R | None], R]
    ) -> tuple[R | None, R]:
        """Gives the record before and after. No other writer's change is lost."""
        while True:
            data = self.storage.read(key)
            old = None if data is None else _parse(kind, data, f"{self.storage.location}/{key}")
            new = change(old)
            if new == old or replace_if_unchanged(self.storage, key, data, _serialize(new)):
                return old, new

    def read_table(self, key: str, columns: Sequence[str]) -> pa.Table:
        where = f"{self.storage.location}/{key}"
        try:
            with self.storage.open(key) as file:
                parquet = pq.ParquetFile(file, pre_buffer=False, page_checksum_verification=True)
                return parquet.read(columns, use_threads=False).select(columns)
        except FileNotFoundError:
            message = f"The shard {where} is gone: compacted, or set aside as damaged. Run again."
            raise MissingShard(message) from None
        except (pa.ArrowException, OSError, KeyError, ValueError) as error:
            # Arrow reports bad bytes as an `OSError` too, but one without a number.
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise
            cause = " ".join(str(error).split())
            raise DamagedShard(f"The shard {where} is damaged ({cause}).") from error

    def put_table(self, key: str, table: pa.Table) -> None:
        # Serialized first: streaming to S3 would publish a partial object after an error.
        buffer = pa.BufferOutputStream()
        pq.write_table(
            table,
            buffer,
            compression="none",
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
        )
        self.storage.put(key, buffer.getvalue().to_pybytes())


def read_each(read: Callable[[str], T], shards: Iterable[str]) -> Iterator[T]:
    """Many small reads at once, in order: on S3 their cost is latency."""
    remaining = iter(shards)
    with ThreadPoolExecutor(_PARALLEL_READS) as pool:
        # In parts, or the reads would run ahead and hold every shard in memory.
        while part := list(islice(remaining, _READS_AHEAD)):
            yield from pool.map(read, part)


def _serialize(record: Record) -> bytes:
    return record.model_dump_json(indent=2).encode() + b"\n"


def _parse(kind: type[R], data: bytes, where: str) -> R:
    try:
        return kind.model_validate_json(data)
    except ValidationError as error:
        raise ActionmineError(f"{where} is damaged: {first_problem(error)}") from None
