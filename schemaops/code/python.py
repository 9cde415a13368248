"""Check Python source, from a file or a notebook."""

import ast
import re

from schemaops.cache import Inputs
from schemaops.code.facts.kinds import DATA_LIBRARIES
from schemaops.code.flow.modules import Modules
from schemaops.code.flow.program import Program
from schemaops.code.rules.watch import Watch
from schemaops.code.values import Suspect

_IMPORTS = re.compile(r"^[ \t]*(?:import|from) +(\w+)", re.MULTILINE)
_RUNS = re.compile(r"^(?:if __name__|for |with |[\w.]+\()", re.MULTILINE)
_DATA_WORDS = re.compile(
    r"(?<![a-z])(?:train|vocab|dataset|corpus|holdout|epoch|shard|sampl|label|feature|split_|bucket)"
)
# Without one of these, a module that runs nothing cannot hold a fault.
_TRIGGERS = ("random", "hash", "seed", "enumerate(set", "enumerate(os", "enumerate(glob")


def suspects_in(body: list[ast.stmt], text: str, path: str, inputs: Inputs) -> list[Suspect]:
    libraries = set(_IMPORTS.findall(text))
    data_code = not DATA_LIBRARIES.isdisjoint(libraries) or _speaks_of_data(text)
    runs = path.endswith(".ipynb") or _RUNS.search(text) is not None
    if not (data_code or runs or "faker" in libraries or any(word in text for word in _TRIGGERS)):
        return []
    # Other modules matter only where something runs, or where a seed may come from them.
    modules = Modules(inputs, path) if runs or "seed" in text.lower() else None
    return Program(Watch(path, data_code, libraries), modules).follow(body)


def _speaks_of_data(text: str) -> bool:
    return (
        len(set(_DATA_WORDS.findall(text))) >= 1
        and re.search(r"(?<![a-z])(?:train|vocab|dataset|corpus|holdout)", text) is not None
    )
