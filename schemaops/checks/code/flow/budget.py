"""Limits on which calls are followed, which keep the analysis linear in the size of the code."""

import ast
import re
from collections import Counter

from schemaops.checks.code.flow.scopes import Function
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.rules.seeding import Seeding

MAX_MODULES = 20
_MAX_VISITS, _MAX_FRAMES = 6, 12
# For functions of other modules than the checked file.
_MAX_EXTERNAL_VISITS, _MAX_EXTERNAL_LINES = 2, 1500
# A function or module with such a name may set or hold a seed, so it is always followed.
ABOUT_SEEDS = re.compile(r"seed|random|rng|conf|cfg|settings", re.IGNORECASE)


class Budget:
    def __init__(self, context: Context, seeding: Seeding) -> None:
        self._context, self._seeding = context, seeding
        self.visits: Counter[ast.AST] = Counter()
        self._external_lines = 0

    def allows(self, function: Function) -> bool:
        """Return whether to follow this call, and count it if so."""
        node, context = function.node, self._context
        visits = self.visits.get(node, 0)
        external = function.scope.path != context.path and not ABOUT_SEEDS.search(function.name)
        if visits >= (_MAX_EXTERNAL_VISITS if external else _MAX_VISITS):
            return False
        if external and (context.imports or not context.is_executed):
            return False
        spent = external and self._external_lines > _MAX_EXTERNAL_LINES
        if spent or len(context.frames) > _MAX_FRAMES:
            if not visits:
                # Code that is never followed may seed anything.
                self._seeding.assume_all_seeded()
            return False
        if external:
            self._external_lines += (node.end_lineno or node.lineno) - node.lineno + 1
        self.visits[node] = visits + 1
        return True
