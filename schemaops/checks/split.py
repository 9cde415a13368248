"""Verify a declared hash split: each row's assignment, the salt and the choice of key."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple, Self

import pyarrow as pa

from schemaops.checks.context import Dataset, Snapshot, Tasks
from schemaops.checks.validation.wording import rows_of
from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import SCHEMA_SUFFIX, dataset_name
from schemaops.core.settings import SETTINGS_FILE, load_settings
from schemaops.core.text import did_you_mean, listing, percent, quote
from schemaops.data.readers.block import Block
from schemaops.engine.measures import Measure, tally
from schemaops.engine.stats.split_hash import key_text, part_numbers
from schemaops.engine.stats.tally import Tally
from schemaops.schema.dataset import Schema
from schemaops.schema.load import load_schema
from schemaops.schema.split import Split

# Fewer repeats than this are accidental duplicates, not an entity that recurs.
_MIN_REPEAT_SHARE = 0.05
# Given enough rows, a misplaced share this close to chance suggests another key, salt or method.
_MIN_ROWS, _MIN_SHARE_OF_CHANCE = 30, 0.7


def tasks(dataset: Dataset) -> Tasks:
    split = dataset.schema.split
    if split is None or split.by != "hash":
        return
    yield _check_salt(dataset, split)
    if not split.shares:
        dataset.skipped(
            "The split has no `shares`, so the rows' assignment was not verified.", check="leakage"
        )
    for part in split.shares:
        names = snapshots_of(dataset.schema, part) or [part]
        opened = [dataset.snapshots[name] for name in names if name in dataset.snapshots]
        for snapshot in opened:
            yield _check_assignment(dataset, split, snapshot, part)
        if not opened and (advice := did_you_mean(part, {*dataset.snapshots} - {*split.shares})):
            dataset.skipped(
                f"The split's share {quote(part)} names no snapshot.{advice}", check="leakage"
            )
    if dataset.baseline:
        yield _check_repeated_keys(dataset, split, dataset.baseline)


def snapshots_of(schema: Schema, part: str) -> list[str]:
    """Return the snapshots that make up one part of the split, matched by name or else by kind."""
    if part in schema.snapshots:
        return [part]
    shares = schema.split.shares if schema.split else {}
    return [
        name for name in schema.snapshots if schema.kind_of(name) == part and name not in shares
    ]


class MisplacedRows(NamedTuple):
    """The rows on the wrong side of the split, with keys hashed as parsed and as raw text.

    Both are needed, since `split` hashes the raw text when it has no schema.
    """

    as_declared: Tally
    as_written: Tally

    def merge(self, other: Self) -> Self:
        return type(self)(*map(Tally.merge, self, other))


class FindMisplacedRows(Measure[MisplacedRows], frozen=True):
    key: tuple[str, ...]
    salt: str
    shares: tuple[tuple[str, float], ...]
    part: str

    def reads(self) -> Collection[str]:
        return self.key

    def scan(self, block: Block) -> MisplacedRows:
        declared = [block.column(name) for name in self.key]
        misplaced = self._misplaced(block, declared)
        written = [
            block.raw.get(name, cells) for name, cells in zip(self.key, declared, strict=True)
        ]
        pairs = zip(declared, written, strict=True)
        if all(a.equals(b) or key_text(a).equals(key_text(b)) for a, b in pairs):
            return MisplacedRows(misplaced, misplaced)
        return MisplacedRows(misplaced, self._misplaced(block, written))

    def _misplaced(self, block: Block, keys: list[pa.Array]) -> Tally:
        shares = dict(self.shares)
        elsewhere = part_numbers(keys, self.salt, shares) != sorted(shares).index(self.part)
        return tally(block, pa.array(elsewhere))


async def _check_assignment(dataset: Dataset, split: Split, snapshot: Snapshot, part: str) -> None:
    request = FindMisplacedRows(
        tuple(split.key), split.salt or "", tuple(split.shares.items()), part
    )
    asked, layout = snapshot.table.measure(request), await snapshot.table.layout()
    if absent := [name for name in split.key if name not in layout.columns]:
        if layout.rows:
            message = (
                f"The rows' assignment was not verified: the split's key needs {listing(absent)}."
            )
            dataset.skipped(message, snapshot.name, check="leakage")
        return
    misplaced = min(await asked, key=lambda found: found.rows)
    if not misplaced.rows:
        return
    by_chance = 1 - split.shares[part]
    message = (
        f"The hash of {listing(split.key)} puts {rows_of(misplaced, layout.rows)} of this snapshot "
        "on another side of the split."
    )
    if layout.rows >= _MIN_ROWS and misplaced.rows / layout.rows > _MIN_SHARE_OF_CHANCE * by_chance:
        message += f" Another key, salt or method would misplace {percent(by_chance)}."
    dataset.report(
        "misplaced-row",
        "error",
        message,
        snapshot=snapshot,
        columns=split.key,
        at=("split",),
        tally=misplaced,
        hint="Make the snapshots again with `schemaops split SOURCE --schema SCHEMA`, or correct "
        "`split` to say how they were made.",
    )


async def _check_salt(dataset: Dataset, split: Split) -> None:
    if not split.salt:
        dataset.report(
            "missing-salt",
            "warning",
            "The split has no salt, so it holds out the same keys as any other split without one.",
            at=("split",),
            hint="Set `salt` to a word of this dataset's own, and split again.",
        )
    elif others := _datasets_with_salt(dataset, split.salt):
        dataset.report(
            "shared-salt",
            "warning",
            f"The split has the same salt as that of {listing(others)}, so a key that they share "
            "is held out in all of them or in none.",
            at=("split", "salt"),
            hint="Give each dataset its own salt or, if they are to be joined, waive this.",
        )


def _datasets_with_salt(dataset: Dataset, salt: str) -> list[str]:
    inputs, others = dataset.inputs, []
    for path in inputs.ending_in(SCHEMA_SUFFIX):
        if path != dataset.file.path:
            # Another schema's errors are reported when it is checked itself.
            with suppress(SchemaopsError):
                content = inputs.read(path)
                split = b"salt" in content and load_schema(inputs, path, inputs.cache).schema.split
                if split and split.salt == salt:
                    others.append(path)
    if others and inputs.is_file(SETTINGS_FILE):
        # Read through `inputs`, so that the cache knows that the answer depends on it.
        inputs.read(SETTINGS_FILE)
        settings = load_settings(inputs.tree)
        others = [path for path in others if not settings.excludes(path)]
    return [dataset_name(path) for path in others]


async def _check_repeated_keys(dataset: Dataset, split: Split, snapshot: Snapshot) -> None:
    schema = dataset.schema
    columns = [schema.columns[name] for name in split.key]
    ids, times = schema.with_role("id"), schema.with_role("time")
    identifies = any(c.unique for c in columns) or (ids and not times and {*ids} <= {*split.key})
    dated = any(c.role == "time" or c.type in ("date", "timestamp") for c in columns)
    if identifies or dated or schema.with_role("group"):
        return
    layout = snapshot.table.layout()
    repeats = await snapshot.table.repeats(split.key)
    rows = (await layout).rows
    if repeats.rows < max(2, _MIN_REPEAT_SHARE * rows):
        return
    dates = times or [n for n, c in schema.columns.items() if c.type in ("date", "timestamp")]
    dataset.report(
        "pinned-entity",
        "warning",
        f"The split's key {listing(split.key)} recurs in {rows_of(repeats, rows)}, and each value "
        "stays on one side for ever: the model never learns from those that are held out.",
        snapshot=snapshot,
        columns=split.key,
        at=("split", "key"),
        tally=repeats,
        hint=f"Add {quote(dates[0]) if dates else 'the logged date'} to the key. If the model is "
        "to be judged on entities that it has never seen, give the column `role: group`.",
    )
