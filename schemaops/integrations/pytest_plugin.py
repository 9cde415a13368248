"""Fixtures for testing training code. pytest loads this in every run, so imports are lazy."""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    import os

    import pyarrow as pa


def _find_schema(request: pytest.FixtureRequest, schema: "str | os.PathLike[str]") -> str:
    """Look for the schema above the test file, so that the current folder does not matter."""
    found = (folder / schema for folder in request.path.parents if (folder / schema).is_file())
    return str(next(found, schema))


@pytest.fixture
def schemaops_fuzz(request: pytest.FixtureRequest) -> Callable[..., None]:
    """`schemaops_fuzz(SCHEMA, function)` fails if rows that the schema allows break the function.

    It also takes `rows`, `seed`, `frame` and `snapshot`, as `schemaops fuzz` does.
    """

    def run(
        schema: "str | os.PathLike[str]", function: Callable[[Any], object], **options: Any
    ) -> None:
        from schemaops.reports import render
        from schemaops.tools.synth.fuzz import fuzz, patch_for_reading

        result = fuzz(_find_schema(request, schema), function, **options)
        if result.exit_code():
            pytest.fail(render(result) + patch_for_reading(result), pytrace=False)

    return run


@pytest.fixture
def schemaops_rows(request: pytest.FixtureRequest) -> Callable[..., "pa.Table"]:
    """`schemaops_rows(SCHEMA, rows=100, seed=0)` is an Arrow table that satisfies the schema."""

    def draw(
        schema: "str | os.PathLike[str]",
        rows: int = 100,
        seed: int = 0,
        snapshot: str | None = None,
    ) -> "pa.Table":
        from schemaops.tools.synth.write import synthetic_table

        table, unmet = synthetic_table(_find_schema(request, schema), rows, seed, snapshot)
        for message in unmet:
            warnings.warn(message, stacklevel=2)
        return table

    return draw
