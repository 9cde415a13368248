import csv
import json
import os
import shutil
import subprocess

import pytest

# dbt pins versions of its own, so it lives in another environment, with the DuckDB adapter.
DBT = os.environ.get("SCHEMAOPS_TEST_DBT") or shutil.which("dbt")
SEEDS = """
version: 2
seeds:
  - name: users
    columns:
      - {name: id, data_type: bigint, data_tests: [unique]}
  - name: orders
    description: One row an order
    columns:
      - {name: id, data_type: bigint, data_tests: [unique, not_null]}
      - {name: coupon, data_type: varchar, data_tests: [unique]}
      - name: status
        data_tests:
          - accepted_values:
              arguments: {values: [placed, shipped]}
      - name: buyer
        data_type: bigint
        data_tests:
          - relationships:
              arguments: {to: "ref('users')", field: id}
"""
RULES = {
    "unique": "duplicate-key",
    "not_null": "null-value",
    "accepted_values": "unknown-value",
    "relationships": "missing-reference",
}
GOOD = [[1, "a", "placed", 1], [2, "", "", ""], [3, "", "shipped", 2]]
BAD = [[1, "b", "lost", 1], ["", "c", "placed", 9]]


@pytest.mark.skipif(not DBT, reason="set SCHEMAOPS_TEST_DBT to a dbt with the DuckDB adapter")
@pytest.mark.parametrize(("rows", "faults"), [(GOOD, 0), (GOOD + BAD, 4)])
def test_the_same_tests_fail_in_dbt(project, imported, rows, faults):
    project.write("dbt_project.yml", "name: shop\nprofile: shop\n")
    output = "{type: duckdb, path: ':memory:'}"
    project.write("profiles.yml", f"shop: {{target: t, outputs: {{t: {output}}}}}\n")
    project.write("seeds/schema.yml", SEEDS)
    project.write("seeds/users.csv", "id\n1\n2\n")
    with (project.root / "seeds/orders.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", "coupon", "status", "buyer"], *rows])
    quiet = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "PYTHONPATH": ""}
    subprocess.run([DBT, "build"], cwd=project.root, env=os.environ | quiet, capture_output=True)
    nodes = json.loads(project.read("target/manifest.json"))["nodes"]
    results = json.loads(project.read("target/run_results.json"))["results"]
    assert {result["status"] for result in results} <= {"success", "pass", "fail"}
    failed = [nodes[result["unique_id"]] for result in results if result["status"] == "fail"]
    theirs = {(RULES[node["test_metadata"]["name"]], node["column_name"]) for node in failed}
    for table in ("users", "orders"):
        schema, _ = imported("dbt", SEEDS, "--table", table)
        project.schema(snapshots={"training": f"seeds/{table}.csv"}, name=table, **schema)
    assert {(f.rule, f.columns[0]) for f in project.findings("validation")} == theirs
    assert len(theirs) == faults


def test_packages_constraints_and_what_is_lost(imported):
    ours, lost = imported(
        "dbt",
        """
sources:
  - name: shop
    freshness: {error_after: {count: 1, period: day}}
    tables:
      - name: orders
        meta: {owner: sales}
        tests:
          - not_null: {column_name: code}
          - dbt_utils.expression_is_true: {expression: a > b}
        columns:
          - {name: id, data_type: int, constraints: [{type: primary_key}]}
          - name: code
            data_type: varchar(8)
            tests: &shared
              - dbt_expectations.expect_column_values_to_match_regex: {regex: '^[A-Z]+$'}
          - {name: other, tests: *shared}
          - name: total
            data_type: float
            tests:
              - dbt_utils.accepted_range: {min_value: '0', max_value: budget, inclusive: false}
              - dbt_utils.not_null_proportion: {at_least: 0.95}
              - unique: {config: {where: total > 5}}
              - not_null: {severity: warn}
""",
    )
    assert ours["owner"] == "sales"
    assert ours["columns"] == {
        "id": {"type": "integer", "role": "id"},
        "code": {"type": "string", "pattern": "[A-Z]+", "max_length": 8},
        "other": {"type": "string", "nullable": True, "pattern": "[A-Z]+"},
        "total": {"type": "number", "nullable": True, "max_null_share": 0.05, "minimum": 0},
    }
    assert ours["assertions"] == {"total_above": "total > 0"}
    for words in ("expression_is_true", "budget", "`where`", "only warns", "source.freshness"):
        assert words in lost


def test_a_unique_combination_is_no_primary_key(imported):
    text = """
models:
  - name: sales
    columns: [{name: id}, {name: day}, {name: store}]
    constraints: [{type: primary_key, columns: [id]}, {type: unique, columns: [store, day]}]
    tests: [{dbt_utils.unique_combination_of_columns: {combination_of_columns: [day, store]}}]
"""
    ours, _ = imported("dbt", text)
    assert [column.get("role") for column in ours["columns"].values()] == ["id", None, None]
    assert ours["unique"] == [["day", "store"]]
