"""The result that the Python API returns, and the exception for a failed check."""

import html
from typing import NamedTuple, Self

from schemaops import findings
from schemaops.core.errors import SchemaopsError
from schemaops.engine.stats.arrays import Mask
from schemaops.reports import Style, render


class Result(findings.Result, kw_only=True):
    @property
    def ok(self) -> bool:
        """Whether the command would exit with 0."""
        return self.exit_code() == 0

    def raise_for_errors(self, strict: bool = False) -> Self:
        """Raise if there is an error, or something could not be checked. Else return self."""
        if self.exit_code(strict):
            raise CheckFailedError(self, strict)
        return self

    def __bool__(self) -> bool:
        # Otherwise `assert check(...)` could never fail.
        return self.ok

    def __repr__(self) -> str:
        return render(self).rstrip()

    def _repr_html_(self) -> str:
        # An iframe keeps the report's CSS apart from the notebook's.
        height = min(720, 220 + 130 * len(self.findings))
        return (
            f'<iframe sandbox title="schemaops" style="width:100%;height:{height}px;border:0" '
            f'srcdoc="{html.escape(render(self, "html"))}"></iframe>'
        )


class Filtered(NamedTuple):
    # For each row, whether it passes, and if not why.
    mask: Mask
    reasons: list[str | None]
    # The number of rows for each reason. A row may have several.
    counts: dict[str, int]
    # The findings about the rows that pass.
    result: Result


class CheckFailedError(SchemaopsError):
    def __init__(self, result: Result, strict: bool = False) -> None:
        super().__init__(render(result, "text", Style(strict=strict, quiet=True)).rstrip())
        # Set `args`, so that the exception can be pickled.
        self.result, self.args = result, (result, strict)
