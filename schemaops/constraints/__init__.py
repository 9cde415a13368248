"""Constraints on single values. Each file holds one kind's check, inference, repair and diff."""

from schemaops.constraints.base import Constraint
from schemaops.constraints.enum import Enum
from schemaops.constraints.length import Length
from schemaops.constraints.pattern import Pattern
from schemaops.constraints.range import Range

CONSTRAINTS: tuple[type[Constraint], ...] = (Enum, Range, Pattern, Length)
