import pyarrow as pa
import pytest
from reading import read

from schemaops.data.writers import typed, writing


@pytest.mark.parametrize("name", ["a.csv.gz", "a.tsv", "a.jsonl", "a.parquet", "a.arrow"])
def test_what_is_written_in_many_pieces_reads_back_the_same(tmp_path, monkeypatch, name):
    monkeypatch.setattr(typed, "_GROUP_ROWS", 30)
    words = [f"word {n}" for n in range(50)] + ["é", 'a "b"', "c\\d", "e,\n\tf", None]
    with writing(str(tmp_path / name), {}) as writer:
        for number, word in enumerate(words):
            category = pa.array([word], pa.string()).dictionary_encode()
            writer.write(pa.table({"n": [number], "word": category}))
    assert read(tmp_path / name, {"n": "integer"}) == {"n": list(range(55)), "word": words}


def test_a_named_time_zone_is_written_in_utc(tmp_path):
    times = pa.array([0, 1500], pa.timestamp("ms", "Europe/Oslo"))
    with writing(str(tmp_path / "out.csv"), {}) as writer:
        writer.write(pa.table({"id": [1, 2], "at": times}))
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines[1:] == ["1,1970-01-01 00:00:00Z", "2,1970-01-01 00:00:01.500Z"]
