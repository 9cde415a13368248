"""Laws of the verdict, held on seeded random datasets with planted faults."""

import random
import re

import pytest
from run.pull_requests import reported

from schemaops.core.rules import CHECKS
from schemaops.run.adopt import waive_all

ROWS = 240
SNAPSHOTS = {name: f"{name}.csv" for name in ("training", "test", "serving")}
COLUMNS = {
    "k": {"type": "integer", "role": "id"},
    "a": {"type": "number", "maximum": 100},
    "b": {"type": "number", "nullable": True},
    "c": {"type": "string", "enum": ["p", "q", "r"]},
    "n": {"type": "integer"},
    "y": {"type": "integer", "role": "label"},
}
# Names that suggest an id, a date, a count or a label.
SUGGESTIVE = ["risk_index", "day_charge", "time_on_site", "user_id", "month", "version", "target"]
FAULTS = {
    "unit": ("serving", lambda t: {"a": [a * 100 for a in t["a"]]}),
    "drift": ("serving", lambda t: {"b": [b + 30 for b in t["b"]]}),
    "emptied": ("serving", lambda t: {"b": [None] * ROWS}),
    "lost": ("serving", lambda t: {"n": None}),
    "stuck": ("serving", lambda t: {"n": [0] * ROWS}),
    "respelt": ("test", lambda t: {"c": [c.upper() for c in t["c"]]}),
    "misspelt": ("test", lambda t: {"b": None, "B": t["b"]}),
    "stray": ("test", lambda t: {"a": [None, *t["a"][1:]]}),
    "leak": ("training", lambda t: {"y": [int(n > 60) for n in t["n"]]}),
}
cases = pytest.mark.parametrize("fault", FAULTS)


def write(project, faults, names=None, **keys):
    names = names or {name: name for name in COLUMNS}
    for number, (snapshot, path) in enumerate(SNAPSHOTS.items()):
        rng = random.Random(number)
        table = {
            "k": rng.sample(range(number * 1000, (number + 1) * 1000), ROWS),
            "a": [round(rng.gauss(50, 10), 3) for _ in range(ROWS)],
            "b": [round(rng.gauss(20, 5), 3) for _ in range(ROWS)],
            "c": rng.choices("pqr", k=ROWS),
            "n": rng.choices(range(100), k=ROWS),
            "y": rng.choices([0, 1], k=ROWS),
        }
        changes = [change(table) for at, change in map(FAULTS.get, faults) if at == snapshot]
        for change in changes:
            table |= change
        spelt = names | {"B": names["b"].upper()}
        project.table(path, {spelt[name]: cells for name, cells in table.items() if cells})
    project.schema({names[name]: column for name, column in COLUMNS.items()}, SNAPSHOTS, **keys)


def with_another(fault):
    return [fault, random.Random(fault).choice(list(FAULTS))]


def verdicts(result, names=None):
    return {
        (f.rule, f.severity, f.snapshot, frozenset((names or {}).get(c, c) for c in f.columns))
        for f in result.failing(strict=True)
    }


def of_each_check(project):
    return set().union(*(verdicts(project.check(check)) for check in CHECKS))


@cases
def test_renaming_columns_changes_no_verdict(project, fault):
    write(project, with_another(fault))
    plain = project.check()
    names = dict(zip(COLUMNS, random.Random(fault).sample(SUGGESTIVE, len(COLUMNS)), strict=True))
    write(project, with_another(fault), names)
    names["B"] = names["b"].upper()
    assert verdicts(project.check()) == verdicts(plain, names) != set()


@cases
def test_a_full_run_is_the_sum_of_its_checks_whatever_is_off_or_waived(project, fault):
    write(project, with_another(fault))
    full = verdicts(project.check())
    assert full == of_each_check(project) != set()
    for rule in {rule for rule, *_ in full}:
        rest = {verdict for verdict in full if verdict[0] != rule}
        project.write("pyproject.toml", f'[tool.schemaops.severity]\n{rule} = "off"\n')
        assert verdicts(project.check()) == rest
    project.write("pyproject.toml", "")
    write(project, with_another(fault), waivers=[{"rule": rule, "reason": "Known."}])
    assert verdicts(project.check()) == of_each_check(project) == rest
    waive_all(project.tree(), project.check(), "Known.", None)
    assert verdicts(project.check()) == of_each_check(project) == set()


@cases
def test_the_hook_and_the_pull_request_agree(project, fault):
    write(project, [])
    project.commit()
    write(project, with_another(fault))
    project.git("add", "-A")
    said, pull_request = project.cli("hook", "--staged", code=1).stdout, reported(project)
    causes = {f.rule for f in pull_request.failing() if not f.caused_by}
    assert set(re.findall(r"error\[(.+?)\]", said)) == causes != set()


@pytest.mark.parametrize("only", [CHECKS, ("validation",), ("skew",), ("leakage",)])
@pytest.mark.parametrize("content", [None, b"\x00\xff\xfe\x01" * 50, b'k,a\n1,"2\n'])
@pytest.mark.parametrize("path", SNAPSHOTS.values())
def test_a_snapshot_that_cannot_be_read_is_said_and_never_passes(project, path, content, only):
    write(project, [], waivers=[{"rule": "distribution-skew", "reason": "Known."}])
    project.write(path, content) if content else (project.root / path).unlink()
    result = project.check(*only)
    assert result.exit_code() == 2 and path in repr(result.unchecked)
    assert "unused-waiver" not in [finding.rule for finding in result.findings]


def test_a_misspelt_column_is_unexpected_even_if_it_may_be_missing(project):
    write(project, ["misspelt"])
    assert [finding.rule for finding in project.findings("validation")] == ["missing-column"]
    project.write("pyproject.toml", '[tool.schemaops.severity]\nmissing-column = "off"\n')
    assert [finding.rule for finding in project.findings("validation")] == ["unexpected-column"]


def test_one_cause_is_shown_once_and_every_finding_is_kept(project):
    write(project, ["unit", "stray"])
    found = {f.rule: f for f in project.check().failing()}
    assert found["distribution-skew"].caused_by == found["out-of-range"].fingerprint
    said = project.cli("check", code=1).stdout
    assert said.count("error[") == 2 and "This also causes `distribution-skew`." in said
