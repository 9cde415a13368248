"""A failed assertion on totals has a size, so that a waiver or the base covers only that much."""

import pytest


def write(project, fares, **column):
    project.table("train.csv", {"fare": fares})
    columns = {"fare": {"type": "number", **column}}
    project.schema(columns, {"training": "train.csv"}, assertions={"small": "0 < mean(fare) < 10"})


@pytest.mark.parametrize(("fares", "code"), [([11, 13], 0), ([110, 130], 1)])
def test_the_base_covers_a_failed_total_until_it_worsens(project, fares, code):
    write(project, [10, 14])
    project.commit()
    write(project, fares)
    project.cli("check", "--base", "HEAD", "--only", "validation", code=code)


def test_the_size_is_the_miss_unless_the_total_is_withheld(project):
    write(project, [10, 14])
    assert [finding.size for finding in project.findings("validation")] == [2]
    write(project, [10, 14], sensitive=True)
    assert [finding.size for finding in project.findings("validation")] == [None]
