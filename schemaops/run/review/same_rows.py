"""Verify that the rows of an old finding were all at fault at the base.

Both versions are checked again, listing every faulty row. The rows are compared in memory and never
cached, so sensitive cells and data outside git can be used.
"""

from collections import Counter
from datetime import date

from schemaops.checks.context import Dataset
from schemaops.data.readers.kernels import whole
from schemaops.engine.row_diff import FetchHashes
from schemaops.engine.stats.hashing import hash_rows
from schemaops.findings import Finding
from schemaops.git.cache import Cache, Inputs
from schemaops.git.trees import Tree
from schemaops.run.judge import judge, open_dataset
from schemaops.run.options import Options
from schemaops.run.row_hashes import identifying_columns
from schemaops.schema.load import load_schema


def check_again(tree: Tree, path: str, options: Options) -> Dataset:
    inputs = Inputs(tree, Cache(None), options.as_of or date.today())
    dataset = open_dataset(load_schema(inputs, path), inputs, options)
    judge(dataset, options.only)
    return dataset


def has_only_old_rows(
    finding: Finding, before: Finding, now: Dataset, base: Dataset, renamed: dict[str, str]
) -> bool:
    """Whether each faulty row is shown to be one of the base's. `renamed` maps old names to new."""
    if finding.fingerprint not in now.faulty_rows or before.fingerprint not in base.faulty_rows:
        # Without a list of the rows, only unchanged files show that they are the same.
        names = [finding.snapshot or ""]
        names += [] if finding.check == "validation" else [s.name for s in now.of_kind("training")]
        ours, theirs = now.snapshots | now.held_out, base.snapshots | base.held_out
        return finding.size is not None or all(
            name in ours and name in theirs and not ours[name].differs_from(theirs[name])
            for name in names
        )
    then, types = _types(base, before), _types(now, finding)
    former = {renamed.get(name, name): name for name in then}
    # A value hashes differently as another type.
    shared = [name for name in types if name in former and then[former[name]] == types[name]]
    key = identifying_columns(now, finding, shared)
    return _hashes(now, finding, key) <= _hashes(base, before, [former[name] for name in key])


def _types(dataset: Dataset, finding: Finding) -> dict[str, str]:
    snapshot, _, _ = dataset.faulty_rows[finding.fingerprint]
    present = dataset.engine.run(snapshot.table.layout()).columns
    return {name: c.type for name, c in dataset.schema.columns.items() if name in present}


def _hashes(dataset: Dataset, finding: Finding, columns: list[str]) -> Counter[int]:
    snapshot, _, positions = dataset.faulty_rows[finding.fingerprint]
    cells = dataset.engine.run(snapshot.table.rows(positions, columns, FetchHashes)).table
    return Counter(hash_rows(map(whole, cells.columns), len(positions)).tolist())
