import numpy as np
import pytest
import yaml


def encoded(rows, seed):
    rng = np.random.default_rng(seed)
    hot = np.eye(3, dtype=int)[rng.integers(0, 3, rows)]
    return {
        "z": rng.normal(size=rows),
        "plain": rng.normal(3, 1, rows),
        "is_new": rng.integers(0, 2, rows),
        **{f"colour_{name}": hot[:, i] for i, name in enumerate(["red", "dark_green", "blue"])},
        "vector": hot.tolist(),
    }


def test_init_recognises_engineered_features_and_check_holds_them(project):
    before, after = encoded(1000, 1), encoded(300, 2)
    before["z"] = (before["z"] - before["z"].mean()) / before["z"].std()
    project.table("train.parquet", before)
    project.table("test.parquet", after)
    project.cli("init", "train.parquet", "--test", "test.parquet", code=0)
    schema = yaml.safe_load(project.read("schemas/train.schemaops.yaml"))
    assert schema["one_hot"] == {"colour": ["colour_red", "colour_dark_green", "colour_blue"]}
    assert [n for n, c in schema["columns"].items() if c.get("standardised")] == ["z"]
    assert schema["columns"]["vector"]["one_hot"]
    assert not project.findings("validation")
    after["vector"][4] = [1, 1, 0]
    after["colour_red"][:] = 0
    project.table("test.parquet", after | {"z": after["z"] * 2})
    found = {f.columns[0]: f for f in project.findings("validation")}
    assert {name: f.rule for name, f in found.items()} == {
        "colour_red": "not-one-hot",
        "vector": "not-one-hot",
        "z": "not-standardised",
    }
    assert found["vector"].locations[0].row == 5
    skewed = [f for f in project.findings("validation", "skew") if f.check == "skew"]
    assert not [f for f in skewed if "colour_red" in f.columns]


@pytest.mark.parametrize(
    ("passing", "failing", "words"),
    [
        ({"mean": {"maximum": 50.5}}, {"mean": {"maximum": 50}}, "at most 50, but is 50.5"),
        ({"deviation": {"minimum": 28}}, {"deviation": {"minimum": 29}}, "but is 28.866"),
        ({"percentiles": {50: {"minimum": 50}}}, {"percentiles": {99: {"maximum": 98}}}, "is 99"),
        ({"distinct": {"minimum": 100}}, {"distinct": {"maximum": 99}}, "but is 100"),
        ({"shares": {7: {"maximum": 0.01}}}, {"shares": {7: {"minimum": 0.1}}}, "but is 0.01"),
        ({"max_z_score": 2}, {"max_z_score": 1.5}, "largest z-score"),
    ],
)
def test_bounds_on_statistics(project, passing, failing, words):
    project.table("train.csv", {"x": range(1, 101)})
    project.schema({"x": {"type": "integer", "stats": passing}})
    assert not project.findings("validation")
    project.schema({"x": {"type": "integer", "stats": failing}})
    (finding,) = project.findings("validation")
    assert words in finding.message
    assert finding.edits[0].risk


def test_distinct_counts_beyond_the_sketch_are_exact(project):
    project.table("train.csv", {"x": [n // 2 for n in range(20_000)]})
    project.schema({"x": {"type": "integer", "stats": {"distinct": {"maximum": 9999}}}})
    (finding,) = project.findings("validation")
    assert "but is 10,000" in finding.message


def test_most_frequent_word_and_value(project):
    stats = {"most_frequent_word": "the", "most_frequent": "The cat, the hat."}
    project.schema({"text": {"type": "string", "stats": stats}})
    project.table("train.csv", {"text": ["The cat, the hat."] * 20})
    assert not project.findings("validation")
    project.table("train.csv", {"text": ["The cat<br><br>"] * 20})
    found = project.findings("validation")
    assert sorted(f.values[0] for f in found) == ["The cat<br><br>", "br"]


def test_a_one_hot_vector_needs_no_declared_items(project):
    project.table("train.jsonl", {"v": [[0, 1, 0], [1.0, 0.0, 0.0], [0, "x", 1], [0, 0, 0]]})
    project.schema({"v": {"type": "list", "one_hot": True}}, {"training": "train.jsonl"})
    (finding,) = project.findings("validation")
    assert [location.line for location in finding.locations] == [3, 4]


@pytest.mark.parametrize(("nullable", "rule"), [(False, "null-value"), (True, "not-one-hot")])
def test_a_null_flag_is_one_finding(project, nullable, rule):
    project.table("train.csv", {"a": [1, 0, None], "b": [0, 1, 1]})
    flag = {"type": "integer", "nullable": nullable}
    project.schema({"a": flag, "b": flag}, one_hot={"group": ["a", "b"]})
    assert [finding.rule for finding in project.findings("validation")] == [rule]
