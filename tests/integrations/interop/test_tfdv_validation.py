"""Schemas imported from TFDV pass and fail the same tables as TFDV's own validator.

To run TFDV itself, in place of its recorded verdicts:

    uv venv --python 3.11 .venv/tfdv
    uv pip install --python .venv/tfdv tensorflow-data-validation==1.16.1 dill 'setuptools<80'
    export SCHEMAOPS_TEST_TFDV=$PWD/.venv/tfdv/bin/python
    python dev.py test tests/integrations/interop
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

# TFDV needs TensorFlow and old versions of much else, so it lives in another environment.
TFDV_PYTHON = os.environ.get("SCHEMAOPS_TEST_TFDV")
needs_tfdv = pytest.mark.skipif(not TFDV_PYTHON, reason="set SCHEMAOPS_TEST_TFDV to TFDV's Python")
FILLED = "presence {min_fraction: 1 min_count: 1}"
# A feature, a column that TFDV passes, and columns that it fails.
FEATURES = [
    (f"type: INT {FILLED}", [1, 2], [1, None], [1.5], ["a"]),
    (f"type: FLOAT {FILLED}", [1.5], [1.5, float("nan")], ["a"]),
    ("type: INT presence {min_fraction: 0.7}", [1] * 7 + [None] * 3, [1] * 6 + [None] * 4),
    (f"type: INT shape {{dim {{size: 2}}}} {FILLED}", [[1, 2]], [[1]], [[1, 2, 3]]),
    (f"type: INT value_count {{min: 1 max: 2}} {FILLED}", [[1], [1, 2]], [[], [1]], [[1], None]),
    (
        "type: INT value_counts {value_count {max: 2} value_count {min: 1 max: 1}}",
        [[[1], [2]]],
        [[[1, 2]]],
        [[[1], [2], [3]]],
    ),
    ("type: INT int_domain {min: 0 max: 5}", [0, 5], [-1], [6]),
    ("type: FLOAT float_domain {min: 0.1 max: 0.7}", [0.1, 0.7], [0.09], [0.71]),
    ("type: BYTES int_domain {min: 0}", ["1"], ["-1"], ["x"]),
    ("type: BYTES string_domain {value: 'a'}", ["a"], ["A"], ["a "]),
    (f"type: BYTES string_domain {{value: ['a', '']}} {FILLED}", ["a", ""], ["b"]),
    (
        "type: BYTES string_domain {value: 'a'} distribution_constraints {min_domain_mass: 0.75}",
        [*"aaab"],
        [*"aabb"],
    ),
    ("type: INT bool_domain {}", [True, False], [2]),
    ("type: INT bool_domain {}", [0, 1], [-1]),
    ("type: BYTES bool_domain {true_value: 'y' false_value: 'n'}", ["y", "n"], ["x"]),
    ("type: BYTES unique_constraints {min: 2 max: 3}", [*"ab"], [*"aa"], [*"abcd"]),
    ("type: INT lifecycle_stage: ALPHA", ["a"]),
    ("type: INT lifecycle_stage: VALIDATION_DERIVED", [1], ["a"]),
    (
        "type: STRUCT struct_domain {feature {name: 'a' type: INT int_domain {min: 0}}}",
        [{"a": 1}],
        [{"a": -1}],
        [{"a": 1, "b": 1}],
    ),
]
CASES = [
    {"schema": f"feature {{name: 'x' {feature}}}", "rows": {"x": cells}, "passes": number == 0}
    for feature, *columns in FEATURES
    for number, cells in enumerate(columns)
]
ROWS = 400


def trips(cash_share=0.5, **changed):
    """A column that is changed to None is left out."""
    columns = {
        "payment": ["cash" if row < cash_share * ROWS else "card" for row in range(ROWS)],
        "company": [["a", "b", None][row % 3] for row in range(ROWS)],
        "fare": [row % 7 + 0.5 for row in range(ROWS)],
        "shared": [row % 2 == 0 for row in range(ROWS)],
        "stops": [[2, 3][: 1 + row % 11 // 6] for row in range(ROWS)],
        "tips": [row % 13 for row in range(ROWS)],
    }
    return {name: cells for name, cells in (columns | changed).items() if cells is not None}


def inferred(rows, verdict, environment="SERVING", payment=""):
    return {
        "training": trips(),
        "schema": "default_environment: ['TRAINING', 'EVAL', 'SERVING']",
        "edits": {"tips": "not_in_environment: 'SERVING'", "payment": payment},
        "environment": environment,
        "rows": rows,
        "passes": verdict,
    }


L_INFINITY = "skew_comparator {infinity_norm {threshold: 0.1}}"
JENSEN_SHANNON = "drift_comparator {jensen_shannon_divergence {threshold: 0.001}}"
INFERRED_CASES = [
    inferred(trips(), True, "EVAL"),
    inferred(trips(tips=None), False, "EVAL"),
    inferred(trips(tips=None), True),
    inferred(trips(tips=None, fare=None), False),
    inferred(trips(tips=None, extra=[1] * ROWS), False),
    inferred(trips(tips=None, company=["c", *trips()["company"][1:]]), False),
    inferred(trips(tips=None, fare=[None, *trips()["fare"][1:]]), False),
    inferred(trips(0.59, tips=None), True, payment=L_INFINITY),
    inferred(trips(0.61, tips=None), False, payment=L_INFINITY),
    inferred(trips(0.53, tips=None), True, payment=JENSEN_SHANNON),
    inferred(trips(0.54, tips=None), False, payment=JENSEN_SHANNON),
]


def passes(project, schema, **snapshots):
    for name, columns in snapshots.items():
        project.table(f"{name}.jsonl", columns)
    project.schema(snapshots={name: f"{name}.jsonl" for name in snapshots}, **schema)
    return all(finding.severity != "error" for finding in project.findings("validation", "skew"))


@pytest.fixture(scope="module")
def verdicts():
    script = Path(__file__).with_name("tfdv_verdicts.py")
    cases = json.dumps(INFERRED_CASES + CASES).encode()
    done = subprocess.run([TFDV_PYTHON, "-I", script], input=cases, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


@needs_tfdv
def test_the_verdicts_are_tfdvs_own(verdicts):
    expected = [case["passes"] for case in INFERRED_CASES + CASES]
    assert [not verdict["anomalies"] for verdict in verdicts] == expected


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['schema']} {case['rows']}")
def test_the_same_columns_pass(project, imported, case):
    ours, _ = imported("tfdv", case["schema"])
    assert passes(project, ours, training=case["rows"]) == case["passes"]


@needs_tfdv
@pytest.mark.parametrize("number", range(len(INFERRED_CASES)))
def test_an_inferred_schema_passes_the_same_tables(project, imported, verdicts, number):
    case = INFERRED_CASES[number]
    ours, _ = imported("tfdv", verdicts[number]["schema"])
    kind = {"EVAL": "test", "SERVING": "serving"}[case["environment"]]
    snapshots = {"training": case["training"], kind: case["rows"]}
    assert passes(project, ours, **snapshots) == case["passes"]
