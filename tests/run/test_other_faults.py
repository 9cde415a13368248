"""A waiver, or the base, covers the fault that it saw and no other."""

from datetime import date

import pyarrow as pa
import pytest
from run.pull_requests import reported

import schemaops
from schemaops.findings import Finding
from schemaops.run.adopt import waive_all
from schemaops.schema.section import to_plain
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


@pytest.mark.parametrize(("bad", "code"), [(range(100, 6000), 0), (range(100, 6001), 1)])
def test_one_new_row_is_found_among_thousands_of_old_ones(project, bad, code):
    project.schema(ID | X)
    write(project, range(6000), range(7000))
    project.commit()
    write(project, bad, range(7100))
    assert reported(project, only=("validation",)).exit_code() == code


@pytest.mark.parametrize(("again", "code"), [("b", 0), ("c", 1)])
def test_another_repeat_of_a_sensitive_id_is_not_old(project, again, code):
    project.schema({"k": {"type": "string", "role": "id", "sensitive": True}} | X)
    project.table("train.csv", {"k": "abcb", "x": [1] * 4})
    project.commit()
    project.table("train.csv", {"k": again + "abcd", "x": [1] * 5})
    result = reported(project, only=("validation",))
    assert result.exit_code() == code and not result.findings[0].rows


@pytest.mark.parametrize(("first", "code"), [(950, 0), (949, 1)])
def test_other_rows_in_both_splits_are_not_old(project, first, code):
    def write_rows(path, rows):
        project.table(path, {"a": [k * 7 for k in rows], "b": [k * k for k in rows]})

    project.schema({"a": "integer", "b": "integer"}, {"training": "train.csv", "test": "test.csv"})
    write_rows("train.csv", range(1000))
    write_rows("test.csv", range(950, 1200))
    project.commit()
    write_rows("test.csv", [*range(first, first + 50), *range(1000, 1210)])
    result = reported(project, only=("leakage",))
    assert result.findings[0].rule == "split-overlap" and result.exit_code() == code


def test_rows_stay_old_in_another_format_and_with_a_wider_type(project):
    project.schema({"k": "integer", "y": "integer"} | X)
    rows = {"k": range(99), "y": range(99), "x": range(-30, 69)}
    project.table("train.csv", rows)
    project.commit()
    project.schema({"k": "integer", "y": "number"} | X, {"training": "train.parquet"})
    project.table("train.parquet", rows)
    findings = reported(project, only=("validation",)).findings
    assert [f.status for f in findings if f.rule == "out-of-range"] == ["old"]


@pytest.mark.parametrize(("copied", "status"), [(range(30), "old"), (range(1, 31), "worsened")])
def test_other_copied_texts_are_not_old(project, copied, status):
    def write_texts(path, rows):
        texts = [" ".join(f"w{k}x{n}" for n in range(30)) for k in rows]
        project.table(path, {"text": texts})

    project.schema({"text": "string"}, {"training": "train.csv", "test": "test.csv"})
    write_texts("train.csv", range(200))
    write_texts("test.csv", [*range(30), *range(500, 600)])
    project.commit()
    write_texts("test.csv", [*range(500, 601), *copied])
    findings = reported(project, only=("leakage",)).findings
    assert [f.status for f in findings if f.severity == "error"] == [status]


def test_a_waiver_knows_its_rows_outside_git_too(project):
    project.schema(ID | X)
    write(project, [2], [1, 2, 3])
    waive_all(project.tree(), project.check(), "Known.", None)
    for ids, passes in (([2, 1, 3], True), ([3, 1, 2], False)):
        frame = pa.table({"k": ids, "x": [None, 1, 1]})
        result = schemaops.check(project.root / "data.schemaops.yaml", training=frame)
        assert (result.findings[0].waived is not None) == passes == bool(result.findings[0].rows)


@pytest.mark.parametrize(("count", "mended"), [(2, 1), (50, 9), (6000, 0)])
def test_a_waiver_is_for_the_rows_that_it_was_written_for(project, count, mended):
    project.schema(ID | X)
    write(project, range(count), range(7000))
    waive_all(project.tree(), project.check(), "Known.", None)
    write(project, range(mended, count), range(6999, -1, -1))
    assert not project.findings()
    write(project, range(1, count + 1), range(7000))
    (finding,) = project.findings()
    assert "for other rows" in finding.hint
    waive_all(project.tree(), project.check(), "Known.", None)
    assert not project.findings()


def test_the_hash_of_a_row_never_changes_and_leaves_out_sensitive_cells(project):
    project.schema(ID | {"x": X["x"] | {"sensitive": True}})
    write(project, [3], bad_value=-1)
    (finding,) = project.findings("validation")
    # The SHA-256 of "3" starts like this.
    assert finding.rows == "4e0740"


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


@pytest.mark.parametrize("is_varied", [True, False])
def test_a_waiver_without_ids_knows_its_rows_despite_new_columns(project, is_varied):
    # No one column of digits tells the rows apart.
    cells = {f"d{n}": [k // 10**n % 10 for k in range(1000)] for n in range(3)}
    cells |= {"k": range(1000)} if is_varied else {}

    def write_rows(bad, **added):
        table = added | cells | {"x": [None if k in bad else 1 for k in range(1000)]}
        project.schema(dict.fromkeys(table, "integer"), waivers=waivers)
        project.table("train.csv", table)
        return project.findings("validation")

    waivers = []
    (finding,) = write_rows({3, 5})
    waivers = [to_plain(Waiver.fitting(finding, "Known."))]
    assert not write_rows({5}, new=range(5000, 6000))
    for other in (7, 13, 103):
        assert "for other rows" in write_rows({5, other})[0].hint
