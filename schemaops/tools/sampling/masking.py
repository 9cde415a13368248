"""Drop and mask columns, and keep sensitive ones from entering git by accident."""

import hmac
import json
import os
from collections.abc import Sequence

import msgspec
import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.core.privacy import looks_personal, possibly_sensitive
from schemaops.core.text import listing
from schemaops.engine.stats.split_hash import key_text
from schemaops.findings import MAX_EXAMPLES
from schemaops.schema.column import require_columns
from schemaops.tools.sampling.plan import Plan

SECRET_VARIABLE = "SCHEMAOPS_MASK_SECRET"
_MASK = "***"
_PSEUDONYM_BYTES = 16


class Masker:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._options = plan, plan.options
        self.changed = {*plan.options.drop, *plan.options.mask}
        self._sensitive = {name.casefold() for name in plan.sensitive}
        self._secret = os.fsencode(os.environ.get(SECRET_VARIABLE, ""))

    def _unhandled(self, names: Sequence[str]) -> list[str]:
        return [
            name for name in names if name not in self.changed and name not in self._options.keep
        ]

    def _is_sensitive(self, name: str) -> bool:
        """Whether the column is sensitive, ignoring case: a warehouse may export `EMAIL`."""
        return name.casefold() in self._sensitive

    def refuse_sensitive(self, names: Sequence[str]) -> None:
        # The dataset's own schema also shows which columns may be sensitive ones, renamed.
        folded = {name.casefold(): column for name, column in self._plan.declared.items()}
        present = [name.casefold() for name in names]
        expected = {n: c for n, c in folded.items() if n in present or not c.absent_in}
        self._sensitive.update(possibly_sensitive(present, expected))
        exposed = [name for name in self._unhandled(names) if self._is_sensitive(name)]
        if exposed and self._plan.enters_git:
            raise SchemaopsError(
                f"By the schemas, {listing(exposed, MAX_EXAMPLES)} may be sensitive, and git does "
                "not ignore the output. Name each under `--drop`, `--mask` or `--keep`."
            )

    def final_warnings(self, names: Sequence[str]) -> list[str]:
        """Validate `--drop` and `--mask`, and return warnings about personal columns copied."""
        require_columns(sorted(self.changed), names)
        if {*names} <= {*self._options.drop}:
            raise SchemaopsError("Every column would be dropped.")
        plan = self._plan
        personal = [
            name
            for name in self._unhandled(names)
            if self._is_sensitive(name)
            or (name not in plan.declared and looks_personal(name, [], False))
        ]
        if not personal or plan.enters_git is False:
            return []
        copied = listing(personal, MAX_EXAMPLES)
        return [f"Copied {copied}, which may be personal. See `--drop` and `--mask`."]

    def apply(self, table: pa.Table) -> pa.Table:
        table = table.select(
            [name for name in table.column_names if name not in self._options.drop]
        )
        for number, name in enumerate(table.column_names):
            if name in self._options.mask:
                table = table.set_column(number, name, self._masked(table[name].combine_chunks()))
        # pandas' metadata describes the columns as they were.
        return table.replace_schema_metadata() if self.changed else table

    def apply_to_json(self, lines: pa.Array) -> bytes:
        """Drop and mask columns in JSON Lines, keeping other numbers exactly as written."""
        raw = msgspec.Raw
        decoder = json.JSONDecoder(parse_float=raw, parse_int=raw, parse_constant=raw)
        records = [decoder.decode(line.decode()) for line in lines.cast(pa.binary()).to_pylist()]
        for name in self.changed:
            having = [record for record in records if name in record]
            if name in self._options.drop:
                for record in having:
                    del record[name]
                continue
            texts = pa.array([_json_text(record[name]) for record in having], pa.string())
            for record, mask in zip(having, self._masked(texts).to_pylist(), strict=True):
                record[name] = mask
        return msgspec.json.Encoder().encode_lines(records)

    def _masked(self, cells: pa.Array) -> pa.Array:
        texts = key_text(cells).to_pylist()
        return pa.array([self._mask(text) if text else None for text in texts], pa.string())

    def _mask(self, text: str) -> str:
        # A hash without a secret hides nothing that can be guessed, such as a phone number.
        if not self._secret:
            return _MASK
        return hmac.digest(self._secret, text.encode(), "sha256")[:_PSEUDONYM_BYTES].hex()


def _json_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()
