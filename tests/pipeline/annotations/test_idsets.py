import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.annotations.idsets import read_id_set


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.txt", "7\n8\n"),
        ("l.csv", "video,start,end,split\n7,1,2,train\n7,3,4,test\n8,1,2,\n"),
        ("l.json", [7, "8"]),
        ("l.json", {"database": {"7": {"subset": "test", "annotations": []}, "8": {"url": ""}}}),
        ("l.jsonl", '{"id": 7}\n{"id": 8}\n'),
    ],
)
def test_lists_and_annotations_name_videos(write, name, content):
    assert read_id_set(write(name, content)).ids == ["7", "8"]


def test_a_parquet_list_names_videos(tmp_path):
    pq.write_table(pa.table({"video_id": [8, 7]}), tmp_path / "l.parquet")
    assert read_id_set(tmp_path / "l.parquet").ids == ["7", "8"]
