"""Analyze the Python of a file or notebook. A text search first skips what cannot have faults."""

import ast
import posixpath
import re

from schemaops.checks.code.candidates import Candidate
from schemaops.checks.code.facts.return_types import DATA_LIBRARIES
from schemaops.checks.code.flow.program import follow
from schemaops.checks.code.modules import Modules
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.sql.embedded import faults_in_strings
from schemaops.core.rules import check_of

# These start with a newline, not `^`, since a literal is searched for several times faster.
_IMPORTS = re.compile(r"\n[ \t]*(?:lazy +)?(?:from +(\w+)|import +([\w., ]+))")
_TOP_LEVEL_CODE = re.compile(r"\n(?:if __name__|for |with |[\w.]+\()")
_DEFINITION = re.compile(r"\n(?:def|class) ")
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?|tests)\.py$")
_TEST_FOLDER = re.compile(r"(^|/)(tests/|test/(.*/)?test_|conftest\.py$)")
_TEST_CODE = re.compile(
    r"\n *def test_(?:\w*\((?:self)?\)|(?s:.*)assert)"
    r"|\n(?:import|from) (?:pytest|unittest)|TestCase\)"
)
_DEMO_PATH = re.compile(
    r"(^|[/_])(docs?|examples?|tutorials?|demos?|figures|benchmarks?)([/_.]|$)", re.IGNORECASE
)
# A file that imports no data library is data code if it has one data word, or two weak ones.
_DATA_WORDS = ("train", "vocab", "dataset", "corpus", "holdout")
_WEAK_DATA_WORDS = ("csv", "jsonl", "shard", "sample", "label_", "feature_", "image", "shuffle")
# Without one of these, a module that runs nothing and handles no data holds no fault.
_TRIGGERS = ("andom", "hash(", "hashlib", "seed", "enumerate(set", "zip(set", "listdir", "glob(")


def faults_in(
    body: list[ast.stmt], lines: list[str], path: str, modules: Modules
) -> list[Candidate]:
    text = "\n".join(["", *lines])
    # Skip test files, unless they have `ignore` comments, which would otherwise seem unused.
    is_test = _is_test(path, text)
    if is_test and "schemaops:" not in text:
        return []
    lowered, libraries = text.lower(), _imported_packages(text)
    is_data_code = not DATA_LIBRARIES.isdisjoint(libraries) or _mentions_data(lowered)
    defines = _DEFINITION.search(text) is not None
    runs = (
        path.endswith(".ipynb")
        or _TOP_LEVEL_CODE.search(text)
        or not (defines or "__init__" in path)
    )
    if not (is_data_code or runs or any(word in text for word in _TRIGGERS)):
        return []
    is_script = runs and (is_data_code or "\nif __name__" in text or not defines)
    # Follow imports only where they may give a seed or rows to split, or to confirm a fault.
    needs_modules = is_script or (is_data_code and ("seed" in lowered or "test_split(" in text))
    faults = []
    if needs_modules or follow(body, Context(path, is_data_code, libraries), None):
        faults = follow(body, Context(path, is_data_code, libraries), modules)
    if path.endswith("setup.py") and not libraries.isdisjoint(("setuptools", "distutils")):
        # The files that a package is built from are not its data.
        faults = [fault for fault in faults if fault.rule != "unstable-order"]
    if (is_data_code or is_script) and "select" in lowered:
        faults += faults_in_strings(body, lines, path)
    for fault in faults:
        if is_test:
            fault.severity = "note"
        elif check_of(fault.rule) == "determinism" and _DEMO_PATH.search(posixpath.dirname(path)):
            fault.severity = "warning" if fault.severity == "error" else "note"
    return faults


def _is_test(path: str, text: str) -> bool:
    # A `test_model.py` evaluates a model if it has no tests: `test_on(model)` asserts nothing.
    return bool(_TEST_FOLDER.search(path) or (_TEST_FILE.search(path) and _TEST_CODE.search(text)))


def _imported_packages(text: str) -> frozenset[str]:
    modules = [name for found in _IMPORTS.findall(text) for name in "".join(found).split(",")]
    return frozenset(name.replace(".", " ").split()[0] for name in modules if name.strip(" ."))


def _mentions_data(text: str) -> bool:
    def starts_a_word(word: str) -> bool:
        # The look-behind comes last, so that the literal is searched for first.
        return word in text and re.search(f"{word}(?<![a-z]{word})", text) is not None

    return any(map(starts_a_word, _DATA_WORDS)) or sum(map(starts_a_word, _WEAK_DATA_WORDS)) >= 2
