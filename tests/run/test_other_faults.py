"""A waiver, or the base, covers the fault that it saw and no other."""

from datetime import date

import pytest
from run.pull_requests import reported

from schemaops.findings import Finding
from schemaops.run.adopt import waive_all
from schemaops.schema.waivers import Waiver

X = {"x": {"type": "integer", "minimum": 0}}
ID = {"k": {"type": "integer", "role": "id"}}


def write(project, bad, rows=range(1000), path="train.csv", bad_value=None):
    project.table(path, {"k": rows, "x": [bad_value if k in bad else k % 9 for k in rows]})


@pytest.mark.parametrize("key", [ID, {"k": "integer"}])
@pytest.mark.parametrize(
    ("bad", "rows", "code"),
    [
        ([3, 5], range(999, -1, -1), 0),
        ([5], range(1000), 0),
        ([3, 7], range(1000), 1),
        ([7], range(1000), 1),
        ([1003, 1005], range(1000, 2000), 1),
    ],
)
def test_other_rows_are_not_old(project, key, bad, rows, code):
    project.schema(key | X)
    write(project, [3, 5])
    project.commit()
    write(project, bad, rows)
    assert reported(project, only=("validation",)).exit_code() == code


def test_a_new_file_is_not_old_however_many_rows_are_at_fault(project):
    project.schema(ID | X, {"training": "parts"})
    write(project, range(6000), range(7000), "parts/jan.csv")
    project.commit()
    (project.root / "parts/jan.csv").unlink()
    write(project, range(10_000, 16_000), range(10_000, 17_000), "parts/feb.csv")
    assert reported(project, only=("validation",)).exit_code() == 1


@pytest.mark.parametrize("count", [2, 200])
def test_a_waiver_is_for_the_rows_that_it_was_written_for(project, count):
    project.schema(ID | X)
    write(project, range(count))
    waive_all(project.tree(), project.check(), "Known.", None)
    write(project, range(1, count), range(999, -1, -1))
    assert not project.findings()
    write(project, range(500, 500 + count))
    (finding,) = project.findings()
    assert "for other rows" in finding.hint
    waive_all(project.tree(), project.check(), "Known.", None)
    assert not project.findings()


def test_the_hash_of_a_row_never_changes_and_leaves_out_sensitive_cells(project):
    project.schema(ID | {"x": X["x"] | {"sensitive": True}})
    write(project, [3], bad_value=-1)
    (finding,) = project.findings("validation")
    # The SHA-256 of "3" starts like this.
    assert (finding.rows.columns, finding.rows.hashes) == (["k"], "4e0740")


@pytest.mark.parametrize(
    "other", [{"columns": ["a", "y"]}, {"slice": {"city": "Lima"}}, {"subject": "earlier"}]
)
def test_only_a_waiver_without_exact_covers_a_related_finding(other):
    about = {"rule": "label-leak", "check": "leakage", "severity": "error", "message": ""}
    first = Finding(**about, columns=["a", "b", "y"])
    second = Finding(**about, **{"columns": first.columns} | other)
    written = Waiver.fitting(first, "Known.")
    assert written.is_about(first, ["y"]) and not written.is_about(second, ["y"])
    assert Waiver(rule="label-leak", columns=["a", "b"], reason="Known.").is_about(second, ["y"])


def test_an_expired_waiver_fails_a_pull_request_and_so_does_only_removing_it(project):
    project.schema(ID | X, waivers=[{"rule": "null-value", "reason": "r", "until": "2030-01-01"}])
    write(project, [3])
    project.commit()
    assert reported(project, as_of=date(2030, 1, 1)).exit_code() == 0
    failing = reported(project, as_of=date(2030, 1, 2)).failing()
    assert {finding.rule for finding in failing} == {"null-value", "expired-waiver"}
    project.schema(ID | X)
    assert reported(project, as_of=date(2030, 1, 2)).exit_code() == 1


def test_an_expired_comment_fails_a_pull_request(project):
    comment = "# schemaops: ignore[unseeded-random] until 2030-01-01"
    project.write("a.py", f"import random\nx = random.random()  {comment}\n")
    project.commit()
    assert [reported(project, as_of=date(2030, 1, day)).exit_code() for day in (1, 2)] == [0, 1]


@pytest.mark.parametrize(
    ("function", "line", "status"),
    [("g", "x = ", "old"), ("f", "y = ", "old"), ("g", "y = ", "new")],
)
def test_another_line_in_another_function_is_a_new_fault(project, function, line, status):
    source = "import random\ndef {0}():\n    {1}random.random()\n{0}()\n"
    project.write("a.py", source.format("f", "x = "))
    project.commit()
    project.write("a.py", source.format(function, line))
    assert reported(project).findings[0].status == status
