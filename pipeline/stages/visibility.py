"""Whether every node of a cluster sees the driver's files."""

import uuid
from collections.abc import Iterable
from pathlib import Path

from pipeline.errors import ActionmineError, some_of
from pipeline.stages.everywhere import run_on_each_node
from pipeline.store.storage import LocalStorage, Storage


def require_seen_everywhere(storage: Storage, files: Iterable[str]) -> None:
    if isinstance(storage, LocalStorage):
        if "/runtime_resources/working_dir_files/" in storage.location:
            raise ActionmineError(
                "The store would be in Ray's copy of the job's working directory, which is deleted "
                "after the job. Give --store an absolute path or an s3:// prefix."
            )
        # A new file, since another node may have a folder of the same name.
        key = f".probe-{uuid.uuid4().hex}"
        storage.put(key, b"")
        try:
            _require(f"{storage.location}/{key}", f"The store {storage.location}", "store")
        finally:
            storage.delete(key)
    for file in files:
        _require(file, file, "source")


def _require(path: str, name: str, role: str) -> None:
    answers = run_on_each_node(Path(path).exists, Path(path).exists)
    if blind := [address for address, exists in answers.items() if not exists]:
        raise ActionmineError(
            f"{name} cannot be seen from every node of the cluster: not from {some_of(blind)}. "
            f"Use an s3:// {role}, or a disk that all nodes mount at that path."
        )
