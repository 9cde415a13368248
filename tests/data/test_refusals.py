"""Files and folders that are not a table, and the line of each read error."""

import gzip
import random

import pytest
from reading import read

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.files import files_anywhere


@pytest.mark.parametrize(
    ("marker", "name", "patterns"),
    [
        ("_delta_log/0.json", "Delta", ["t", "t/data", "t/**/*.parquet", "t*"]),
        ("metadata/v1.metadata.json", "Iceberg", ["t", "t/data"]),
        (".hoodie/hoodie.properties", "Hudi", ["t", "t*"]),
        ("dataset_info.json", "Hugging Face", ["t"]),
    ],
)
def test_a_table_format_is_not_read_as_a_plain_folder(project, marker, name, patterns):
    project.write(f"t/{marker}", "{}")
    project.table("t/data/a.parquet", {"k": [1]})
    for pattern in patterns:
        project.schema({"k": "integer"}, {"training": pattern})
        assert name in project.check("validation").unchecked[0].message
    with pytest.raises(SchemaopsError, match=name):
        files_anywhere(str(project.root / "t"))
    project.schema({"k": "integer"}, {"training": "t/data/a.parquet"})
    assert project.findings("validation") == []


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\r", "an image"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF", "an image"),
        (b"\xa1\x07" * 4 + b"DUCK@\0\0\0", "DuckDB"),
        (b"%PDF-1.7\n%\xe2\xe3", "PDF"),
        (b"<!DOCTYPE html>\n<html>", "a web page"),
        (gzip.compress(b"a.csv".ljust(257, b"\0") + b"ustar"), "an archive"),
        (random.Random(0).randbytes(2000), "binary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_binary_file_is_named_for_what_it_is(project, content, kind):
    with pytest.raises(SchemaopsError, match=kind) as raised:
        read(project.write("a.csv", content))
    assert "encoding" not in str(raised.value)


def test_a_header_that_starts_like_a_binary_format_is_read(project):
    assert read(project.write("a.csv", "ORCID\n1\n")) == {"ORCID": ["1"]}


def test_cut_compression_bad_utf16_and_half_a_character_have_lines(project):
    text = "k,x\n" + "".join(f"{n},{n * n}\n" for n in range(200_000))
    content = gzip.compress(text.encode(), 1)
    with pytest.raises(SchemaopsError, match="cut short") as raised:
        read(project.write("a.csv.gz", content[: len(content) // 2]))
    assert 50_000 < raised.value.line < 150_000
    with pytest.raises(SchemaopsError, match=r"a.csv:3: "):
        read(project.write("a.csv", "k\n1\n2\n".encode("utf-16")[:-1]), encoding="utf-16")
    with pytest.raises(SchemaopsError, match=r"a.jsonl:2: "):
        read(project.write("a.jsonl", b'{"x":"\\ud83d\\ude00"}\n{"x":"\\ud83d"}\n'))
