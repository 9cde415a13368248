"""Assertions on lists, structs, pairs of text columns and totals."""

import pickle
import random
from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemaops.data.readers.block import Block
from schemaops.engine.expressions import Expression, ExpressionError, scope
from schemaops.schema.column import Column

TEXT = Column(type="string")
TURNS = Column(type="list", items=Column(type="struct", columns={"from": TEXT, "text": TEXT}))
NUMBERS = Column(type="list", items=Column(type="integer"))
COLUMNS = {"a": TURNS, "b": TURNS, "xs": NUMBERS, "n": Column(type="integer"), "q": TEXT, "s": TEXT}


def evaluate(text, rows):
    raw = {name: pa.array([row.get(name) for row in rows]) for name in COLUMNS}
    expression = pickle.loads(pickle.dumps(Expression(text, COLUMNS)))
    return expression.evaluate(Block(raw, len(rows), [*raw], "", COLUMNS)).to_pylist()


def random_rows(count=200):
    rng = random.Random(0)

    def turns():
        size = rng.randint(1, 3)
        return [{"from": rng.choice("uv"), "text": rng.choice(["", " ", "é"])} for _ in range(size)]

    return [
        {
            "a": turns(),
            "b": turns(),
            "xs": [rng.randint(-2, 2) for _ in range(rng.randint(1, 4))],
            "n": rng.randint(-1, 0),
            "q": "".join(rng.choices("aé.", k=3)),
            "s": "".join(rng.choices("aé.", k=rng.randint(1, 2))),
        }
        for _ in range(count)
    ]


@pytest.mark.parametrize(
    "text",
    [
        "a[-1]['from'] == 'u'",
        "a != b",
        "a[0] == b[-1]",
        "a[:-1] == b[:-1]",
        "a[0] in b",
        "xs[n] > 0",
        "n in xs",
        "s not in q",
        "q.startswith(s) or q.endswith(s)",
        "all(len(m['text']) > 0 for m in a)",
        "all(m['text'].strip() for m in a if m['from'] == 'u')",
        "any(m['text'] in q for m in a[1:])",
        "all(m['from'] == 'u' for m in a[::2])",
        "any(all(x > y + n for y in xs[-2:]) for x in xs)",
        "any(m == k for m in a for k in b)",
        "any(part in q for part in ['..', s])",
        "sum(x > 0 for x in xs) == len([x for x in xs if x < 0])",
        "max(xs) - min(xs) > sum(xs)",
    ],
)
def test_they_agree_with_python(text):
    rows = random_rows()
    expected = [bool(eval(text, dict(row))) for row in rows]
    assert evaluate(text, rows) == expected
    assert len(set(expected)) == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a[-1].from == 'u'", [None, None, None]),
        ("all(m.text == 'x' for m in a)", [None, True, None]),
        ("all(m.text for m in a)", [None, True, False]),
        ("any(m.text is None for m in a)", [None, False, True]),
        ("a == a", [None, True, True]),
        ("mean(xs) > 0", [None, None, True]),
        ("s in q", [None, None, None]),
    ],
)
def test_what_is_missing_is_neither_true_nor_false(text, expected):
    rows = [{}, {"a": [], "xs": []}, {"a": [{"text": None}], "xs": [1, None], "s": "x"}]
    assert evaluate(text, rows) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a[0].txet == 'x'", "Did you mean `text`"),
        ("a[0].__class__ == 'x'", "no field"),
        ("a.text == 'x'", "only a struct"),
        ("all(c == 'x' for c in q)", "not a list"),
        ("all(x for x, y in xs)", "one name"),
        ("all(x > mean(x) for x in xs)", "whole columns"),
        ("all(x > 0 for x in xs) and x > 0", "no column"),
        ("q == 'a' or 'b'", "types do not fit"),
        ("mean(q) > 0", "types do not fit"),
        ("a == q", "types do not fit"),
        ("(lambda: a)() == b", "not allowed"),
    ],
)
def test_mistakes_are_named(text, words):
    with pytest.raises(ExpressionError, match=words):
        Expression(text, COLUMNS)


atoms = st.sampled_from([*COLUMNS, "m", "0", "-1", "9" * 19, "1.5", "'u'", "None", "[]", "today()"])
functions = st.sampled_from(["all", "any", "sum", "mean", "min", "max", "count", "len", "not "])
expressions = st.recursive(
    atoms,
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["==", "<", "in", "or", "+"]), inner)
        | st.builds("{}({})".format, functions, inner)
        | st.builds("{}({} for m in {})".format, functions, inner, inner | st.just("[n, 1]"))
        | st.builds("[m for m in {} if {}]".format, inner, inner)
        | st.builds("({})[{}]".format, inner, inner | st.builds("{}:".format, inner))
        | st.builds("({}).text".format, inner)
    ),
    max_leaves=5,
)


@given(expressions | st.builds("{} == {}".format, expressions, expressions))
def test_what_is_accepted_can_be_evaluated(text):
    try:
        Expression(text, COLUMNS)
    except ExpressionError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert evaluate(text, []) == []
        assert set(evaluate(text, [*random_rows(3), {}, {"a": [], "xs": [None]}])) <= {
            True,
            False,
            None,
        }


def test_nested_loops_take_bounded_memory(monkeypatch):
    text, rows = "any(x + y == 3 for x in xs for y in xs)", random_rows()
    whole = evaluate(text, rows)
    monkeypatch.setattr(scope, "MAX_REPEATED_BYTES", 2000)
    assert evaluate(text, rows) == whole
    with pytest.raises(ExpressionError, match="too much memory"):
        evaluate(text, [{"xs": list(range(100))}])


def failures(project, assertions, column=None, **options):
    columns = {"x": {"type": "integer", "nullable": True} | (column or {}), "at": "timestamp"}
    project.schema(columns, {"training": "*.csv"}, assertions=assertions)
    findings = project.findings("validation", **options)
    return {f.subject: f for f in findings if f.rule == "failed-assertion"}


@pytest.fixture
def sales(project):
    project.table("a.csv", {"x": [1, 2, None], "at": ["2024-01-01 09:00"] * 3})
    project.table("b.csv", {"at": ["2024-01-10 15:00"], "x": [9]})
    return project


def test_totals_cover_every_file(sales):
    holding = [
        "count() == 4 and count(x) == 3 and count(x > 1) == 2",
        "sum(x) == 12 and mean(x) == 4 and min(x) == 1 and max(x) == 9",
        "mean(x is None) == 0.25 and max(at) > '2024-01-10'",
        "max(abs(x - mean(x))) == 5",
    ]
    assertions = dict(zip("abcd", holding, strict=True))
    found = failures(sales, assertions | {"small": "mean(x) < 3", "near": "x < 2 * mean(x)"})
    assert found.keys() == {"small", "near"}
    assert found["small"].message.endswith("which is false: `mean(x)` is `4`.")
    assert [str(place) for place in found["near"].locations] == ["b.csv:2"]


def test_a_total_gives_no_sensitive_value_away(sales):
    found = failures(sales, {"small": "max(x) < 3"}, {"sensitive": True})
    assert found["small"].message.endswith("which is false.")


def test_a_total_of_no_values_is_not_a_pass(project):
    project.table("a.csv", {"x": [None], "at": ["2024-01-01"]})
    assert not failures(project, {"small": "mean(x) < 3"})
    (finding,) = [f for f in project.findings("validation") if f.rule == "unchecked-constraint"]
    assert finding.severity == "error" and "no values" in finding.message


def test_today_follows_as_of_through_the_cache(sales):
    assertions = {"fresh": "days(today() - max(at)) <= 7", "past": "at <= today()"}
    for day, expected in ((10, []), (30, ["fresh"]), (9, ["past"]), (10, [])):
        assert [*failures(sales, assertions, as_of=date(2024, 1, day), cache=True)] == expected
