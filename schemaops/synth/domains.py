"""The values that one column allows: its edges, ordinary ones, and a verdict on any."""

from collections.abc import Callable
from functools import cached_property
from itertools import islice
from random import Random
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.validation.cells import constraints_of
from schemaops.errors import SchemaopsError
from schemaops.findings import Keys
from schemaops.readers.cells import read_cells
from schemaops.schema.column import ORDERED, Column
from schemaops.schema.load import SchemaFile
from schemaops.schema.values import typed_value
from schemaops.synth.patterns import parse_pattern
from schemaops.synth.scales import Scale, integer_type
from schemaops.text import quote

Row = dict[str, Any]
EDGE_SHARE = 0.3
NULL_SHARE = 0.1
_LONGEST_DRAWN = 2_000
_TRIES = 500
_AWKWARD_TEXT = (
    "0",
    "007",
    "-1.5",
    "two words",
    "a,b",
    'say "hi"',
    "chef's",
    "É中🙂",
    "a\nb",
    "NA",
)


class Domain:
    def __init__(
        self, file: SchemaFile, column: Column, keys: Keys, pool: list[Any] | None = None
    ) -> None:
        """`pool` holds the only values to choose from, as for a foreign key."""
        self.file, self.column, self.keys = file, column, keys
        self._constraints = constraints_of(file, column, keys)
        self.scale = Scale(column) if column.type in ORDERED else None
        self.items = None
        if column.type == "list":
            self.items = Domain(
                file,
                column.items or Column(type="integer" if column.one_hot else "any"),
                (*keys, "items"),
            )
        self.fields = {
            name: Domain(file, field, (*keys, "columns", name))
            for name, field in (column.columns or {}).items()
        }
        self.type = read_cells(pa.nulls(0), column).values.type
        if column.type == "integer":
            self.type = integer_type(column)
        elif self.items:
            self.type = pa.list_(self.items.type)
        elif column.type == "struct":
            # Parquet cannot store a struct without fields.
            self.fields = self.fields or {"value": Domain(file, Column(type="integer"), keys)}
            self.type = pa.struct({name: field.type for name, field in self.fields.items()})
        limit = column.max_null_share
        self.null_share = (
            NULL_SHARE * column.nullable if limit is None else min(NULL_SHARE, limit / 2)
        )
        if limit is not None and len(keys) > 2:
            # Only whole columns have their nulls counted as rows are kept.
            self.null_share = 0
        if pool is None:
            pool = (
                [False, True] if column.type == "boolean" and column.enum is None else column.enum
            )
        self.pool = None if pool is None else self.allowed(pool)
        if self.pool == []:
            raise self._unmet()
        self._pattern = parse_pattern(column.pattern or "[a-z]*")
        # Empty text is a missing cell.
        shortest = max(column.min_length or 0, column.type != "list", self._pattern.shortest)
        longest = min(self._pattern.longest, max(shortest, _LONGEST_DRAWN))
        self.lengths = (
            shortest,
            longest if column.max_length is None else min(longest, column.max_length),
        )

    @cached_property
    def referable(self) -> set[Any]:
        return {None, *(self.pool or ())}

    @cached_property
    def edges(self) -> list[Any]:
        return self.allowed(self._edges(Random(0))) + [None] * bool(self.null_share)

    def _edges(self, random: Random) -> list[Any]:
        if self.pool:
            return self.pool
        if self.scale:
            return self.scale.edges()
        if self.column.one_hot:
            return [self.ordinary(random)]
        if self.column.type == "struct":
            plain = self.ordinary(random)
            return [plain | {n: edge} for n, field in self.fields.items() for edge in field.edges]
        shortest, longest = self.lengths
        if self.column.max_length is None:
            longest = min(longest, shortest + (20 if self.items else 300))
        found = [self.of_length(random, n) for n in (shortest, min(longest, shortest + 1), longest)]
        if self.items:
            rest = self.of_length(random, max(0, shortest - 1))
            return found + [[edge, *rest] for edge in self.items.edges]
        return found + [t.encode() if self.column.type == "binary" else t for t in _AWKWARD_TEXT]

    def of_length(self, random: Random, length: int) -> Any:
        if self.items and self.column.one_hot:
            # Every row has the same length, as an encoding does.
            length = max(self.lengths[0], min(self.lengths[1], 4), 1)
            hot, type_ = random.randrange(length), self.items.column.type
            return [typed_value(int(place == hot), type_) for place in range(length)]
        if self.items:
            return [self.items.ordinary(random) for _ in range(length)]
        text = self._pattern.draw(random, length)
        return text.encode() if self.column.type == "binary" else text

    def ordinary(self, random: Random) -> Any:
        """A value that any code should cope with."""
        if self.pool:
            return random.choice(self.pool)
        if self.scale:
            return self._between(random, *self._usual)
        if self.column.type == "struct":
            return {name: field.ordinary(random) for name, field in self.fields.items()}
        shortest, longest = self.lengths
        low, high = (2, 5) if self.items else (5, 10)
        if self.column.pattern:
            low, high = shortest, shortest + 20
        low = min(longest, max(shortest, low))
        return self.of_length(random, random.randint(low, max(low, min(longest, high))))

    @cached_property
    def _usual(self) -> tuple[float, float]:
        assert self.scale
        return self.scale.usual()

    def _between(self, random: Random, low: float, high: float) -> Any:
        assert self.scale
        if self.scale.whole:
            return self.scale.value(random.randint(round(low), round(high)))
        digits = 2 if high - low > 10 else self.scale.digits
        return self.scale.value(round(random.uniform(low, high), digits))

    def anywhere(self, random: Random, room: int = 0) -> Any:
        """A value from all that is allowed, with `room` or more to choose from if there are."""
        scale = self.scale
        if self.pool or not scale:
            return self.ordinary(random)
        high = min(scale.most, max(scale.high, scale.low + room))
        return self._between(random, max(scale.least, min(scale.low, high - room)), high)

    def daring(self, random: Random) -> Any:
        chance = random.random()
        if chance < self.null_share:
            return None
        if chance < self.null_share + EDGE_SHARE and len(self.edges) > bool(self.null_share):
            return self.edges[random.randrange(len(self.edges) - bool(self.null_share))]
        return self.anywhere(random) if chance > 0.85 else self.ordinary(random)

    def draw(self, count: int, one: Callable[[], Any]) -> list[Any]:
        """Call `one` until it has given so many allowed values."""
        values: list[Any] = []
        fruitless = 0
        while len(values) < count:
            more = self.allowed([one() for _ in range(max(count - len(values), fruitless))])
            fruitless = 0 if any(v is not None for v in more) else 2 * fruitless + 1
            if fruitless > _TRIES and not values:
                raise self._unmet()
            values += more
        return values[:count]

    def allowed(self, values: list[Any]) -> list[Any]:
        return [value for value, ok in zip(values, self.allows(values), strict=True) if ok]

    def allows(self, values: list[Any]) -> list[bool]:
        """Judge as `check` does, by the readers' grammar and the constraints themselves."""
        try:
            drawn = pa.array(values, self.type)
        except (pa.ArrowException, OverflowError):
            return [False] if len(values) == 1 else [self.allows([v])[0] for v in values]
        good = drawn.is_valid()
        if self.items or self.column.type == "struct":
            good = pc.and_(good, pa.array(self._parts_allowed(values), pa.bool_()))
        else:
            good = pc.and_(good, read_cells(drawn, self.column).values.is_valid())
        if pa.types.is_string(self.type) and self.column.enum is None:
            # Spaces around a cell would not survive CSV.
            good = pc.and_kleene(good, pc.equal(drawn, pc.utf8_trim_whitespace(drawn)))
        for constraint in self._constraints if drawn.null_count < len(drawn) else ():
            if (broken := constraint.breaks(drawn)) is not None:
                good = pc.and_kleene(good, pc.invert(broken))
        if self.column.allows_null:
            good = pc.or_kleene(good, drawn.is_null())
        verdicts: list[bool] = good.to_pylist()
        return verdicts

    def _parts_allowed(self, values: list[Any]) -> list[bool]:
        if self.items:
            items = iter(self.items.allows([item for value in values for item in value or ()]))
            return [False not in [*islice(items, len(value or ()))] for value in values]
        fields = [f.allows([v and v[name] for v in values]) for name, f in self.fields.items()]
        return [all(field[row] for field in fields) for row in range(len(values))]

    def _unmet(self) -> SchemaopsError:
        wishes = [constraint.expectation() for constraint in self._constraints]
        if self.column.references:
            wishes.append(f"occur in {quote(self.column.references)}")
        if self.column.missing_values:
            wishes.append("not be among its `missing_values`")
        wanted = " and ".join(wishes) or f"be a {self.column.type}"
        message = f"Found no value for {quote(self.keys[1])} that would {wanted}."
        return self.file.error(message, *self.keys)
