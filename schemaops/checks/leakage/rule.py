"""A way in which one column may settle the label, as the sample suggests it."""

from typing import NamedTuple

from schemaops.checks.leakage.claims import Claim

# A rule's mistakes, as a share of those made by guessing the commonest value.
EXACT, NEAR = 0.005, 0.015
# Rows of evidence. A strong honest feature can be flawless on a hundred or so by luck.
FEWEST, ENOUGH, PLENTY = 10, 25, 200


class Rule(NamedTuple):
    claim: Claim
    # What holds, in words that "in all 100 rows" can follow.
    sentence: str
    # The share of rows that guessing gets wrong, and the rows that bear the rule out.
    baseline: float
    support: int
    # No honest feature has this shape, however easy the problem.
    never_honest: bool = False
    # An honest feature can have it, however many rows there are.
    may_be_honest: bool = False
    warning_only: bool = False
    allowed_mistakes: float = NEAR
