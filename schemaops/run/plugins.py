"""Match the plugins' rules to a repository's settings, datasets and changed files."""

from collections.abc import Collection, Iterator

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import dataset_name
from schemaops.core.plugins import Loaded
from schemaops.core.settings import SETTINGS_FILE, Settings
from schemaops.core.text import listing, quote
from schemaops.findings import Unchecked
from schemaops.git.trees import Tree


def unloaded_rules(plugins: Loaded, settings: Settings) -> Iterator[Unchecked]:
    """Yield an error for each plugin's rule that the settings turn on, but that is not loaded."""
    for name, severity in settings.severity.items():
        try:
            if severity != "off":
                plugins.require(name, SETTINGS_FILE)
        except SchemaopsError as error:
            yield Unchecked.of(error)


def unused_rules(plugins: Loaded, columns: dict[str, list[str]]) -> Iterator[Unchecked]:
    """Yield the rules that apply to no schema. Only an installed one may be for other projects."""
    for rule in plugins.rules:
        if not any(rule.applies_to(dataset_name(path), names) for path, names in columns.items()):
            among = f" among {listing(rule.datasets)}" if rule.datasets else ""
            yield Unchecked(
                message=f"The rule {quote(rule.name)} checks nothing: no dataset{among} declares "
                f"{listing(rule.columns)}.",
                check="validation",
                cause="failed" if rule.name in plugins.given else "skipped",
            )


def touches_plugins(tree: Tree, plugins: Loaded, paths: Collection[str]) -> bool:
    """Whether any of the root-relative paths is a file that the plugins are made from."""
    return any(tree.repo.relative(file) in paths for file in plugins.files)
