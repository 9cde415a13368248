import pandas as pd
import pandera.pandas as pa
import pytest

Check = pa.Check
NUMBERS, WORDS = [-1, 0, 1, 4, 5, 6], ["a", "ab", "ba", "abc", "b", "cab", "a\nb", "A"]
CASES = [
    *(
        (kind, check, [kind(n) for n in NUMBERS])
        for kind in (int, float)
        for check in (
            Check.gt(0),
            Check.ge(0),
            Check.lt(4.5),
            Check.le(5),
            Check.eq(0),
            Check.ne(0),
            Check.in_range(0, 5, include_max=False),
            Check.isin([1, 4]),
            Check.notin([1, 4]),
            [Check.ge(1), Check.in_range(0, 4)],
        )
    ),
    *(
        (str, check, WORDS)
        for check in (
            Check.str_matches("a"),
            Check.str_matches("^ab?$"),
            Check.str_matches("ab|b$"),
            Check.str_contains("ab"),
            Check.str_contains("^b|c$"),
            Check.str_startswith("a"),
            Check.str_endswith("b"),
            Check.str_length(2, 2),
            Check.isin(["a", "A"]),
            Check.notin(["a", "it's"]),
        )
    ),
    ("datetime64[ns]", Check.gt(pd.Timestamp("2024-01-02")), ["2024-01-02", "2024-01-03"]),
]


def passes(schema, rows):
    try:
        schema.validate(pd.DataFrame(rows), lazy=True)
    except pa.errors.SchemaErrors:
        return False
    return True


@pytest.mark.parametrize(("kind", "check", "values"), CASES, ids=str)
def test_the_same_values_pass(imported, accepts, kind, check, values):
    theirs = pa.DataFrameSchema({"unit price": pa.Column(kind, check, coerce=True)}, strict=True)
    ours, lost = imported("pandera", theirs.to_yaml())
    assert "Not carried" not in lost
    verdicts = [passes(theirs, [{"unit price": value}]) for value in values]
    assert [accepts(ours, [{"unit price": value}]) for value in values] == verdicts
    assert set(verdicts) == {True, False}


def test_required_is_about_columns_and_nullable_about_cells(imported, accepts):
    columns = {
        "a": pa.Column(float, nullable=True),
        "b": pa.Column(float, required=False, unique=True, nullable=True),
    }
    theirs = pa.DataFrameSchema(columns, strict=True, coerce=True)
    ours, _ = imported("pandera", theirs.to_yaml())
    tables = [[{"a": None}], [{"b": 1}], [{"a": 1, "c": 1}]]
    tables += [[{"a": 1, "b": 1}, {"a": 1, "b": b}] for b in (1, 2)]
    verdicts = [True, False, False, False, True]
    assert [passes(theirs, rows) for rows in tables] == verdicts
    assert [accepts(ours, rows) for rows in tables] == verdicts


def test_joint_keys_hold_and_leave_the_roles_alone(imported, accepts):
    columns = {name: pa.Column(int) for name in "abc"}
    theirs = pa.DataFrameSchema(columns, strict=True, unique=[["a", "b"], ["b", "c"]])
    ours, _ = imported("pandera", theirs.to_yaml())
    assert ours["columns"] == {name: {"type": "integer"} for name in "abc"}
    first = {"a": 1, "b": 1, "c": 1}
    tables = [[first, first | {name: 2}] for name in "abc"]
    assert [passes(theirs, rows) for rows in tables] == [False, True, False]
    assert [accepts(ours, rows) for rows in tables] == [False, True, False]


def test_a_joint_key_with_an_unknown_column_is_listed(imported):
    ours, lost = imported("pandera", "columns: {a: {dtype: int64}}\nunique: [a, b]")
    assert "unique" not in ours
    assert "The uniqueness of `a` and `b`" in lost


def test_what_is_lost_is_listed(imported):
    columns = {
        "a": pa.Column("int8", Check.gt(0, raise_warning=True)),
        "b": pa.Column(str, [Check.str_matches("(?=a)"), Check.unique_values_eq(["a"])]),
        "c": pa.Column(float, required=False, default=1.0),
        "x.*": pa.Column(float, regex=True),
    }
    theirs = pa.DataFrameSchema(columns, index=pa.Index(int), ordered=True, unique=["a", "b"])
    ours, lost = imported("pandera", theirs.to_yaml())
    assert ours["columns"] == {
        "a": {"type": "integer"},
        "b": {"type": "string"},
        "c": {"type": "number", "absent_in": ["training", "test", "serving"]},
    }
    for words in ("int8", "only warns", "RE2", "unique_values_eq", "x.*", "index", "ordered"):
        assert words in lost
    assert "`nullable: false` of `c`" in lost
    assert "- `default` of `c`" in lost
    assert "Allowing other columns" in lost


@pytest.mark.parametrize(
    "checks",
    [
        "{greater_than: 0, in_range: {min_value: -5, max_value: 9}}",
        "[{value: 0, options: {check_name: greater_than, raise_warning: false, ignore_na: true}},"
        " {value: 9, options: {check_name: less_than_or_equal_to}}]",
    ],
)
def test_older_layouts(imported, checks):
    text = f"strict: true\nindex: null\ncolumns:\n  a: {{dtype: int64, checks: {checks}}}"
    ours, lost = imported("pandera", text)
    assert ours["columns"] == {"a": {"type": "integer", "minimum": 1, "maximum": 9}}
    assert "Not carried" not in lost
