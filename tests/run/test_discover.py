"""`init` without arguments, and the roles and model that `init` writes."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pytest
from sources import WRITERS

import schemaops

ROWS = 400


def rows(seed, without=(), **more):
    rng = np.random.default_rng(seed)
    columns = {
        "visit_id": np.arange(ROWS) * 7 + 10_000 * seed + 5,
        "spend": rng.gamma(2, 10, ROWS),
        "plan": rng.choice(["free", "paid"], ROWS),
        "stayed": rng.integers(0, 2, ROWS),
    }
    order = rng.permutation(ROWS)
    return {name: cells[order] for name, cells in columns.items() if name not in without} | more


def written(project):
    paths = sorted(project.root.glob("schemas/*"))
    return {path.name.split(".")[0]: schemaops.load(path).file.schema for path in paths}


def snapshots(project):
    return {
        name: {own: schema.snapshot(own).path.removeprefix("../") for own in schema.snapshots}
        for name, schema in written(project).items()
    }


def roles(schema):
    return {name: c.role for name, c in schema.columns.items() if c.role != "feature"}


def test_splits_are_paired_and_the_withheld_column_is_the_label(project):
    project.table("data/visits_train.csv", rows(1))
    project.commit()
    project.table("data/visits_dev.parquet", rows(2))
    project.table("data/visits_test.csv", rows(3, ["stayed"]))
    served = {"host": ["a", "b"] * (ROWS // 2), "p_score": np.random.default_rng(0).random(ROWS)}
    project.table("data/serving/monday.jsonl", rows(4, ["stayed"], **served))
    project.table("data/sample_submission.csv", rows(3, ["spend", "plan"]))
    said = project.cli("init", code=0).stdout
    assert snapshots(project) == {
        "visits": {
            "training": "data/visits_train.csv",
            "validation": "data/visits_dev.parquet",
            "test": "data/visits_test.csv",
            "serving": "data/serving",
        }
    }
    guessed = {"visit_id": "id", "stayed": "label", "host": "metadata", "p_score": "score"}
    assert roles(written(project)["visits"]) == guessed
    assert "label `stayed`" in said and "sample_submission.csv" in said
    assert project.findings() == []


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["d/part-0001-0a1b2c3d4e.parquet", "d/part-0002-9f8e7d6c5b.parquet"], [["d"]]),
        (["d/day=1/a.csv", "d/day=2/a.csv"], [["d"]]),
        (["d/split=train/a.csv", "d/split=test/a.csv"], [["d/split=train", "d/split=test"]]),
        (["train/a.csv", "train/b.csv", "test/c.csv"], [["train", "test/c.csv"]]),
        (["d/train-0-of-2.csv", "d/train-1-of-2.csv", "d/test-0-of-1.csv"],
         [["d/train-*-of-*.csv", "d/test-0-of-1.csv"]]),
        ([f"d/{name}.csv" for name in "abcde"], [["d"]]),
        (["d/a_v1.csv", "d/a_v2.csv"], [["d/a_v1.csv"], ["d/a_v2.csv"]]),
        (["a/train.csv", "a/test.csv", "b/train.csv", "b/test.csv"],
         [["a/train.csv", "a/test.csv"], ["b/train.csv", "b/test.csv"]]),
        (["a.csv", "a_test.csv", "b.csv"], [["a.csv", "a_test.csv"], ["b.csv"]]),
    ],
)  # fmt: skip
def test_parts_are_joined_and_splits_are_not(project, files, expected):
    for seed, path in enumerate(files, 1):
        project.table(path, rows(seed))
    project.cli("init", code=0)
    assert [[*own.values()] for own in snapshots(project).values()] == expected
    assert project.findings() == []


def test_every_format_is_found(project):
    for suffix in [*WRITERS, ".tsv", ".jsonl"]:
        project.table(f"{suffix[1:]}/train{suffix}", rows(1))
        project.table(f"{suffix[1:]}/test{suffix}", rows(2, ["stayed"]))
    project.cli("init", code=0)
    labels = {name: schema.with_role("label") for name, schema in written(project).items()}
    assert labels == {suffix[1:]: ["stayed"] for suffix in [*WRITERS, ".tsv", ".jsonl"]}
    assert project.findings("validation") == []


@pytest.mark.parametrize("named", ["data", "data/*.csv"])
def test_a_named_folder_of_splits_is_not_one_snapshot(project, named):
    project.table("data/train.csv", rows(1))
    project.table("data/test.csv", rows(2))
    project.table("other.csv", rows(3))
    assert "alone" in project.cli("init", named, "--test", "other.csv", code=2).stderr
    project.cli("init", named, "--label", "stayed", "--name", "n", code=0)
    assert snapshots(project) == {"n": {"training": "data/train.csv", "test": "data/test.csv"}}
    assert written(project)["n"].columns["stayed"].role == "label"
    assert "different splits" in schemaops.infer(project.root / named).notes[0]


def test_what_is_not_data_is_skipped(project):
    records = [{"name": f"n{n}", "size": n} for n in range(30)]
    for path, content in {
        "package.json": {"name": "x", "files": records},
        "conf/runs.json": records[:3],
        "classes.json": ["cat", "dog"] * 20,
        "tests/broken.json": records,
        "ignored/rows.json": records,
        "sizes.json": records,
    }.items():
        project.write(path, json.dumps(content, indent=1 if "p" in path else None))
    WRITERS[".sqlite"](project.root / "mlflow.db", {"step": [*range(30)]})
    project.write("requirements-test.txt", "numpy>=1,<3\npandas\n" * 9)
    project.write(".gitignore", "ignored\n")
    project.cli("init", code=0)
    assert [*written(project)] == ["sizes"]


def test_a_bad_file_stops_nothing_and_no_schema_is_overwritten(project):
    project.write("bad.parquet", "not Parquet")
    project.write("far.csv", f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\n")
    project.table("a_train.csv", rows(1))
    errors = project.cli("init", code=2).stderr
    assert "bad.parquet" in errors and "git lfs pull" in errors
    reviewed = project.read("schemas/a.schemaops.yaml") + "owner: us\n"
    project.write("schemas/a.schemaops.yaml", reviewed)
    project.table("a_test.csv", rows(2))
    project.table("new/a.csv", {"z": range(20)})
    assert "Add `a_test.csv`" in project.cli("init", code=2).stdout
    assert project.read("schemas/a.schemaops.yaml") == reviewed
    assert [*written(project)] == ["a", "new_a"]


@pytest.mark.skipif(not shutil.which("dvc"), reason="needs dvc")
def test_data_in_dvc_is_found(project):
    project.table("visits/train.csv", rows(1))
    project.table("visits/test.csv", rows(2))
    for command in ("init -q", "config core.analytics false", "add -q visits"):
        subprocess.run(["dvc", *command.split()], cwd=project.root, check=True)
    project.cli("init", code=0)
    assert [*snapshots(project)["visits"]] == ["training", "test"]
    shutil.rmtree(project.root / "visits")
    shutil.rmtree(project.root / "schemas")
    assert "dvc pull" in project.cli("init", code=2).stderr


def test_references_hold_in_every_row(project):
    database = sqlite3.connect(project.root / "shop.db")
    database.executescript("create table stores(id, size); create table items(item_id, kind);")
    for table in ("stores", "items"):
        database.executemany(f"insert into {table} values (?, 1)", [(n,) for n in range(20)])
    database.commit()
    database.close()
    keys = {"store_id": [3, 4] * 9, "item_id": [3] * 17 + [99], "rank": [1, 2] * 9}
    project.table("sales.csv", {"id": range(18), **keys})
    project.cli("init", code=0)
    found = {n: c.references for n, c in written(project)["sales"].columns.items() if c.references}
    assert found == {"store_id": "stores.id"}
    assert project.findings() == []


def test_a_key_belongs_to_the_table_that_it_names_most_closely(project):
    project.table("order_lines.csv", {"order_line_id": range(40), "order_id": [*range(20)] * 2})
    project.table("orders.csv", {"order_id": range(20), "size": [1, 2] * 10})
    project.table("refunds.csv", {"order_id": [1, 2] * 9, "paid": [3, 4] * 9})
    project.cli("init", code=0)
    found = {name: each.columns["order_id"].references for name, each in written(project).items()}
    assert found == {"orders": None} | dict.fromkeys(["order_lines", "refunds"], "orders.order_id")


def test_a_table_refers_to_its_own_database(project):
    for name in ("east", "west"):
        with closing(sqlite3.connect(project.root / f"{name}.db")) as database:
            database.executescript(
                "create table stores as with n(id) as (select 1 union select id+1 from n limit 20)"
                " select id, id % 2 as size from n;"
                "create table sales as select id % 3 + 1 as store_id, size as paid from stores"
            )
    project.cli("init", code=0)
    sales = written(project)["west_sales"]
    assert sales.columns["store_id"].references == "west_stores.id"


def test_a_note_on_many_columns_is_printed_once(project):
    project.table("a.csv", {f"x{n}": ["unit", *map(str, range(20))] for n in range(9)})
    output = project.cli("init", code=0).stdout
    assert output.count("is left as a string") == 1 and "Likewise `x1`, `x2`" in output


def test_row_numbers_that_start_again_are_no_id(project):
    project.table("a_train.csv", rows(1, ["visit_id"], id=range(ROWS)))
    project.table("a_test.csv", rows(2, ["visit_id"], id=range(ROWS)))
    project.cli("init", code=0)
    assert roles(written(project)["a"]) == {"id": "metadata"}
    assert project.findings() == []


def test_an_index_that_starts_again_is_no_feature_and_is_not_offered_as_a_key(project):
    for seed, split in enumerate(["train", "test"]):
        project.table(f"a_{split}.csv", rows(seed, index=range(ROWS), seat_no=[0, 1] * (ROWS // 2)))
    project.cli("init", code=0)
    assert roles(written(project)["a"]) == {"visit_id": "id", "index": "metadata"}
    for seed, split in enumerate(["train", "test"]):
        project.table(f"b_{split}.csv", rows(seed, ["visit_id"], index=range(ROWS)))
    assert "`role: id`" not in project.cli("init", code=0).stdout
    assert project.findings() == []


def test_a_misspelt_or_lost_feature_stays_a_fault(project):
    project.table("a_train.csv", rows(1, label=[0, 1] * (ROWS // 2)))
    project.table("a_test.csv", rows(2, ["spend"], Spend=rows(2)["spend"], label=[0, 1] * 200))
    project.table("a_serving.csv", rows(3, ["plan"]))
    project.cli("init", code=0)
    assert {f.columns[0] for f in project.findings("validation")} == {"spend", "plan"}


@pytest.mark.parametrize("options", [[], ["--label", "stayed"]])
def test_a_named_test_set_may_lack_the_label(project, options):
    project.table("train.csv", rows(1))
    project.table("test.csv", rows(2, ["stayed"]))
    project.cli("init", "train.csv", "--test", "test.csv", "--id", "visit_id", *options, code=0)
    assert written(project)["train"].with_role("label") == ["stayed"]
    assert project.findings() == []


def outcomes(task, seed):
    rng = np.random.default_rng(seed)
    if task == "regression":
        truth = rng.integers(1, 6, ROWS)
        return {"truth": truth}, {"guess": truth + rng.normal(0, 0.3, ROWS)}
    chances = rng.dirichlet([0.5] * (2 if task == "binary" else 3), ROWS)
    classes = np.array(["ham", "spam", "eggs"])
    truth = classes[[rng.choice(len(own), p=own) for own in chances]]
    scores = {f"p_{name}": own for name, own in zip(classes, chances.T, strict=False)}
    scores = {"p": scores["p_spam"]} if task == "binary" else scores
    return {"truth": truth}, {"guess": classes[chances.argmax(1)], **scores}


@pytest.mark.parametrize(
    ("task", "metric"), [("binary", "roc_auc"), ("multiclass", "log_loss"), ("regression", "r2")]
)
def test_outputs_give_metrics_with_no_more_set_up(project, task, metric):
    label, outputs = outcomes(task, 2)
    project.table("train.csv", rows(1, **outcomes(task, 1)[0]))
    project.table("test.csv", rows(2, **label, **outputs))
    scores = [name for name in outputs if name != "guess"]
    options = [f"--score={name}" for name in scores]
    given = ["--test=test.csv", "--id=visit_id", "--label=truth", "--prediction=guess", *options]
    project.cli("init", "train.csv", *given, code=0)
    assert written(project)["train"].model.task == task
    assert project.findings() == []
    assert next(m.value for m in project.check().measurements if m.name == metric) > 0.6
    inferred = schemaops.infer(
        project.root / "test.csv", label="truth", prediction="guess", score=scores
    )
    assert inferred.file.schema.model == written(project)["train"].model


@pytest.mark.parametrize(
    "lines",
    [
        ["Ada Byron,Asthma", "Alan Turing,Gout", "Mary Somerville,Flu"],
        ["Ada,Asthma", "Alan,Asthma", "Mary,Asthma"],
        ["scans/p17.png,benign", "scans/p18.png,malign", "scans/p19.png,malign"],
    ],
)
def test_a_first_row_of_text_does_not_become_names(project, lines):
    project.write("people.csv", "\n".join(lines))
    assert "--no-header" in project.cli("init", "people.csv", code=2).stderr
    project.cli("init", code=0)
    assert [*written(project)["people"].columns] == ["column_1", "column_2"]


@pytest.mark.parametrize("header", ["Full Name,Illness", "name,illness", "Patient,Illness"])
def test_a_header_above_text_is_kept(project, header):
    project.write("people.csv", f"{header}\nAda Byron,Asthma\nAlan Turing,Gout\n")
    assert "--no-header" not in project.cli("init", "people.csv", code=0).stdout


def test_rare_keys_of_private_data_are_not_written(project):
    records = [{"a": n, "b": n % 3, "seen": {"x": 1, "y": 2}} for n in range(60)]
    records[5] |= {"lovelace": 1, "error": "late", "seen": {"x": 1, "y": 2, "turing": 1}}
    project.write("log.jsonl", "\n".join(map(json.dumps, records)))
    project.write(".gitignore", "log.jsonl\n")
    said = project.cli("init", "log.jsonl", code=0).stdout + project.cli("check", code=0).stdout
    said += project.read("schemas/log.schemaops.yaml")
    said += schemaops.infer(project.root / "log.jsonl").text
    assert "lovelace" not in said and "turing" not in said
    assert [*written(project)["log"].columns] == ["a", "b", "seen", "error"]


def test_keys_that_are_all_rare_are_refused_in_git_too(project):
    project.write("map.jsonl", "".join(f'{{"user{n}": 1}}\n' for n in range(30)))
    assert "private value" in project.cli("init", "map.jsonl", code=2).stderr


def test_a_file_of_labels_is_said_to_be_checked_alone(project):
    project.table("X_train.csv", rows(1, ["stayed"]))
    project.table("y_train.csv", rows(1, ["visit_id", "spend", "plan"]))
    project.table("raw/visits.csv", rows(2))
    assert project.cli("init", code=0).stdout.count("the labels of `X_train.csv`, but") == 1


def test_row_numbers_that_go_on_in_the_test_set_are_no_time_order(project):
    project.table("train.csv", rows(1, visit_id=np.arange(ROWS) + 1))
    project.table("test.csv", rows(2, visit_id=np.arange(ROWS) + 1 + ROWS))
    project.cli("init", code=0)
    (schema,) = written(project).values()
    assert (roles(schema), schema.ordered_by) == ({"visit_id": "id"}, [])


def test_init_says_how_to_name_a_label_only_when_it_found_none(project):
    project.table("visits.csv", rows(1, ["stayed"]))
    assert "`role: label`" in project.cli("init", code=0).stdout
    project.table("other.csv", rows(2))
    assert "`role: label`" not in project.cli("init", "other.csv", "--label", "stayed").stdout
