"""Report plugin rules that cannot run, and find the datasets to check when a plugin changes."""

from collections.abc import Collection, Iterator

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import dataset_name
from schemaops.core.plugins import Loaded
from schemaops.core.settings import SETTINGS_FILE, Settings
from schemaops.core.text import listing, quote
from schemaops.findings import Result, Unchecked
from schemaops.git.cache import Inputs
from schemaops.git.trees import Tree
from schemaops.run.options import Options
from schemaops.run.selection import trace_footprints


def match_plugins(
    inputs: Inputs, options: Options, settings: Settings, schemas: list[str], result: Result
) -> set[str]:
    """Report the rules that cannot run. Return the schemas to check because a plugin changed."""
    plugins = options.loaded_plugins()
    result.unchecked += unloaded_rules(plugins, settings) if "validation" in options.only else []
    footprints = trace_footprints(inputs, schemas) if plugins.rules else {}
    read = {name for rule in plugins.rules for name in rule.columns}
    columns = {path: [*f.columns, *filter(f.declares, read)] for path, f in footprints.items()}
    # A schema that does not load may be the one that a rule is for.
    if (options.paths is None or options.hook) and not any(f.fault for f in footprints.values()):
        result.unchecked += unused_rules(plugins, columns)
    if not touches_plugins(inputs.tree, plugins, options.paths or []):
        return set()
    return {
        path
        for path, names in columns.items()
        if any(rule.applies_to(dataset_name(path), names) for rule in plugins.rules)
    }


def unloaded_rules(plugins: Loaded, settings: Settings) -> Iterator[Unchecked]:
    """Yield an error for each plugin's rule that the settings turn on, but that is not loaded."""
    for name, severity in settings.severity.items():
        try:
            if severity != "off":
                plugins.require(name, SETTINGS_FILE)
        except SchemaopsError as error:
            yield Unchecked.of(error)


def unused_rules(plugins: Loaded, columns: dict[str, list[str]]) -> Iterator[Unchecked]:
    """Yield the rules that apply to no schema: a failure, unless an installed package has them."""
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
