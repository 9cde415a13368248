import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemaops.data.readers.block import Block
from schemaops.engine.expressions import FUNCTIONS, Expression, ExpressionError
from schemaops.schema.column import Column

TYPES = {
    "a": "integer",
    "b": "number",
    "unit price": "decimal",
    "s": "string",
    "t": "timestamp",
    "f": "boolean",
}
COLUMNS = {name: Column(type=type_) for name, type_ in TYPES.items()}
CELLS = {
    "a": ["-7", "9223372036854775807", None],
    "b": ["0.1", "0", None],
    "unit price": ["1.10", "2", None],
    "s": ["Chef's", "x", None],
    "t": ["2024-01-01 00:00:00", "2024-01-03 00:00:00", None],
    "f": ["true", "false", None],
}


def evaluate(text):
    raw = {name: pa.array(cells) for name, cells in CELLS.items()}
    return Expression(text, COLUMNS).evaluate(Block(raw, 3, [*raw], "", COLUMNS)).to_pylist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + 1 > 0", [False, True, None]),
        ("a % 3 == 2 and a // 2 == -4", [True, False, None]),
        ("b + 0.2 == 0.3", [True, False, None]),
        ("0 < b <= 1 or f == False", [True, True, None]),
        ("`unit price` == 1.1", [True, False, None]),
        ("s.lower() in [\"chef's\", '`']", [True, False, None]),
        ("s is None or len(s) > 1", [True, False, True]),
        ("t >= '2024-01-02' and days(t - t) == 0", [False, True, None]),
        ("(b if f else 1) == 1", [False, True, None]),
        ("ceil(a) + 0.5 > 0", [False, True, None]),
        ("f + f <= 1", [False, True, None]),
    ],
)
def test_expressions_mean_what_python_would(text, expected):
    assert evaluate(text) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("__import__('os').system('true') == 0", "not allowed"),
        ("a.__class__ == 1", "not allowed"),
        ("[x for x in s] == 1", "not allowed"),
        ("a = 1", "`==`"),
        ("aa > 1", "no column"),
        ("s > 1", "types do not fit"),
        ("seconds(a + a) > 1", "types do not fit"),
        ("a + 1", "true or false"),
        ("-" * 300 + "a > 1", "limit"),
        ("a > 1 or " * 5000 + "f", "limit"),
    ],
    ids=range(10),
)
def test_all_else_is_refused(text, words):
    with pytest.raises(ExpressionError, match=words):
        Expression(text, COLUMNS)


atoms = st.sampled_from(
    [
        "a",
        "b",
        "s",
        "t",
        "f",
        "`unit price`",
        "0",
        "-1",
        "1e308",
        "9" * 30,
        "None",
        "True",
        "'x'",
        "'2024-01-01'",
        "[]",
        "b'x'",
        "'\\ud800'",
    ]
)
operators = st.sampled_from(
    ["+", "-", "*", "/", "//", "%", "**", "<", "==", "!=", "and", "or", "in", "is", "is not"]
)
expressions = st.recursive(
    atoms,
    lambda inner: (
        st.builds("({} {} {})".format, inner, operators, inner)
        | st.builds("{}({})".format, st.sampled_from([*FUNCTIONS, "not ", "-"]), inner)
        | st.builds("{}({}, {})".format, st.sampled_from([*FUNCTIONS]), inner, inner)
        | st.builds("({} if {} else {})".format, inner, inner, inner)
    ),
    max_leaves=6,
)


@given(expressions | st.builds("{} <= {}".format, expressions, expressions) | st.text(max_size=20))
def test_any_text_gives_truth_values_or_a_message(text):
    try:
        Expression(text, COLUMNS)
    except ExpressionError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert set(evaluate(text)) <= {True, False, None}


def test_a_failed_assertion_names_its_rows(project):
    project.table("train.csv", {"tip": [1, 50, None], "fare": [5, 5, 5]})
    columns = {"tip": {"type": "number", "nullable": True}, "fare": "number"}
    project.schema(columns, assertions={"plausible": "tip <= 2 * fare + 20"})
    (finding,) = project.findings("validation")
    assert (finding.columns, finding.count, finding.locations[0].line) == (["tip", "fare"], 1, 3)
