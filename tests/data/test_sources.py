"""Table folders, TFRecord and pipes, and what holds for every format that needs a library."""

import gzip
import json
import os
import sys
from threading import Thread

import pytest
import yaml
from deltalake import DeltaTable
from reading import brief, read, types
from sources import WRITERS, delta, example, framed, hugging_face, message_field

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.files import files_anywhere
from schemaops.integrations.extras import needed_extras
from schemaops.integrations.origin import Origin
from schemaops.integrations.precommit import Config

SMALL = {"k": {"type": "integer", "maximum": 5}}
EXTRAS = {
    ".xlsx": ("excel", "python_calamine"),
    ".duckdb": ("duckdb", "duckdb"),
    ".delta": ("delta", "deltalake"),
    ".tfrecord": ("tfrecord", "google_crc32c"),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format_can_be_sampled(project, suffix):
    project.table(f"a{suffix}", {"k": [1, 2], "x": ["a", "b"]})
    done = project.cli("sample", f"a{suffix}", "--key", "k", "--share", "1", "-o", "-", code=0)
    assert done.stdout.split() == ["k,x", "1,a", "2,b"]


@pytest.mark.parametrize("suffix", [".xlsx", ".sqlite", ".duckdb", ".orc", ".tfrecord"])
def test_a_file_that_is_cut_short_is_refused(project, suffix):
    path = project.table(f"a{suffix}", {"k": range(5000)})
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
    with pytest.raises(SchemaopsError, match="damaged"):
        read(path)


@pytest.mark.parametrize("suffix", EXTRAS)
def test_a_missing_extra_is_named_and_is_added_to_the_hook(project, monkeypatch, suffix):
    extra, module = EXTRAS[suffix]
    project.table(f"a{suffix}", {"k": [1]})
    project.table("b.sqlite", {"k": [2]}).rename(project.root / "b.db")
    project.schema(SMALL, {"training": f"a{suffix}", "test": "b.db"})
    monkeypatch.setitem(sys.modules, module, None)
    assert f"`schemaops[{extra}]`" in project.check("validation").unchecked[0].message
    assert needed_extras(project.tree()) == [extra]


def test_the_hook_gains_only_the_extras_that_it_lacks():
    origin, content = Origin("../schemaops", "v1"), b""
    for extras in (["excel"], ["excel", "model"], ["model"]):
        content = Config(content).with_hook(origin, False, extras)
    (hook,) = yaml.safe_load(content)["repos"][0]["hooks"]
    assert hook["additional_dependencies"] == [".[excel]", ".[model]"]


def test_a_delta_table_is_its_latest_version_in_each_tree(project):
    path = str(project.root / "t")
    delta(path, {"k": [1, 9], "part": ["a b", "c/d"]}, partition_by=["part"])
    DeltaTable(path).delete("k = 9")
    DeltaTable(path).create_checkpoint()
    delta(path, {"k": [2], "part": ["e"], "new": [1]}, mode="append", schema_mode="merge")
    columns = {"part": {"type": "string", "enum": ["a b", "e"]}}
    columns |= SMALL | {"new": {"type": "integer", "nullable": True}}
    project.schema(columns, {"training": "t"})
    assert project.findings("validation") == []
    assert len(files_anywhere(path)) == 2
    project.commit()
    delta(path, {"k": [7], "part": ["e"], "new": [1]}, mode="append")
    project.git("add", "-A")
    (project.root / "t").rename(project.root.parent / "moved")
    assert "`7`" in project.cli("hook", "--staged", code=1).stdout
    project.git("checkout", "--", "t")
    result = json.loads(project.cli("check", "--base", "HEAD", "--format", "json", code=1).stdout)
    assert not result.get("unchecked")
    # A change to the log alone is a change to the data.
    project.commit()
    DeltaTable(path).delete("part = 'a b'")
    project.git("add", "-A")
    assert "`7`" in project.cli("hook", "--staged").stdout
    project.commit()
    assert "3 versions" in project.cli("log", "data", code=0).stdout


def test_a_delta_table_that_cannot_be_read_whole_is_refused(project):
    path = project.table("a.delta", {"k": [1]})
    (log,) = path.glob("_delta_log/*.json")
    (part,) = path.glob("*.parquet")
    text = log.read_text()
    project.table("elsewhere.parquet", {"k": [1]})
    log.write_text(text.replace(part.name, "../elsewhere.parquet"))
    with pytest.raises(SchemaopsError, match="lacks 1 file"):
        files_anywhere(str(path))
    delta(
        str(project.root / "b"), {"k": [1]}, configuration={"delta.enableDeletionVectors": "true"}
    )
    with pytest.raises(SchemaopsError, match="deletionVectors"):
        files_anywhere(str(project.root / "b"))


def test_a_hugging_face_split_has_its_class_names(project):
    label = {"_type": "ClassLabel", "names": ["bad", "good"]}
    hugging_face(project.root / "d/train", {"y": [0, 1, -1, 7]}, y=label)
    project.write("d/dataset_dict.json", "{}")
    project.write("d/train/cache-1.arrow", b"left by map")
    names = {"type": "string", "enum": ["bad", "good"], "nullable": True}
    project.schema({"y": names}, {"training": "d/train"})
    assert [f.values for f in project.findings("validation")] == [["7"]]
    project.commit()
    (project.root / "d").rename(project.root.parent / "moved")
    project.schema({"y": {"type": "integer", "minimum": 0}}, {"training": "d/train"})
    project.git("add", "data.schemaops.yaml")
    assert "`-1`" in project.cli("hook", "--staged", code=1).stdout
    with pytest.raises(SchemaopsError, match=r"one split: `.*train`"):
        files_anywhere(str(project.root.parent / "moved"))


def test_a_feature_is_a_list_only_if_it_has_several_values(project):
    columns = {"n": [1, -2], "v": [[0.5], [1.5, 2.0]], "image": [b"\xff", b"a"], "s": ["é", None]}
    path = project.table("a.tfrecord", columns)
    assert types(path) == {"image": "binary", "n": "integer", "s": "string", "v": "list"}
    zipped = project.write("train-00000-of-00001", gzip.compress(path.read_bytes()))
    assert read(zipped, {"n": "list"})["n"] == [["1"], ["-2"]]
    declared = {"n": "integer", "v": "number", "image": "binary", "s": "any"}
    project.schema(declared | {"s": {"type": "string", "nullable": True}}, {"training": path.name})
    assert brief(project.findings("validation")) == [("wrong-type", "v", 1, [2])]


def test_a_bad_record_is_named(project):
    good = framed(example({"k": 1}))
    sequence = framed(example({"k": 1}) + message_field(2, b""))
    for bad, cause in (
        (good[:-5] + b"\2" + good[-4:], "damaged"),
        (sequence, "not a `tf.Example`"),
    ):
        with pytest.raises(SchemaopsError, match=f"Record 2 is {cause}"):
            read(project.write("a.tfrecord", good + bad))


@pytest.mark.parametrize("name", ["b.csv", "b.jsonl", "b.parquet", "b.xlsx", "b.sqlite"])
def test_check_reads_standard_input(project, name):
    project.table("train.csv", {"k": [1]})
    project.schema(SMALL)
    project.table(name, {"k": [1, 9]})
    rows = (project.root / name).read_bytes()
    done = project.cli("check", "--data", "serving=-", input=rows, code=1)
    assert "standard input:" in done.stdout and "`9`" in done.stdout


def test_check_reads_a_named_pipe_and_leaves_no_copy(project, tmp_path):
    project.table("train.csv", {"k": [1]})
    project.schema(SMALL)
    os.mkfifo(pipe := tmp_path / "pipe")
    (scratch := tmp_path / "scratch").mkdir()
    Thread(target=pipe.write_text, args=["k\n1\n9\n"], daemon=True).start()
    done = project.cli("check", "--data", f"serving={pipe}", env={"TMPDIR": str(scratch)}, code=1)
    assert "pipe:3" in done.stdout and not list(scratch.iterdir())
