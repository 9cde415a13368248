"""A team's own rules, from the command, the hook and the API."""

import json

import pyarrow as pa
import pytest

import schemaops
from schemaops.core.plugins import Plugins

RULE = "plugin-tip-within-fare"
PLUGIN = '''
import pyarrow.compute as pc
import schemaops

@schemaops.rule("tip", "fare")
def tip_within_fare(tip, fare):
    """A tip is at most the fare.

    Ask the payments team about larger ones.
    """
    return pc.less_equal(tip, fare)
'''
LOAD = "--plugin", "rules.py"


def plugin(body, arguments='"tip"', head=""):
    return (
        f"import schemaops\n{head}\n@schemaops.rule({arguments})\n"
        f'def mine(x):\n    "It is fine."\n    {body}\n'
    )


@pytest.fixture
def trips(project):
    project.schema({"fare": "number", "tip": {"type": "number", "nullable": True}})
    project.write("train.csv", "fare,tip\n10,1\n5,7\n8,\n9,2\n")
    project.write("rules.py", PLUGIN)
    project.write(".gitignore", "__pycache__\n")
    project.commit()
    return project


def check(project, **options):
    return project.check("validation", plugins=Plugins("rules.py"), **options)


def test_a_rule_reports_like_a_built_in_one(trips):
    [finding] = json.loads(trips.cli("check", *LOAD, "--format=json", code=1).stdout)["findings"]
    assert (finding["rule"], finding["check"], finding["count"]) == (RULE, "validation", 1)
    assert [(at["path"], at["line"]) for at in finding["locations"]] == [("train.csv", 3)]
    assert "A tip is at most the fare" in trips.cli("report", *LOAD, code=1).stdout
    sarif = json.loads(trips.cli("check", *LOAD, "--format=sarif").stdout)
    assert "payments team" in sarif["runs"][0]["tool"]["driver"]["rules"][0]["help"]["text"]
    assert "\nAsk the payments team" in trips.cli("explain", RULE, *LOAD, code=0).stdout
    assert "--plugin FILE" in trips.cli("explain", RULE, code=2).stderr
    trips.cli("check", code=0)


def test_a_rule_is_spared_the_rows_whose_required_cells_are_broken(trips):
    trips.write("train.csv", "fare,tip\n,1\nfree,1\n5,\n99,2\n")
    trips.write("rules.py", plugin("return [fare < 50 for fare in x.to_pylist()]", '"fare"'))
    lines = {f.rule: [at.line for at in f.locations] for f in check(trips).findings}
    assert lines == {"null-value": [2], "wrong-type": [3], "plugin-mine": [5]}


def test_a_waiver_needs_its_plugin(trips):
    trips.cli("waive", *LOAD, code=0)
    trips.cli("check", *LOAD, "--strict", code=0)
    trips.cli("propose", *LOAD, code=0)
    said = trips.cli("check", code=2).stdout
    assert f"No loaded plugin has the rule `{RULE}`" in said and "unused-waiver" not in said
    # What checks no rows needs no plugin.
    trips.cli("synth", "data.schemaops.yaml", code=0)
    assert trips.check("skew").exit_code() == 0
    trips.write("train.csv", "fare,tip\n10,11\n5,7\n")
    assert check(trips).exit_code() == 1


def test_a_severity_setting_needs_its_plugin(trips):
    trips.write("pyproject.toml", f'[tool.schemaops.severity]\n{RULE} = "warning"\n')
    assert [finding.severity for finding in check(trips).findings] == ["warning"]
    assert [item.location.path for item in trips.check().unchecked] == ["pyproject.toml"]
    assert schemaops.check(trips.root / "data.schemaops.yaml").exit_code() == 2
    trips.write("pyproject.toml", f'[tool.schemaops.severity]\n{RULE} = "off"\n')
    assert check(trips).findings == trips.check().unchecked == []


def test_base_tells_old_rows_from_new_ones_and_from_a_changed_rule(trips):
    trips.cli("check", *LOAD, "--base=HEAD", code=0)
    trips.write("train.csv", "fare,tip\n10,11\n5,1\n8,\n9,2\n")
    trips.cli("check", *LOAD, "--base=HEAD", code=1)
    trips.git("checkout", "train.csv")
    trips.write("rules.py", PLUGIN.replace("less_equal", "greater"))
    trips.cli("check", *LOAD, "--base=HEAD", code=1)


@pytest.mark.parametrize("edited", ["rules.py", "limits.py", "limit.txt"])
def test_the_hook_checks_again_when_only_the_plugin_changes(trips, edited):
    head = "from limits import LIMIT\nREAD = int(open('limit.txt').read())"
    body = "return [(tip or 0) < min(100, LIMIT, READ) for tip in x.to_pylist()]"
    trips.write("rules.py", plugin(body, '"tip", reads="limit.txt"', head))
    trips.write("limits.py", "LIMIT = 100\n")
    trips.write("limit.txt", "100\n")
    trips.commit()
    trips.cli("hook", *LOAD, "train.csv", code=0)
    trips.write(edited, trips.read(edited).replace("100", "3"))
    trips.git("add", edited)
    assert "train.csv:3" in trips.cli("hook", "--staged", *LOAD, code=1).stdout


def test_an_installed_package_is_found_and_its_upgrade_is_noticed(trips, tmp_path):
    site = tmp_path / "site-packages"
    info = site / "acme-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[schemaops.plugins]\nacme = acme\n")
    (site / "acme.py").write_text(plugin("return [LIMIT > 5] * len(x)", head="from dep import *"))
    (site / "dep.py").write_text("LIMIT = 100\n")
    env = {"PYTHONPATH": str(site)}
    trips.cli("check", env=env, code=0)
    (site / "dep.py").write_text("LIMIT = 1\n")
    info.rename(site / "acme-2.0.dist-info")
    trips.cli("check", env=env, code=1)
    # It may be meant for other repositories.
    (site / "acme.py").write_text(plugin("return x", '"other"'))
    assert "checks nothing" in trips.cli("check", env=env, code=0).stdout


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (plugin("return 1 / 0"), "`plugin-mine` raised `ZeroDivisionError: division by zero` at"),
        (plugin("raise SystemExit(0)"), "`plugin-mine` raised `SystemExit: 0` at `rules.py:6`"),
        (plugin("return True"), "`plugin-mine` must return a boolean for each row"),
        (plugin("pass"), "it returned a `NoneType`"),
        (plugin("return [True]"), "for 4 rows it returned 1 value"),
        (plugin("return x"), "4 values of type `double`"),
        (plugin("return x", '"tpi"'), "`plugin-mine` checks nothing: no dataset declares `tpi`"),
        (plugin("return x", '"tip", datasets="taxi"'), "no dataset among `taxi`"),
        (plugin("return x", '"tip", reads="gone.txt"'), "A plugin reads this file"),
        (plugin("return x", '"tip", severity="fatal"'), "`error` or `warning`"),
        (plugin("return x", ""), "Name the columns"),
        (plugin("return x").replace('"It is fine."', ""), "needs a docstring"),
        ("import absent_library\n", "`rules.py` did not load. It raised `ModuleNotFoundError"),
        ("def (:\n", "SyntaxError"),
        ("x = 1\n", "has no `@schemaops.rule`"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_faulty_plugin_never_passes(trips, text, expected):
    trips.write("rules.py", text)
    result = check(trips)
    assert result.exit_code() == 2
    assert expected in result.unchecked[0].message


def test_filter_refuses_a_rule_that_checks_nothing(trips):
    trips.write("rules.py", plugin("return x", '"tpi"'))
    trips.write(
        "data.schemaops.yaml", trips.read("data.schemaops.yaml").replace("training", "serving")
    )
    done = trips.cli("filter", "serving", "-o", "kept.csv", *LOAD, code=2)
    assert "checks nothing" in done.stderr and not (trips.root / "kept.csv").exists()


def test_two_rules_cannot_share_a_name(trips):
    trips.write("more.py", PLUGIN)
    clash = trips.check("validation", plugins=Plugins(["rules.py", "more.py"]))
    assert "Two plugins" in clash.unchecked[0].message


@pytest.mark.parametrize("sensitive", [False, True])
@pytest.mark.parametrize("body", ["return [False] * len(x)", "raise KeyError(x[0].as_py())"])
def test_private_values_are_not_shown(project, body, sensitive):
    project.schema({"tip": {"type": "integer", "sensitive": sensitive}})
    project.write("train.csv", "tip\n73519\n")
    project.write("rules.py", plugin(body))
    project.commit()
    result = check(project)
    assert result.exit_code() and ("73519" in result.to_json()) != sensitive


@pytest.mark.parametrize(
    "body",
    [
        "return ~(x.to_pandas() > 5)",
        "return ~(x.to_numpy(zero_copy_only=False) > 5)",
        "import polars; return polars.Series(x) <= 5",
        "import pyarrow as pa; return pa.chunked_array([[True], [False, None, True]])",
    ],
)
def test_any_array_of_booleans_will_do(trips, body):
    trips.write("rules.py", plugin(body))
    said = trips.cli("check", *LOAD, code=1).stdout
    assert "false in 1 row" in said and "train.csv:3" in said


def test_a_column_that_serving_may_lack_skips_the_rule(project):
    snapshots = {"training": "train.csv", "serving": "serving.csv"}
    project.schema({"fare": "number", "tip": {"type": "number", "role": "label"}}, snapshots)
    project.write("train.csv", "fare,tip\n10,1\n")
    project.write("serving.csv", "fare\n10\n")
    project.write("rules.py", plugin("return [tip > 0 for tip in x.to_pylist()]"))
    result = check(project)
    assert result.findings == result.unchecked == []


def test_the_api_takes_functions_and_files(trips):
    @schemaops.rule("fare", severity="warning")
    def whole_fare(fare):
        """A fare is whole."""
        return fare.to_numpy() % 1 == 0

    path, frame = trips.root / "data.schemaops.yaml", pa.table({"fare": [1.5], "tip": [2.0]})
    result = schemaops.check(path, training=frame, plugins=[whole_fare, trips.root / "rules.py"])
    found = [(finding.rule, finding.severity) for finding in result.findings]
    assert found == [(RULE, "error"), ("plugin-whole-fare", "warning")]
    assert schemaops.check(path, training=frame).findings == []
