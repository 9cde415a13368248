"""The order that a list's items keep, such as the turns of a conversation."""

from typing import Annotated

from schemaops.schema.section import Section, doc


class ItemOrder(Section):
    """Which values may start a list, end it and follow each other. What is left out is free."""

    by: Annotated[str | None, doc("The items' field, such as `role`, if they are structs.")] = None
    first: Annotated[list[str] | None, doc("The values that may start a list.")] = None
    last: Annotated[list[str] | None, doc("The values that may end a list.")] = None
    after: Annotated[dict[str, list[str]], doc("For a value, those that may come next.")] = {}

    @property
    def named(self) -> list[str]:
        lists = [self.first or [], self.last or [], [*self.after], *self.after.values()]
        return sorted({value for values in lists for value in values})

    def allows(self, before: str | None, after: str | None) -> bool:
        """Whether `after` may follow `before`. None stands for the list's start or end."""
        if after is None:
            return self.last is None or before is None or before in self.last
        allowed = self.first if before is None else self.after.get(before)
        return allowed is None or after in allowed
