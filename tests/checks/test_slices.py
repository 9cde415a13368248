import pyarrow as pa
import pytest

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.slices import HIDDEN, partitions
from schemaops.engine.local import LocalEngine
from schemaops.schema.load import parse_schema

SCHEMA = b"schemaops: 1\ncolumns:\n  patient: {type: integer, role: group}\nslices: [patient]\n"


@pytest.mark.parametrize("in_git", [True, False])
def test_ranges_of_ids_from_outside_git_are_hidden(in_git):
    dataset = Dataset(parse_schema(SCHEMA, "d.schemaops.yaml"), LocalEngine(), None)
    snapshot = Snapshot("training", "training", None, in_git)
    (found,) = partitions(dataset, pa.table({"patient": range(5000, 5400)}), [snapshot])
    assert [part.labels["patient"] == HIDDEN for part in found.slices] == [not in_git] * 4
