"""`[tool.schemaops]` in the repository's pyproject.toml."""

from typing import TYPE_CHECKING, Literal

import msgspec

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import covers
from schemaops.core.rules import checks_by_rule, is_rule
from schemaops.core.text import did_you_mean, quote

if TYPE_CHECKING:
    from schemaops.git.trees import Tree

SETTINGS_FILE = "pyproject.toml"


class Settings(msgspec.Struct, frozen=True):
    # Files, folders and globs whose schemas and code are not checked.
    exclude: tuple[str, ...] = ()
    severity: dict[str, Literal["error", "warning", "note", "off"]] = {}

    def excludes(self, path: str) -> bool:
        # As in .gitignore, a pattern without a slash matches at any depth.
        patterns = (p.rstrip("/") for p in self.exclude)
        return any(
            covers(p.removeprefix("./").lstrip("/") if "/" in p else f"**/{p}", path)
            for p in patterns
        )


def load_settings(tree: "Tree") -> Settings:
    content = tree.read(SETTINGS_FILE) if tree.is_file(SETTINGS_FILE) else b""
    if b"schemaops" not in content:
        return Settings()
    import tomllib

    try:
        table = tomllib.loads(content.decode("utf-8-sig")).get("tool", {}).get("schemaops", {})
        settings = msgspec.convert(table, Settings)
    except (ValueError, msgspec.ValidationError) as error:
        raise SchemaopsError(f"Cannot read [tool.schemaops]: {error}.", SETTINGS_FILE) from None
    for noun, given, known in (
        ("key", table, Settings.__struct_fields__),
        ("rule", [name for name in settings.severity if not is_rule(name)], checks_by_rule()),
    ):
        for word in given:
            if word not in known:
                line = content.count(b"\n", 0, max(0, content.rfind(word.encode()))) + 1
                message = f"Unknown {noun} {quote(word)}.{did_you_mean(word, known)}"
                raise SchemaopsError(message, SETTINGS_FILE, line)
    return settings
