"""Imports convert units, list what they drop, work with `check` and accept any valid file."""

import pandas as pd
import pandera.pandas as pa
import pytest
import yaml


def contract(*properties):
    return yaml.safe_dump(
        {"apiVersion": "v3.0.2", "schema": [{"name": "t", "properties": list(properties)}]}
    )


def dbt_model(*columns):
    return yaml.safe_dump({"models": [{"name": "orders", "columns": list(columns)}]})


@pytest.mark.parametrize(
    "check", [pa.Check.le(pd.Timedelta("1h")), pa.Check.in_range(*pd.to_timedelta(["1s", "1h"]))]
)
def test_a_duration_is_bounded_in_seconds(project, imported, check):
    theirs = pa.DataFrameSchema({"wait": pa.Column("timedelta64[ns]", check)})
    ours, _ = imported("pandera", theirs.to_yaml())
    project.schema(snapshots={"training": "d.parquet"}, **ours)
    for wait, rules in (("1h", []), ("61min", ["out-of-range"])):
        pd.DataFrame({"wait": pd.to_timedelta(["5s", wait])}).to_parquet(project.root / "d.parquet")
        assert [finding.rule for finding in project.findings("validation")] == rules


@pytest.mark.parametrize("zone", ["Europe/Paris", "UTC+01:00"])
def test_a_time_without_an_offset_is_in_its_columns_zone(imported, accepts, zone):
    column = {"dtype": f"datetime64[ns, {zone}]", "less_than_or_equal_to": "2024-01-01 12:00:00"}
    ours, _ = imported("pandera", yaml.safe_dump({"columns": {"at": column}}))
    assert [accepts(ours, [{"at": f"2024-01-01T11:0{m}:00Z"}]) for m in (0, 1)] == [True, False]


def test_a_contracts_dates_are_read_in_their_format(imported, accepts):
    options = {"format": "dd/MM/yyyy", "minimum": "02/01/2024"}
    ours, lost = imported(
        "odcs",
        contract(
            {"name": "day", "logicalType": "date", "logicalTypeOptions": options},
            {"name": "at", "logicalType": "date", "physicalType": "timestamp"},
        ),
    )
    rows = [{"day": day, "at": "2024-01-01 10:30"} for day in ("02/01/2024", "01/01/2024")]
    assert [accepts(ours, [row]) for row in rows] == [True, False]
    assert "Not carried" not in lost


@pytest.mark.parametrize(
    "to", ["ref('people')", "ref('people', v='2')", "ref('shop', 'people', version=2)"]
)
def test_a_reference_is_listed_until_check_can_follow_it(project, imported, accepts, to):
    text = dbt_model({"name": "buyer", "tests": [{"relationships": {"to": to, "field": "id"}}]})
    ours, lost = imported("dbt", text)
    assert "`references: people.id`" in lost
    assert accepts(ours, [{"buyer": 9}])
    project.write("people.csv", "id\n1\n")
    project.schema({"id": {"type": "integer"}}, snapshots={"training": "people.csv"}, name="people")
    ours, _ = imported("dbt", text)
    assert [accepts(ours, [{"buyer": buyer}]) for buyer in (1, 9)] == [True, False]


OBJECT = {"name": "a", "logicalType": "object", "logicalTypeOptions": {"required": ["region"]}}
KEYED = {"name": "id", "logicalType": "integer", "primaryKey": True}


@pytest.mark.parametrize(
    ("source", "text", "words"),
    [
        ("odcs", contract(OBJECT), "`region`"),
        ("odcs", contract(OBJECT | {"properties": [KEYED]}), "`region`"),
        ("odcs", contract(OBJECT | {"properties": [KEYED]}), "`role` of `a.id`"),
        ("odcs", contract(KEYED | {"logicalTypeOptions": {"dimensions": 3}}), "dimensions"),
        ("odcs", contract(KEYED | {"relationships": [{"to": "users.id"}]}), "users.id"),
        ("odcs", contract(KEYED, KEYED | {"logicalType": "string"}), "second type"),
        ("dbt", dbt_model({"name": "a"}, {"name": "a.b", "tests": ["not_null"]}), "`a.b`"),
        (
            "dbt",
            dbt_model({"name": "a", "tests": [{"accepted_values": {"values": "{{ var('v') }}"}}]}),
            "Jinja",
        ),
        (
            "dbt",
            dbt_model(
                {"name": "a", "tests": [{"accepted_values": {"values": ["f(1)"], "quote": False}}]}
            ),
            "accepted_values",
        ),
        ("dbt", "models: [{name: m, meta: {owner: {team: sales}}}]", "meta.owner"),
        ("tfdv", 'feature { name: "a" type: INT time_domain {} }', "time_domain"),
        ("tfdv", 'feature { name: "a" type: INT shape { dim { size: -1 } } }', "dimensions"),
    ],
)
def test_what_is_dropped_is_listed(imported, source, text, words):
    assert words in imported(source, text)[1]


POSITIVE = {"dbt_utils.accepted_range": {"min_value": 1}}


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (
            "dbt",
            dbt_model(
                {"name": "a", "tests": [POSITIVE]},
                {"name": "a", "data_type": "int", "tests": ["not_null"]},
            ),
        ),
        (
            "dbt",
            "models: [{name: m, columns: [{name: a, data_type: text, data_type: int, "
            "tests: [not_null, {accepted_range: {min_value: 1}}]}]}]",
        ),
        (
            "odcs",
            contract(
                {"name": "a", "required": True},
                {"name": "a", "logicalType": "integer", "logicalTypeOptions": {"minimum": 1}},
            ),
        ),
        (
            "pandera",
            "index: [{name: a, dtype: int64, nullable: true}]\n"
            "columns: {a: {dtype: int64, greater_than: 0}}",
        ),
        ("pandera", "columns: [{name: a, dtype: int64, greater_than: 0}]"),
        (
            "tfdv",
            'feature { name: "a" type: INT }\n'
            'feature { name: "a" type: INT int_domain { min: 1 } presence { min_fraction: 1 } }',
        ),
    ],
)
def test_a_column_described_twice_or_in_another_layout_keeps_every_constraint(
    imported, source, text
):
    assert imported(source, text)[0]["columns"] == {"a": {"type": "integer", "minimum": 1}}


def test_a_check_on_a_false_value_is_kept(imported):
    theirs = pa.DataFrameSchema({"a": pa.Column(bool, pa.Check.eq(False))})
    assert imported("pandera", theirs.to_yaml())[0]["columns"]["a"]["enum"] == [False]


def test_tables_of_one_name_are_told_apart_by_their_source(imported):
    sources = [{"name": n, "tables": [{"name": "t", "columns": [{"name": n}]}]} for n in "ab"]
    ours, _ = imported("dbt", yaml.safe_dump({"sources": sources}), "--table", "b.t")
    assert list(ours["columns"]) == ["b"]
