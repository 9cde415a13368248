import numpy as np
import pytest

BY_TIME = {"split": {"by": "time"}}


def told(findings):
    return [(f.rule, f.severity, f.count) for f in findings]


def joined(first, second, rows):
    return {name: np.concatenate([cells, second[name][:rows]]) for name, cells in first.items()}


def cut(table, rows):
    return {name: cells[rows] for name, cells in table.items()}


def test_shared_ids_are_one_finding_with_the_rows_they_copy(leakage, honest):
    training = honest() | {"id": np.arange(2000)}
    test = joined(honest(100) | {"id": np.arange(5000, 5100)}, training, 7)
    findings = leakage(training, {"id": {"role": "id"}}, test=test, suffix="csv")
    assert told(findings) == [("split-overlap", "error", 7)]
    assert findings[0].values == [*range(7)]
    assert findings[0].locations[0].line == 102


def test_an_id_may_return_at_a_later_time(leakage):
    declared = {"id": {"role": "id"}, "day": {"role": "time"}}
    training, test = {"id": [1, 2], "day": [1, 2]}, {"id": [1, 2], "day": [3, 4]}
    assert leakage(training, declared, schema=BY_TIME, test=test) == []
    assert told(leakage(training, declared, test=test)) == [("split-overlap", "error", 2)]


def test_earlier_rows_and_ties_are_told_apart(leakage):
    findings = leakage(
        {"day": [1, 5]}, {"day": {"role": "time"}}, schema=BY_TIME, test={"day": [4, 5, 5, 6]}
    )
    assert told(findings) == [("time-overlap", "error", 1), ("time-overlap", "warning", 2)]


def test_shared_groups(leakage):
    test = {"patient": ["b", "b", "c", None]}
    findings = leakage({"patient": ["a", "b", None]}, {"patient": {"role": "group"}}, test=test)
    assert told(findings) == [("group-overlap", "error", 2)]
    assert findings[0].values == []


def test_copied_rows_are_counted_exactly_beyond_the_sample(leakage, honest):
    training = honest(25_000)
    findings = leakage(training, test=joined(honest(500), training, 40))
    assert told(findings) == [("split-overlap", "error", 40)]


def test_rows_that_were_oversampled_before_the_split(leakage, honest, rng):
    table = honest(1000)
    rows = rng.permutation([*range(1000), *range(400), *range(400)])
    findings = leakage(cut(table, rows[:1400]), test=cut(table, rows[1400:]))
    shared = np.isin(rows[1400:], rows[:1400]).sum()
    assert told(findings) == [("split-overlap", "error", shared)]


@pytest.mark.parametrize(("columns", "values"), [(1, 5), (3, 3), (6, 5), (12, 2), (8, 6)])
def test_a_table_of_few_distinct_rows_repeats_innocently(leakage, rng, columns, values):
    def draw(rows):
        table = {f"x{n}": rng.integers(0, values, rows) for n in range(columns)}
        return table | {"y": rng.integers(0, 2, rows)}

    assert leakage(draw(3000), test=draw(1000)) == []


def test_identical_features_with_another_label(leakage, honest):
    training = honest()
    test = joined(honest(300), training | {"y": 1 - training["y"]}, 12)
    findings = leakage(training, test=test, suffix="csv")
    assert told(findings) == [("conflicting-labels", "warning", 12)]
    assert [location.line for location in findings[0].locations] == [*range(302, 314)]


@pytest.mark.parametrize(
    "disguise",
    [
        lambda t, rng: {"a": t["a"].round(3), "b": t["b"].round(3)},
        lambda t, rng: {name: t[name] + rng.normal(0, 0.01, 2000) for name in "abcde"},
        lambda t, rng: {"kind": np.char.upper(t["kind"])},
        lambda t, rng: {"c": rng.normal(size=2000)},
    ],
)
def test_near_copies(leakage, honest, rng, disguise):
    def draw(rows):
        return honest(rows) | {"d": rng.random(rows) * 4, "e": rng.normal(size=rows)}

    training = draw(2000)
    [finding] = leakage(training, test=joined(draw(400), training | disguise(training, rng), 100))
    assert finding.rule == "near-duplicates"
    assert 0.18 <= finding.size <= 0.21


def test_independent_rows_are_quiet(leakage, honest):
    assert leakage(honest(5000), test=honest(2000)) == []


def test_rows_are_compared_in_the_columns_that_both_have(leakage, honest):
    training = honest()
    test = joined(honest(300), training, 20)
    del test["c"]
    assert told(leakage(training, test=test)) == [("split-overlap", "error", 20)]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_an_empty_test_snapshot_is_left_to_validation(leakage, honest, suffix):
    training = honest(100) | {"id": np.arange(100)}
    test = cut(training, slice(0))
    assert leakage(training, {"id": {"role": "id"}}, test=test, suffix=suffix) == []


def test_chance_gets_a_note_with_the_count(leakage, project, rng):
    training, test = ({"x": rng.integers(0, 5, rows)} for rows in (300, 40))
    assert leakage(training, test=test) == []
    assert told(project.check("leakage").findings) == [("split-overlap", "note", 40)]


def test_oversampling_does_not_excuse_copied_rows(leakage, honest):
    training = honest(300)
    test = joined(honest(500), training, 30)
    [finding] = leakage(cut(training, np.tile(np.arange(300), 10)), test=test, suffix="csv")
    assert told([finding]) == [("split-overlap", "error", 30)]
    assert (finding.locations[0].line, finding.counterparts[0].line) == (502, 2)
