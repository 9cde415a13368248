"""How many sets of assertions `synth` satisfies, and how its time grows with their number."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from schemaops.core.errors import SchemaopsError
from schemaops.tools.synth.write import synthetic_table

AMOUNT, PERCENT = {"type": "number", "minimum": 0}, {"minimum": 0, "maximum": 100}
INTEGER, TIME = {"type": "integer"}, {"type": "timestamp"}
COLUMNS = {
    **dict.fromkeys(["a", "b", "total"], AMOUNT),
    **dict.fromkeys(["p", "q", "r"], INTEGER | PERCENT),
    **dict.fromkeys(["n", "m"], INTEGER),
    **dict.fromkeys(["start", "end"], TIME),
    "kind": {"type": "string", "enum": ["x", "y", "z"]},
    "note": {"type": "string"},
}
SETS = [
    ["total == a + b", "b < 5", "a < 1"],
    ["total == a + b", "b == round(a * 0.2, 2)", "total < 50"],
    ["a + b + total == 1", "a > b > total"],
    ["p + q + r == 100", "p > q > r > 20"],
    ["p + q + r == 300"],
    ["n + m == 100", "n == 3 * m"],
    ["n * m == 36", "n < m"],
    ["n % 7 == 3", "n % 5 == 1", "0 < n < 1000"],
    ["a * a == total + 2", "log(b) < -3", "1000 < total < 1001"],
    ["0 < seconds(end - start) <= 60", "end < '2001-01-01'", "start > '2000-12-31'"],
    ["note.startswith('id-') and note.endswith('!')", "len(note) == p", "p < 12"],
    ["a == 0 if kind == 'x' else a > 1000", "total == a * p", "p > 90"],
]
# The assertion with a given index, over the number columns c0, c1 and so on.
FAMILIES: dict[str, Callable[[int], str]] = {
    "separate pairs": lambda i: f"c{2 * i} < c{2 * i + 1}",
    "a chain": lambda i: f"c{i} < c{i + 1}",
    "a chain of equations": lambda i: f"c{i + 1} == c{i} + 1",
    "one shared column": lambda i: f"c{i + 1} == c0 + {i}",
    "two columns": lambda i: f"c0 + {i} > c1",
}


def satisfies(columns: dict[str, Any], assertions: list[str], seed: int = 0) -> bool:
    named = {f"a{index}": text for index, text in enumerate(assertions)}
    with TemporaryDirectory() as folder:
        path = Path(folder, "d.schemaops.yaml")
        path.write_text(json.dumps({"schemaops": 1, "columns": columns, "assertions": named}))
        try:
            synthetic_table(str(path), 100, seed)
        except SchemaopsError:
            return False
    return True


if __name__ == "__main__":
    started = time.process_time()
    passes = [sum(satisfies(COLUMNS, each, seed) for seed in range(3)) for each in SETS]
    print(f"{sum(passes)} of {3 * len(SETS)} {passes} in {time.process_time() - started:.1f} s")
    for name, family in FAMILIES.items():
        for count in map(int, sys.argv[1:]):
            assertions = [family(index) for index in range(count)]
            used = dict.fromkeys(w for text in assertions for w in text.split() if w[0] == "c")
            started = time.process_time()
            met = satisfies({name: {"type": "number"} for name in used}, assertions)
            print(f"{name}, {count:,}: {time.process_time() - started:.1f} s, satisfied: {met}")
