"""Profiles: statistics that stand in for a snapshot whose rows stay out of git."""

import types
from collections.abc import Generator
from typing import NoReturn

from schemaops.core.errors import UnanswerableError

NO_ROWS = "a profile has no rows"
PROFILE_SUFFIX = ".profile.json"


def is_profile(path: str) -> bool:
    return path.lower().endswith(PROFILE_SUFFIX)


@types.coroutine
def refuse_rows() -> Generator[None, None, NoReturn]:
    """Raise `UnanswerableError`, after yielding once so that sibling coroutines get started."""
    yield
    raise UnanswerableError(NO_ROWS)
