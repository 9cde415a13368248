"""The Spark engine is held to the local one, on a real cluster."""

import datetime
import decimal
import json
import os
import subprocess
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from engine.profiles import profile
from support import ROOT

import schemaops
from schemaops.core.plugins import Plugins
from schemaops.data.readers.files import files_anywhere
from schemaops.data.readers.source import Source
from schemaops.engine.local import LocalEngine
from schemaops.engine.spark import SparkEngine
from schemaops.engine.spark.fold import fold
from schemaops.engine.tasks import gather
from schemaops.git.trees import RefTree
from schemaops.integrations.spark import check
from schemaops.run.profiling import make_profile
from schemaops.run.review import diff
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec

COLUMNS = {
    "id": {"type": "integer", "role": "id", "unique": True},
    "city": {"type": "string", "enum": ["Oslo", "Lima", "Pune"], "skew": {"max_change": 0.1}},
    "note": {"type": "string", "nullable": True, "role": "metadata"},
    "fare": {"type": "number", "minimum": 0},
    "refund": {"type": "number", "nullable": True},
    "late": {"type": "integer", "role": "label", "enum": [0, 1]},
}


def trips(seed, first, rows):
    random = np.random.default_rng(seed)
    late = random.integers(0, 2, rows).tolist()
    return {
        "id": list(range(first, first + rows)),
        "city": random.choice(["Oslo", "Lima", "Pune"], rows).tolist(),
        "note": ["two\nlines" if row % 7 == 0 else None for row in range(rows)],
        "fare": random.gamma(2, 9, rows).round(1).tolist(),
        "refund": [round(random.random(), 2) if flag else None for flag in late],
        "late": late,
    }


def as_plain(result):
    """Sums of floats differ in their last digits with the order of adding."""
    rounded = json.loads(result.to_json(), parse_float=lambda text: round(float(text), 8))
    # Findings of one rank stand in the order in which their engine answered.
    lists = (value if isinstance(value, list) else [value] for value in rounded.values())
    return {json.dumps(item) for items in lists for item in items}


def assert_same(on_spark, local):
    differences = as_plain(on_spark) ^ as_plain(local)
    assert not differences, "\n".join(sorted(differences))


def test_the_data_diff_is_the_local_engines(spark, project):
    rows = trips(1, 0, 3000)
    project.schema(COLUMNS)
    project.table("train.csv", rows)
    project.commit()
    rows["city"][:600] = ["Pune"] * 600
    project.table("train.csv", {n: rows[n][100:] + new for n, new in trips(2, 3000, 50).items()})
    tree = project.tree()
    on_spark, local = (diff(tree, RefTree(tree, "HEAD"), False, e) for e in ("spark", "local"))
    assert [(d.added, d.removed, d.columns[0].name) for d in on_spark.diffs] == [(50, 100, "city")]
    assert_same(on_spark, local)


def test_files_give_the_local_engines_result(spark, project):
    training, test, serving = trips(1, 0, 3000), trips(2, 3000, 800), trips(3, 2500, 1200)
    training["id"][2900], training["fare"][1700] = 4, -3.0
    for name in COLUMNS:
        test[name][:60] = training[name][100:160]
    serving["fare"] = [fare * 3 for fare in serving["fare"]]
    serving["city"][:500] = ["Pune"] * 500
    serving["fare"][1100], serving["city"][20] = "twelve", "Olso"
    pq.write_table(pa.table(training), project.root / "train.parquet", row_group_size=700)
    project.table("test.jsonl", test)
    for day in range(3):
        rows = slice(400 * day, 400 * (day + 1))
        project.table(f"serving/{day}.csv", {n: c[rows] for n, c in serving.items()})
    snapshots = {"training": "train.parquet", "test": "test.jsonl", "serving": "serving/*.csv"}
    project.schema(COLUMNS, snapshots, assertions={"cheap": "fare < 200"})

    local = project.check()
    assert_same(project.check(engine="spark"), local)
    assert {finding.check for finding in local.findings} == {"validation", "skew", "leakage"}
    planted = {"duplicate-key", "out-of-range", "wrong-type", "unknown-value", "split-overlap"}
    assert planted <= {finding.rule for finding in local.findings}


def test_gaps_and_ages_are_the_local_ones(spark, project):
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(n) for n in range(60)]
    project.table("days/1.parquet", {"day": days, "store": ["north"] * 60})
    project.table("days/2.parquet", {"day": days[:20] + days[22:40], "store": ["south"] * 38})
    day = {"type": "date", "frequency": "1 day", "max_age": "1 week"}
    project.schema({"day": day, "store": {"type": "string", "role": "group"}}, {"training": "days"})
    local = project.check("validation", as_of=days[-1])
    assert {finding.rule for finding in local.findings} == {"time-gap", "stale-data"}
    assert_same(project.check("validation", as_of=days[-1], engine="spark"), local)


def test_an_unreadable_file_is_named_as_on_one_machine(spark, project):
    project.write("data/a.jsonl", '{"id": 1}\n')
    project.write("data/b.jsonl", '{"id": 2}\n{"id": \n')
    project.schema({"id": {"type": "integer", "unique": True}}, {"training": "data"})
    result = project.check("validation", engine="spark")
    assert result.unchecked == project.check("validation").unchecked
    assert result.unchecked[0].location.line == 2


def test_shuffled_operations_agree(spark, tmp_path):
    random = np.random.default_rng(4)
    kinds = {"n": "integer", "a": "string", "b": "string", "x": "number", "at": "timestamp"}
    declared = {name: Column(type=kind) for name, kind in (kinds | {"d": "decimal"}).items()}
    for name, rows in (("ours", 2500), ("theirs", 1500)):
        table = {
            "n": pa.array(random.integers(0, 4000, rows), mask=random.random(rows) < 0.02),
            "a": random.choice(["ab", "a", None], rows).tolist(),
            "b": random.choice(["c", "bc", None], rows).tolist(),
            "x": random.choice([0.0, -0.0, 1.5, np.nan], rows),
            "at": [datetime.datetime(2024, 1, 1, int(h)) for h in random.integers(0, 24, rows)],
            "d": [decimal.Decimal(int(n)) / 4 for n in random.integers(0, 9, rows)],
        }
        pq.write_table(pa.table(table), tmp_path / f"{name}.parquet", row_group_size=600)

    def answers(engine):
        ours, theirs = (
            engine.open(Source(files_anywhere(str(path)), SnapshotSpec(path=""), declared))
            for path in (tmp_path / "ours.parquet", tmp_path / "theirs.parquet")
        )
        *tallies, sample, join = engine.run(
            gather(
                ours.repeats(["at"]),
                ours.repeats(["x"]),
                ours.matches(["a"], theirs, ["b"], nulls=True, list_missing=True),
                ours.matches(["d"], theirs, ["d"]),
                ours.repeats(["a", "b", "x", "d"], nulls=True),
                ours.matches(["n"], theirs, ["n"]),
                ours.matches(["n"], theirs, ["n"], list_missing=True),
                ours.sample(["a", "x"], 300),
                ours.join(["n"], theirs, ["n", "at"], 100),
            )
        )
        drawn = [
            (r.table.to_pydict(), r.positions.tolist()) for r in (sample, join.ours, join.theirs)
        ]
        assert [len(positions) for _, positions in drawn] == [300, 100, 100]
        return tallies, drawn, join.pairs, join.unmatched, join.repeated

    assert answers(SparkEngine(spark)) == answers(LocalEngine())


def test_states_merge_in_order_in_a_tree_on_two_executors(spark):
    def scan(batches):
        # A Python worker's parent is the daemon of its executor.
        return ([(n, os.getppid())] for batch in batches for n in batch["id"].to_pylist())

    def merge(left, right):
        return [*left, *right]

    merged = fold(spark.range(40, numPartitions=20), 20, scan, merge)
    assert [number for number, _ in merged] == list(range(40))
    assert len({process for _, process in merged} - {os.getpid()}) >= 2


def test_a_dataframe_gives_the_result_of_the_same_rows_in_memory(spark, project):
    rows = trips(5, 0, 1500)
    rows["id"][1400], rows["fare"][900] = 7, -1.0
    rows["a.b `c`"] = [datetime.datetime(2024, 1, 1, 23, tzinfo=datetime.UTC)] * 1500
    rows["tags"] = [["x"], [None], None] * 500
    table = pa.table(rows)
    extra = {
        "a.b `c`": {"type": "timestamp", "maximum": "2024-01-01T22:00:00"},
        "tags": {"type": "list", "items": {"type": "string"}},
    }
    schema = project.schema(COLUMNS | extra, {})
    frame = spark.createDataFrame(table)
    assert frame.rdd.getNumPartitions() > 1

    result = check(schema, only="validation", training=frame, test=frame.limit(0))
    assert_same(result, schemaops.check(schema, only="validation", training=table, test=table[:0]))
    located = {f.rule: f.locations[0].row for f in result.findings if f.columns != ["a.b `c`"]}
    assert (located["duplicate-key"], located["out-of-range"]) == (1401, 901)
    assert "empty-snapshot" in located
    assert spark.sparkContext._jsc.getPersistentRDDs().isEmpty()


def test_a_profile_made_on_spark_is_the_local_one(spark, project):
    for day in range(3):
        project.table(f"days/{day}.csv", trips(day, 500 * day, 500))
    files, spec = files_anywhere(str(project.root / "days")), SnapshotSpec(path="")
    on_spark, local = (
        make_profile(engine, files, spec, [], None, ()).profile
        for engine in (SparkEngine(spark), LocalEngine())
    )
    assert on_spark.encode() == local.encode()


def test_the_local_call_does_not_collect_a_dataframe(spark):
    with pytest.raises(schemaops.SchemaopsError, match=r"integrations\.spark"):
        schemaops.infer(spark.range(3))


def test_asking_again_starts_no_job(spark, project):
    project.table("a.csv", trips(1, 0, 100))
    engine, jobs = SparkEngine(spark), spark.sparkContext.statusTracker().getJobIdsForGroup
    table = engine.open(
        Source(files_anywhere(str(project.root / "a.csv")), SnapshotSpec(path=""), {})
    )

    def ask():
        engine.run(gather(table.sample(["city"], 10), table.repeats(["id"])))
        return len(jobs())

    assert len(jobs()) < ask() == ask()


def test_a_shuffle_needs_no_scan_of_its_own_for_columns_already_read(spark, project, monkeypatch):
    project.table("a.csv", trips(1, 0, 100))
    engine = SparkEngine(spark)
    table = engine.open(
        Source(files_anywhere(str(project.root / "a.csv")), SnapshotSpec(path=""), {})
    )
    engine.run(gather(table.layout(), table.summary("id")))
    monkeypatch.setattr(table, "_scan", lambda _: pytest.fail("The file was scanned again."))
    assert engine.run(table.repeats(["id"])).rows == 0


@pytest.mark.parametrize("kinds", [("training", "test"), ("test", "training")])
def test_a_profile_stands_beside_rows_on_spark(spark, project, kinds):
    project.table("a.csv", trips(1, 0, 200))
    profile(project, trips(2, 200, 200), "b")
    project.schema(COLUMNS, dict(zip(kinds, ["a.csv", "b.profile.json"], strict=True)))
    assert_same(project.check("leakage", engine="spark"), project.check("leakage"))


def test_sampled_model_metrics_are_the_local_ones(spark, project):
    random = np.random.default_rng(6)
    score = random.random(6000)
    table = pa.table({"score": score, "late": (random.random(6000) < score).astype(int)})
    pq.write_table(table, project.root / "test.parquet")
    columns = {"score": {"type": "number", "role": "score"}, "late": COLUMNS["late"]}
    model = {"task": "binary", "sample_rows": 1000, "metrics": {"accuracy": {"minimum": 0.9}}}
    project.schema(columns, {"test": "test.parquet"}, model=model)
    local = project.check("model")
    assert_same(project.check("model", engine="spark"), local)
    assert (local.exit_code(), len(local.findings)) == (1, 1)


def test_a_cluster_that_refuses_to_cache_is_checked_unless_its_rows_change(
    spark, project, monkeypatch
):
    from pyspark.errors import AnalysisException

    def refuse(*_):
        raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE is not supported")

    frame = spark.range(100).selectExpr("id % 99 as n", "map('a', id) as tags")
    for method in ("persist", "unpersist"):
        monkeypatch.setattr(type(frame), method, refuse)
    schema = project.schema({"n": {"type": "integer", "unique": True}}, {})
    found = {f.rule: f for f in check(schema, only="validation", training=frame).findings}
    assert found["duplicate-key"].locations[0].row == 100

    changing = spark.range(3).selectExpr("reflect('java.lang.System', 'nanoTime') as n")
    with pytest.raises(schemaops.SchemaopsError, match="changed between scans"):
        check(schema, only="validation", training=changing)


def test_spark_3_is_refused(project, monkeypatch):
    monkeypatch.setattr(pytest.importorskip("pyspark"), "__version__", "3.5.6")
    for session in (None, SimpleNamespace(version="3.5.0-amzn-1")):
        with pytest.raises(schemaops.SchemaopsError, match=r"Spark `3\.5.*needs 4\.0 or newer"):
            SparkEngine(session)


CLIENT_SCRIPT = """
    import importlib.util
    from pyspark.sql import SparkSession
    from schemaops.integrations.spark import check

    assert not importlib.util.find_spec("py4j")
    frame = SparkSession.builder.getOrCreate().range(100).selectExpr("id % 99 as n")
    result = check("data.schemaops.yaml", only="validation", training=frame)
    print([(finding.rule, finding.locations[0].row) for finding in result.findings])
"""


def test_the_connect_client_needs_neither_java_nor_py4j(spark, project):
    python = os.environ.get("SCHEMAOPS_TEST_SPARK_CLIENT")
    if not python:
        pytest.skip("set SCHEMAOPS_TEST_SPARK_CLIENT to a Python with pyspark-client to run it")
    project.table("train.csv", {"n": [1, 2, 2]})
    project.schema({"n": {"type": "integer", "unique": True}})
    remote = {"SPARK_REMOTE": f"sc://127.0.0.1:{spark.conf.get('spark.connect.grpc.binding.port')}"}

    def run(*arguments, **variables):
        variables |= {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT)}
        command = [python, *arguments]
        done = subprocess.run(command, cwd=project.root, env=variables, capture_output=True)
        return (done.stdout + done.stderr).decode()

    command = ("-m", "schemaops", "check", "--engine=spark", "--only=validation")
    assert "SPARK_REMOTE" in run(*command)
    assert "[duplicate-key]" in run(*command, **remote)
    assert "[('duplicate-key', 100)]" in run(project.write("job.py", CLIENT_SCRIPT), **remote)


def test_copied_content_is_found_as_on_one_machine(spark, project):
    random = np.random.default_rng(0)
    words = random.integers(0, 5000, (400, 20))
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    rows = {"text": texts, "image": [random.bytes(64) for _ in texts]}
    rows["vector"] = random.normal(size=(400, 16)).tolist()
    training, test = (
        {n: c[part] for n, c in rows.items()} for part in (slice(300), slice(300, 400))
    )
    training["text"][:4] = [f"So: {text}" for text in [*test["text"][:2], *texts[290:292]]]
    training["image"][250], training["vector"][260] = test["image"][5], test["vector"][6]
    pq.write_table(pa.table(training), project.root / "train.parquet", row_group_size=100)
    project.table("test.parquet", test)
    project.table("bench.jsonl", {"question": [{"stem": text} for text in texts[295:305]]})
    columns = {"text": "string", "image": "binary"}
    columns["vector"] = {"type": "list", "items": {"type": "number"}}
    snapshots = {"training": "train.parquet", "test": "test.parquet", "held_out": "bench.jsonl"}
    project.schema(columns, snapshots)

    local = project.check("leakage")
    assert_same(project.check("leakage", engine="spark"), local)
    assert sorted((f.snapshot, f.rule, f.count) for f in local.findings) == [
        ("held_out", "contamination", 7),
        ("test", "contamination", 2),
        ("test", "near-duplicates", 1),
        ("test", "split-overlap", 1),
        ("training", "near-duplicates", 2),
    ]


def test_conversations_and_totals_are_the_local_ones(spark, project):
    user, answer = {"role": "user", "text": "Hi"}, {"role": "assistant", "text": "Hello"}
    for part, last in enumerate([[user, answer], [user, user, answer | {"text": " "}]]):
        rows = {"turns": [[user, answer]] * 50 + [last], "n": range(part, 51 + part)}
        project.table(f"chats/{part}.{('jsonl', 'parquet')[part]}", rows)
    fields = {"role": {"type": "string"}, "text": {"type": "string", "not_blank": True}}
    order = {"by": "role", "after": {"user": ["assistant"]}}
    turns = {"type": "list", "order": order, "items": {"type": "struct", "columns": fields}}
    assertions = {
        "said": "all(turn.text.strip() for turn in turns)",
        "small": "mean(n) < 3",
        "near": "n < 2 * mean(n)",
    }
    snapshots = {"training": "chats/0.jsonl", "test": "chats/1.parquet"}
    columns = {"turns": turns, "n": "integer"}
    project.schema(columns, snapshots, assertions=assertions, unique=[["turns"]])

    local = project.check("validation")
    assert_same(project.check("validation", engine="spark"), local)
    rules = {"wrong-order", "blank-text", "failed-assertion", "duplicate-key"}
    assert rules <= {finding.rule for finding in local.findings}


def test_a_plugin_runs_on_the_executors(spark, project):
    project.schema(COLUMNS)
    project.table("train.csv", trips(1, 0, 3000))
    text = """
        import schemaops

        LIMIT = 60

        @schemaops.rule("fare")
        def cheap(fare):
            "A fare is below 60."
            return fare.to_numpy() < LIMIT
    """
    project.write("rules.py", text)
    project.commit()
    on_spark, local = (
        project.check("validation", engine=engine, plugins=Plugins("rules.py"))
        for engine in ("spark", "local")
    )
    assert [finding.rule for finding in on_spark.findings] == ["plugin-cheap"], on_spark.unchecked
    assert_same(on_spark, local)
    project.write("rules.py", text.replace("to_numpy", "absent"))
    failed = project.check("validation", engine="spark", plugins=Plugins("rules.py"))
    assert "`plugin-cheap` raised `AttributeError" in failed.unchecked[0].message
