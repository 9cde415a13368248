"""Constraints on single values. Each file holds one kind's check, inference, repair and diff."""

from schemaops.checks.validation.constraints.base import Constraint
from schemaops.checks.validation.constraints.blank import NotBlank
from schemaops.checks.validation.constraints.enum import Enum
from schemaops.checks.validation.constraints.length import Length
from schemaops.checks.validation.constraints.order import Order
from schemaops.checks.validation.constraints.pattern import Pattern
from schemaops.checks.validation.constraints.range import Range

CONSTRAINTS: tuple[type[Constraint], ...] = (Enum, Range, Pattern, Length, NotBlank, Order)
