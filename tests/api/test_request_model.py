"""The pydantic model of one serving request, at run time and exported."""

import json
import math
import random
import runpy

import pydantic
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

import schemaops
from schemaops.tools.synth.write import synthesise

INTEGER = {"type": "integer", "minimum": 0}
COLUMNS = [
    {"type": "integer", "minimum": -3, "maximum": 3, "missing_values": ["-1", "NA"]},
    {"type": "integer", "enum": [1, 5, 500], "maximum": 10},
    {"type": "number"},
    {"type": "number", "minimum": 0, "maximum": 2.5, "missing_values": ["-9.5"]},
    {"type": "number", "enum": [0.5, 1]},
    {"type": "decimal", "minimum": "0.10", "maximum": "99.99"},
    {"type": "boolean"},
    {"type": "string", "not_blank": True},
    {"type": "string", "strict": True, "missing_values": [], "max_length": 2},
    {"type": "string", "enum": ["NA", 'say "x"', "5", "é"], "min_length": 2},
    {"type": "string", "pattern": r"[\d.]+|\w\W"},
    {"type": "string", "pattern": r"(?i)\p{Greek}+|[[:alpha:]&[]"},
    {"type": "date", "minimum": "2020-01-01"},
    {"type": "date", "format": "%d/%m/%Y"},
    {"type": "timestamp", "minimum": "2024-01-01T09:00:00"},
    {"type": "binary", "max_length": 3},
    {"type": "any"},
    {"type": "list", "min_length": 1, "items": INTEGER},
    {"type": "list", "items": {"type": "number", "nullable": True}},
    {"type": "list", "items": {"type": "struct", "columns": {"x": INTEGER}}},
    {"type": "struct", "columns": {"x": INTEGER, "y z": {"type": "string", "nullable": True}}},
]
VALUES = [
    *(None, math.nan, math.inf, True, False, 0, 1, -1, 5, 500, 1.0, 0.5, -9.5, 2.6, 10**20),
    *("", " ", "NA", "5", "1_0", "yes", "x", "é", "äö", "é!", "a!", "٣", "5\n", "λΩ", "[", "&"),
    *("2024-02-29", "2023-02-29", "2019-12-31", "29/02/2024", "20240229", 1709164800),
    *("2024-01-01 10:00", "2024-01-01T10:00:00+02:00", "2024-01-01T00:00:00Z"),
    *([], [1, 2], [-1], [None], [True], [math.nan], [math.inf], ["x"], [[1]], [{"x": 1}], [{}]),
    *({}, {"x": 1}, {"x": -1}, {"x": True}, {"x": 1, "y z": ""}, {"x": 1, "other": 1}),
]
ODD_NAMES = [
    *(
        "unit price",
        "unit_price",
        "class",
        "_id",
        "1st",
        "名前",
        "年",
        "model_config",
        "json",
        "int",
    ),
    *(
        "dt",
        "date",
        "typing",
        "Config",
        "DataRequest",
        "__init__",
        "a'\"\\\n\u2028b",
        "{0}",
        "self",
    ),
]


def model_of(project, columns, **keys):
    return schemaops.load(project.schema(columns, {}, **keys)).request_model()


def accepts(model, row):
    try:
        model.model_validate(row)
    except pydantic.ValidationError:
        return False
    return True


def refused_by_check(project, columns, row):
    """Return the columns that have an error. One wide row makes one run judge every case."""
    path = project.schema(columns, {})
    rows = project.write("row.jsonl", json.dumps(row).encode() + b"\n")
    result = schemaops.check(path, serving=rows, only="validation")
    assert result.exit_code() != 2, result.unchecked
    return {f.columns[0] for f in result.findings if f.severity == "error"}


@pytest.mark.parametrize("number", range(len(COLUMNS)))
def test_it_agrees_with_check_on_every_kind_of_value(project, number):
    columns, row, refused = {}, {}, set()
    for nullable in (False, True):
        column = COLUMNS[number] | {"nullable": nullable}
        model = model_of(project, {"c": column})
        for value in VALUES:
            name = f"{value!r} {nullable}"
            columns[name], row[name] = column, value
            refused |= set() if accepts(model, {"c": value}) else {name}
    expected = refused_by_check(project, columns, row)
    if column["type"] in ("date", "timestamp") and "format" not in column:
        # `check` detects a file's date format from its rows, which one request is too few for.
        expected |= {name for name in row if row[name] == "29/02/2024"}
    assert refused == expected


def test_it_agrees_with_check_on_synthetic_rows_valid_and_not(project):
    columns = {f"c {n}": column for n, column in enumerate(COLUMNS)}
    model, generator = model_of(project, columns), random.Random(0)
    synthesise(str(project.root / "data.schemaops.yaml"), str(project.root / "r.jsonl"), 40, 0)
    rows = [json.loads(line) for line in project.read("r.jsonl").split("\n") if line]
    assert all(accepts(model, row) for row in rows)
    for row in rows[:10]:
        row |= {name: generator.choice(VALUES) for name in generator.sample([*columns], 6)}
        del row[generator.choice([*columns])]
        with pytest.raises(pydantic.ValidationError) as caught:
            model.model_validate(row)
        refused = {error["loc"][0] for error in caught.value.errors()}
        assert refused == refused_by_check(project, columns, row)


def test_the_export_is_the_same_model_and_users_text_stays_text(project):
    text = '"""\'\\\nraise SystemExit  # {x}'
    column = {"type": "string", "enum": [text, "a"], "description": text, "tolerance": 0.1}
    columns = dict.fromkeys(ODD_NAMES, column)
    columns["data"] = {"type": "struct", "columns": dict.fromkeys(ODD_NAMES, column)}
    with pytest.warns(UserWarning, match="does not enforce `assertions`"):
        model = model_of(project, columns, assertions={text: "date != 'b'"}, description=text)
    done = project.cli("export", "data.schemaops.yaml", "--to", "pydantic", code=0)
    assert "`assertions`" in done.stderr
    assert "import schemaops" not in done.stdout
    exported = runpy.run_path(str(project.write("m.py", done.stdout.encode())))[model.__name__]
    assert exported.model_json_schema() == model.model_json_schema()
    row = dict.fromkeys(ODD_NAMES, text) | {"data": dict.fromkeys(ODD_NAMES, "a")}
    assert exported.model_validate(row).model_dump(by_alias=True) == row


ROLES = {
    "age": INTEGER,
    "unit price": {"type": "number", "nullable": True},
    "email": {"type": "string", "sensitive": True, "absent_in": ["serving"]},
    "refund": {"type": "number", "role": "metadata", "known_at": "outcome"},
    **{role: {"type": "number", "role": role} for role in ("label", "weight", "prediction")},
    "score": {"type": "number", "role": "score"},
}


def test_only_inputs_are_asked_for(project):
    model = model_of(project, ROLES)
    assert [*model.model_json_schema()["properties"]] == ["age", "unit price", "email"]
    assert "secret" not in repr(
        model.model_validate({"age": 1, "unit price": 1, "email": "secret"})
    )
    done = project.cli("export", "data.schemaops.yaml", "--to", "jsonschema", code=0)
    assert json.loads(done.stdout)["required"] == ["age", "unit price"]


def test_it_guards_a_fastapi_endpoint(project):
    model, app = model_of(project, ROLES), FastAPI()

    @app.post("/predict")
    def predict(request: model):
        return request.model_dump(by_alias=True)

    client = TestClient(app)

    def post(row):
        headers = {"content-type": "application/json"}
        return client.post("/predict", content=json.dumps(row), headers=headers)

    row = {"age": 30.0, "unit price": math.nan}
    assert post(row).json() == {"age": 30, "unit price": None, "email": None}
    for name, value in [("age", -1), ("age", True), ("age", math.nan), ("unit price", math.inf)]:
        response = post(row | {name: value})
        assert (response.status_code, response.json()["detail"][0]["loc"]) == (422, ["body", name])
    assert post(row | {"label": 1}).status_code == 422
    assert post({"unit price": math.nan}).status_code == 422
    half = "a\ud800"
    for body in (row | {"email": half}, row | {"age": [half]}, {"email": half}, {half: 1}, half):
        response = post(body)
        assert response.status_code == 422
        assert response.json()["detail"][0]["type"] == "string_unicode"
    assert post(row | {"email": "\U0001f600"}).json()["email"] == "\U0001f600"
    described = client.get("/openapi.json").json()["components"]["schemas"]["DataRequest"]
    assert described["properties"]["age"]["minimum"] == 0
