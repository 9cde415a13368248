"""Rules about source code."""

from schemaops.cache import Inputs
from schemaops.findings import Result, Unchecked


def check_sources(inputs: Inputs, paths: list[str]) -> Result:
    return Result(unchecked=[Unchecked(message="Source code was not checked.", cause="skipped")])
