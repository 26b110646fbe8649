import json
import pickle
import time

import numpy as np
import pyarrow.parquet as pq
import pytest

from pipeline.errors import ActionmineError
from pipeline.store import models
from pipeline.store.features import Attempt, ShardWriter, list_shards, shard_key
from pipeline.store.ledger import Ledger
from pipeline.store.store import Store
from tests.samples import SPACE, add_random_model, add_shard, encoded, synthetic_video

FEATURES = synthetic_video(0)[0]


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    root = request.getfixturevalue("bucket") if request.param == "s3" else tmp_path
    return Store.open_for(f"{root}/my store", SPACE)


def failed(video, reason):
    return Attempt(video, "", reason=reason, message="why")


def test_features_come_back_exactly_in_another_process_too(store):
    long = np.random.default_rng(0).normal(size=(9000, 8)).astype(np.float16)
    add_shard(store, encoded("a", FEATURES), failed("b", "gone"), encoded("c", long))
    copy = pickle.loads(pickle.dumps(Store.open(store.storage.location)))
    found = {v.id: v.features for v in Ledger.read(copy).stream_features(copy, ["a", "c"])}
    np.testing.assert_equal(found, {"a": FEATURES, "c": long})


def test_each_video_counts_once(store):
    add_shard(store, failed("a", "network"), failed("b", "network"), encoded("c", FEATURES))
    add_shard(store, encoded("a", FEATURES), failed("b", "gone"), encoded("c", FEATURES[:5]))
    add_shard(store, failed("a", "gone"))
    ledger = Ledger.read(store)
    assert ledger.counts() == {"ok": 2, "gone": 1}
    assert ledger.failed["b"].attempts == 2
    assert [len(video.features) for video in ledger.stream_features(store, "c")] == [len(FEATURES)]


def test_a_key_is_created_once(store):
    assert store.storage.create("a/b", b"first")
    assert not store.storage.create("a/b", b"second")
    assert (store.storage.read("a/b"), store.storage.names("a")) == (b"first", ["b"])
    store.storage.delete("a/b")
    assert store.storage.read("a/b") is None


def test_another_space_is_refused_with_the_difference(store):
    other = SPACE.model_copy(update={"stride": 8, "dimension": 9})
    with pytest.raises(ActionmineError, match="stride 4, not 8; dimension 8, not 9"):
        Store.open_for(store.storage.location, other)


def test_a_later_format_is_refused(store):
    store.storage.put("store.json", json.dumps({"format_version": 2}).encode())
    with pytest.raises(ActionmineError, match="format version 2"):
        Store.open(store.storage.location)


def test_a_damaged_shard_is_named(store):
    add_shard(store, encoded("a", FEATURES))
    (shard,) = list_shards(store)
    store.storage.put(shard_key(shard), store.storage.read(shard_key(shard))[:-9])
    with pytest.raises(ActionmineError, match=f"{shard}.parquet is damaged"):
        Ledger.read(store)


def test_models_are_never_overwritten_and_their_weights_are_checked(store):
    card = add_random_model(store)
    with pytest.raises(ActionmineError, match="never overwritten"):
        models.add_model(store, card.model_copy(update={"weights_digest": "0"}), b"")
    models.set_current_model(store, card.name)
    assert models.require_model(store, "current") == card
    store.storage.put(f"models/random.{card.weights_digest}.safetensors", b"other")
    with pytest.raises(ActionmineError, match="missing or damaged"):
        models.read_weights(store, card)


def test_a_shard_closes_by_size_and_by_age(tmp_path):
    store = Store.open_for(tmp_path, SPACE)
    row = encoded("a", FEATURES).to_table(8)
    with ShardWriter(store, max_bytes=2 * row.nbytes, max_seconds=0.5) as writer:
        for _ in range(3):
            writer.add(row)
        while len(list_shards(store)) < 2:
            time.sleep(0.05)
    assert [len(pq.read_table(path)) for path in sorted(tmp_path.glob("features/*"))] == [2, 1]


def test_pandas_reads_the_shards(tmp_path):
    add_shard(Store.open_for(tmp_path, SPACE), encoded("a", FEATURES), failed("b", "gone"))
    table = pq.read_table(tmp_path / "features").to_pandas()
    assert table["status"].tolist() == ["ok", "failed"]
    np.testing.assert_equal(np.stack(table["features"][0]), FEATURES)


def test_a_missing_bucket_is_a_message(minio):
    with pytest.raises(ActionmineError, match=r"Cannot use s3://absent.*NoSuchBucket"):
        Store.find("s3://absent/store")
