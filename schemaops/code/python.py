"""Check Python source, from a file or a notebook."""

import ast
import re

from schemaops.cache import Inputs
from schemaops.code import sql
from schemaops.code.facts.kinds import DATA_LIBRARIES
from schemaops.code.flow.modules import Modules
from schemaops.code.flow.program import Program
from schemaops.code.rules.watch import Watch
from schemaops.code.values import Site, Suspect

_IMPORTS = re.compile(r"\n[ \t]*(?:from +(\w+)|import +([\w., ]+))")
_RUNS = re.compile(r"\n(?:if __name__|for |with |[\w.]+\()")
_TEST_FILE = re.compile(r"(^|/)tests?/(.*/)?test_[^/]*\.py$")
_DEFINES = re.compile(r"\n(?:def|class) ")
# One of these, or two of the next, show that a file handles data without a library for it.
_DATA_WORDS = ("train", "vocab", "dataset", "corpus", "holdout")
_DATA_HINTS = ("csv", "jsonl", "shard", "sample", "label_", "feature_", "image", "shuffle")
# Without one of these, a module that runs nothing and handles no data holds no fault.
_TRIGGERS = ("andom", "hash(", "hashlib", "seed", "enumerate(set", "zip(set", "listdir", "glob(")
_QUERY = re.compile(
    r"""[rfbRFB]*(?:"{3}|'{3}|["'])(?=\s*(?:select|with|create|insert|copy)\s)""", re.I
)
_SQL_TRIGGERS = re.compile(r"rand\w*\(|sample|newid|limit |current_|now\(", re.IGNORECASE)


def suspects_in(body: list[ast.stmt], text: str, path: str, inputs: Inputs) -> list[Suspect]:
    text = f"\n{text}"
    imported = [name for found in _IMPORTS.findall(text) for name in "".join(found).split(",")]
    libraries = {name.replace(".", " ").split()[0] for name in imported if name.strip(" .")}
    folded = text.lower()
    data_code = not DATA_LIBRARIES.isdisjoint(libraries) or _speaks_of_data(folded)
    defines = _DEFINES.search(text) is not None
    runs = path.endswith(".ipynb") or _RUNS.search(text) or (not defines and "__init__" not in path)
    if not (data_code or runs or any(word in text for word in _TRIGGERS)):
        return []
    # Other modules matter only to a script, or where a seed may come from them.
    script = runs and (data_code or "\nif __name__" in text or not defines)
    alone = not script and not (data_code and "seed" in folded)
    suspects = Program(Watch(path, data_code, libraries), None).follow(body) if alone else []
    if suspects or not alone:
        suspects = Program(Watch(path, data_code, libraries), Modules(inputs, path)).follow(body)
    if _TEST_FILE.search(path):
        # A unit test's score is not one that anybody relies on.
        suspects = [suspect for suspect in suspects if suspect.rule != "fit-before-split"]
    if (data_code or script) and "select" in folded and _QUERY.search(text):
        suspects += _in_queries(body, text.split("\n"), path)
    return suspects


def _speaks_of_data(text: str) -> bool:
    def has(word: str) -> bool:
        return word in text and re.search(f"{word}(?<![a-z]{word})", text) is not None

    return any(map(has, _DATA_WORDS)) or sum(map(has, _DATA_HINTS)) >= 2


def _in_queries(body: list[ast.stmt], lines: list[str], path: str) -> list[Suspect]:
    """Check the SQL in strings, as it is written, so that its lines are the file's."""
    suspects, nodes = [], list[ast.AST](body)
    for node in nodes:
        if isinstance(node, ast.Constant | ast.JoinedStr):
            last = node.end_lineno or node.lineno
            written = [line.encode() for line in lines[node.lineno : last + 1]]
            written[-1] = written[-1][: node.end_col_offset]
            literal = b"\n".join(written)[node.col_offset :].decode(errors="replace")
            if (start := _QUERY.match(literal)) and _SQL_TRIGGERS.search(literal):
                query = re.sub(r"\{[^{}\n]*\}", "{{}}", literal[start.end() :].replace('"', " "))
                for suspect in sql.suspects_in(query, node.lineno - 1, path):
                    suspect.site = Site(suspect.site.line, (node.lineno, last))
                    suspects.append(suspect)
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            nodes += ast.iter_child_nodes(node)
    return suspects
