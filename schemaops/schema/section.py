"""The base class and the annotations that the schema's model is written with.

The classes are plain dataclasses, which `validation` hands to pydantic. Nothing here imports
pydantic, since that takes about as long as the rest of a hook's run.
"""

from dataclasses import MISSING, Field, dataclass, field
from typing import Annotated, Any, ClassVar, dataclass_transform

from schemaops.findings import Keys


@dataclass_transform(kw_only_default=True)
class Section:
    """A mapping in the schema file. `__post_init__` refuses keys that contradict each other."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    # The default of each key that is not required.
    DEFAULTS: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        own = {name: vars(cls)[name] for name in cls.__annotations__ if name in vars(cls)}
        cls.DEFAULTS = cls.DEFAULTS | own
        for name, default in own.items():
            if isinstance(default, list | dict):
                setattr(cls, name, field(default_factory=default.copy))
        # Each generated method is compiled on every start, so the two below are shared instead.
        dataclass(cls, kw_only=True, eq=False, repr=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and as_dict(self) == as_dict(other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({to_plain(self)})"


class doc:
    """A key's description, which the reference and editors' hover text show."""

    def __init__(self, description: str) -> None:
        self.description = description

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return handler(schema) | {"description": self.description}


class constrain:
    """Constraints on a key's value, named as in `pydantic.Field`: `ge`, `le`, `min_length`."""

    def __init__(self, **constraints: float) -> None:
        self.constraints = constraints

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        schema = handler(source)
        if schema["type"] == "nullable":
            return schema | {"schema": schema["schema"] | self.constraints}
        return schema | self.constraints


Share = Annotated[float, constrain(ge=0, le=1)]
Count = Annotated[int, constrain(ge=0)]
# A value of a column. It is loaded as text, and the column converts it to its own type.
Value = Any


class InvalidError(ValueError):
    """An invalid value in a section, at the given keys below it."""

    def __init__(self, message: str, *keys: str | int) -> None:
        super().__init__(message)
        self.keys: Keys = keys


def as_dict(section: Section) -> dict[str, Any]:
    """Return every key with its value, in the order that they are written in."""
    return {name: getattr(section, name) for name in section.__dataclass_fields__}


def to_plain(section: Section) -> dict[str, Any]:
    """Return the keys that differ from their defaults, as nested dicts and lists."""
    keys = as_dict(section).items()
    return {key: _plain(v) for key, v in keys if v != section.DEFAULTS.get(key, MISSING)}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return to_plain(value) if isinstance(value, Section) else value
