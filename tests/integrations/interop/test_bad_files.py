import pytest

from schemaops.core.errors import SchemaopsError


@pytest.mark.parametrize(
    ("source", "text", "line", "words"),
    [
        ("tfdv", 'feature {\n  name: "a"\n', 2, "cut short"),
        ("tfdv", 'feature {\n  name: "a"\n  domain: "d"\n}', 3, "no domain"),
        ("tfdv", "a {" * 500, 1, "Nesting"),
        ("tfdv", "", 1, "no columns"),
        ("pandera", "columns:\n  - a\n", 2, "keys with values"),
        ("pandera", "a: 1\nb: !!python/name:os.getcwd ''\n", 2, "plain YAML"),
        ("pandera", "models: []", 1, "Is `--from` right"),
        ("dbt", "models: [{name: a}, {name: b}]", 1, "--table"),
        ("dbt", "models:\n  - name: a\n    columns:\n      - description: x", 4, "`name`"),
        ("odcs", "kind: DataContract\napiVersion: v2.2.0", 2, "v3"),
        ("odcs", "apiVersion: v3.1.0\nschema: [&a {name: a, properties: [*a]}]", 2, "Nesting"),
    ],
)
def test_a_faulty_file_is_refused_with_its_line(convert, source, text, line, words):
    with pytest.raises(SchemaopsError, match=words) as raised:
        convert("import", "theirs.txt", text, "--from", source)
    assert raised.value.line == line


def test_a_name_cannot_break_out_of_the_comment_that_lists_it(imported):
    ours, _ = imported("pandera", 'columns: {a: {dtype: str, "x\\nowner: me": 1}}')
    assert ours == {"schemaops": 1, "columns": {"a": {"type": "string"}}}


def test_a_file_saved_on_windows_goes_through_the_real_command(project):
    project.write(
        "schema.pbtxt", '\ufefffeature {\r\n name: "é" # why\r\n type: INT }\r\n'.encode()
    )
    done = project.cli("import", "schema.pbtxt", "--from", "tfdv", code=0)
    project.write("data.schemaops.yaml", done.stdout.encode())
    assert (
        "`é` | integer" in project.cli("export", "data.schemaops.yaml", "--to", "markdown").stdout
    )
