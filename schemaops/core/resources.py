"""The location of the packaged templates."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel holds them inside the package; a checkout, beside it.
TEMPLATES = next(filter(Path.is_dir, [_PACKAGE / "templates", _PACKAGE.parent / "templates"]))
