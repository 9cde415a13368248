"""The `version-1` files stand for those that users have committed. Never regenerate them."""

from pathlib import Path

import numpy as np
import yaml

from schemaops.engine.profile.model import decode
from schemaops.engine.profile.restore import restore
from schemaops.schema.load import parse_schema
from schemaops.schema.section import to_plain

HERE = Path(__file__).parent
VERSION_1 = HERE / "version-1.profile.json"


def keys_of(tree, path=()):
    if isinstance(tree, dict | list):
        for key, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield (*path, str(key))
            yield from keys_of(child, (*path, str(key)))


def test_a_version_1_schema_with_every_key_opens_whole():
    content = (HERE / "version-1-every-key.yaml").read_bytes()
    loaded = to_plain(parse_schema(content, "trips.schemaops.yaml").schema)
    assert set(keys_of(loaded)) == set(keys_of(yaml.safe_load(content)))


def test_a_version_1_profile_with_every_key_opens_whole(project):
    content = (HERE / "version-1-every-key.profile.json").read_bytes()
    assert decode(content, "").encode() == content
    project.write("train.profile.json", content)
    project.cli("init", "train.profile.json", code=0)
    assert [(f.rule, f.count) for f in project.findings()] == [
        ("infinite-value", 2),
        ("wrong-type", 1),
        ("unchecked-constraint", None),
    ]


def test_a_version_1_profile_still_opens(project):
    project.write(
        "train.profile.json", b"\xef\xbb\xbf" + VERSION_1.read_bytes().replace(b"\n", b"\r\n")
    )
    project.cli("init", "train.profile.json", code=0)
    path = "schemas/train.schemaops.yaml"
    columns = parse_schema(project.read(path).encode(), path).schema.columns
    assert {name: column.type for name, column in columns.items()} == {
        "fare": "number", "seats": "integer", "city": "string", "day": "date", "email": "string",
    }  # fmt: skip
    assert (columns["city"].enum, columns["fare"].minimum) == (["Lima", "Oslo"], 0)
    assert columns["city"].tolerance and columns["email"].sensitive
    assert (columns["seats"].nullable, columns["seats"].missing_values) == (True, ["NA"])
    assert project.findings() == []
    fare = restore(decode(VERSION_1.read_bytes(), "").columns["fare"], 200, "number")
    assert [edges[0] for edges in fare.histogram.edges()] == [4.0, np.nextafter(5.0, 0)]


def test_waivers_and_a_profile_from_the_first_release_mean_the_same(project):
    """`profile`, `init` and `waive` wrote these files at commit baeab9c. Never regenerate them."""
    stored = HERE / "first-release"
    for name in ("train.profile.json", "serving.csv"):
        project.write(name, (stored / name).read_bytes())
    project.write("schemas/train.schemaops.yaml", (stored / "schema.yaml").read_bytes())
    profile = (stored / "train.profile.json").read_bytes()
    assert decode(profile, "").encode() == profile
    result = project.check()
    assert result.datasets[0].rows == {"training": 400, "serving": 38}
    assert not [f for f in result.findings if f.check == "validation" and not f.waived]
    waived = {(f.rule, f.columns[0], f.count) for f in result.findings if f.waived}
    assert {
        ("out-of-range", "fare", 1),
        ("null-value", "seats", 1),
        ("unknown-value", "city", 6),
    } == waived
    worse = "-4.00,1,Lima,2024-01-05\n9.00,,Oslo,2024-01-06\n9.50,2,Kyiv,2024-01-07\n"
    project.write("serving.csv", project.read("serving.csv") + worse)
    failing = {f.rule for f in project.check().failing() if f.check == "validation"}
    assert failing == {"out-of-range", "null-value", "unknown-value"}
