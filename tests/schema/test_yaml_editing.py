import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from schemaops.findings import Edit
from schemaops.schema.yamltext.document import Document
from schemaops.schema.yamltext.edit import apply_edits
from schemaops.schema.yamltext.patch import unified_diff
from schemaops.schema.yamltext.semantics import plain
from schemaops.schema.yamltext.write import dump


def edit(text, *edits):
    return apply_edits(Document(text.encode(), "s.yaml"), edits).decode()


def insert(*values):
    return Edit("insert", ("a",), list(values))


@pytest.mark.parametrize(
    ("before", "change", "after"),
    [
        ("a:\n  - b # x\n\n  # y\n  - d\n", insert("c"), "a:\n  - b # x\n  - c\n\n  # y\n  - d\n"),
        ("a:\n  # y\n  - d\n", insert("c"), "a:\n  - c\n  # y\n  - d\n"),
        ("a:\r\n- b\r\n- d", insert("e", "c"), "a:\r\n- b\r\n- c\r\n- d\r\n- e"),
        ("\ufeffa: [é, z]\n", insert("NO"), "\ufeffa: [é, z, 'NO']\n"),
        ("a: [1, 2, 10]\n", insert(3), "a: [1, 2, 3, 10]\n"),
        ("a: [x1, x2, x10]\n", insert("x3"), "a: [x1, x2, x3, x10]\n"),
        ('a: ["b", "d"]\n', insert("c"), 'a: ["b", "c", "d"]\n'),
        ('a: [\n  "b",\n  "d"\n]\n', insert("c"), 'a: [\n  "b",\n  "c",\n  "d"\n]\n'),
        ("a: [z, b]\n", insert("c", "z"), "a: [z, b, c]\n"),
        ("a: b  # x\n", insert("010"), "a:  # x\n  - b\n  - '010'\n"),
        ("a: []\n", insert("12:30"), "a:\n  - '12:30'\n"),
        ("a: {b: 1.50, c: 1}\n", Edit("set", ("a", "c"), 2), "a: {b: 1.50, c: 2}\n"),
        ("a: {b: 1}\n", Edit("set", ("a", "c"), 1e-7), "a: {b: 1, c: 0.0000001}\n"),
        ("a:\n    b: 1\n    l:\n    - x\n", Edit("set", ("a", "c"), True),
         "a:\n    b: 1\n    c: true\n    l:\n    - x\n"),
        ("a: |\n  text\n\nb: 1\n", Edit("remove", ("a",)), "\nb: 1\n"),
        ("a: {b: 1, c: 2}\n", Edit("remove", ("a", "c")), "a: {b: 1}\n"),
        ("'a': 1 # x\n", Edit("rename", ("a",), "b"), "'b': 1 # x\n"),
    ],
)  # fmt: skip
def test_an_edit_changes_only_what_it_must(before, change, after):
    assert edit(before, change) == after


texts = st.text(max_size=6) | st.sampled_from(
    ["NO", "010", "12:30", "1e3", "~", "a: b", "- x", "#"]
)
names = st.sampled_from(["a", "b", "c d", "on", "é"])
values = texts | st.lists(texts, max_size=3, unique=True)
documents = st.dictionaries(
    names,
    st.dictionaries(names, st.dictionaries(names, values, max_size=3), max_size=3),
    min_size=1,
)
edits = st.lists(
    st.builds(Edit, st.just("set"), st.tuples(names, names, names), texts)
    | st.builds(
        Edit, st.just("insert"), st.tuples(names, names, names), st.lists(texts, min_size=1)
    )
    | st.builds(Edit, st.just("remove"), st.tuples(names, names) | st.tuples(names, names, names))
    | st.builds(
        Edit,
        st.just("insert"),
        st.just(("waivers",)),
        st.lists(st.dictionaries(names, values), min_size=1),
    )
    | st.builds(Edit, st.just("rename"), st.tuples(names, names), st.uuids().map(str)),
    max_size=4,
)
layouts = st.sampled_from(
    [
        dump,
        lambda document: dump(document).replace("\n", "  # note\r\n"),
        lambda document: dump(document).rstrip("\n"),
        lambda document: json.dumps(document, indent=2),
        lambda document: yaml.safe_dump(document, indent=4, width=20),
        lambda document: yaml.safe_dump(document, default_flow_style=None),
    ]
)


@given(documents)
def test_written_text_stays_text_in_any_parser(document):
    text = dump(document)
    assert yaml.safe_load(text) == plain(Document(text.encode(), "s.yaml").root) == document


@given(documents, layouts, edits)
def test_edits_work_in_any_layout(document, layout, changes):
    text = layout(document)
    if "\\ud" in text:  # JSON's surrogate pairs are not YAML.
        text = dump(document)
    # `apply_edits` itself raises unless the result means exactly what the edits say.
    after = edit(text, *changes)
    assert ("\r\n" in text) == ("\r\n" in after) or "\n" not in after
    assert isinstance(yaml.safe_load(after), dict)


@pytest.mark.parametrize("path", ["a.yaml", "my data/é.yaml", 'q"\t.yaml'])
@pytest.mark.parametrize(
    ("before", "after"),
    [(b"a\r\nb\r\n", b"a\r\nc\r\nb\r\n"), (b"a\nb", b"a\nb\nc"), (b"a\x0c\rb\n", b"a\x0c\rc\n")],
)
def test_git_applies_the_patch(project, path, before, after):
    file = project.write(path, before)
    project.git("apply", input=unified_diff(path, before, after))
    assert file.read_bytes() == after
