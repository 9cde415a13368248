"""A split that shuffles rows which have a time."""

import pytest

TIMES = list(range(200))
SHUFFLED = [t for t in TIMES if t % 4], TIMES[::4]


def overlaps(project, training, test, role="time", **keys):
    project.schema(
        {"at": {"type": "integer", "role": role}, "user": {"type": "integer", "role": "group"}},
        {"training": "train.csv", "test": "test.csv"},
        **keys,
    )
    project.table("train.csv", {"at": training, "user": training})
    project.table("test.csv", {"at": test, "user": test})
    return [f.severity for f in project.findings("leakage") if f.rule == "time-overlap"]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, ["warning"]),
        ({"split": {"by": "time"}}, ["error"]),
        ({"split": {"by": "hash", "key": ["at"]}}, ["warning"]),
        ({"split": {"by": "hash", "key": ["user"]}}, []),
        ({"role": "metadata"}, []),
    ],
)
def test_a_shuffled_split_is_a_warning_unless_it_is_by_group(project, keys, expected):
    assert overlaps(project, *SHUFFLED, **keys) == expected


def test_a_few_late_arrivals_are_no_shuffle(project):
    assert overlaps(project, TIMES[3:150], TIMES[:3] + TIMES[150:]) == []
