"""Run the checks on a repository: find schemas, check data and code, and apply waivers."""

from contextlib import nullcontext
from datetime import date
from functools import partial

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import SOURCE_SUFFIXES, dataset_name
from schemaops.core.progress import PROGRESS
from schemaops.core.settings import Settings, load_settings
from schemaops.core.text import command, listing, no_such
from schemaops.findings import Result, Unchecked
from schemaops.git.cache import Cache, Inputs
from schemaops.git.trees import Tree
from schemaops.run.ignored import IgnoredData
from schemaops.run.options import Options
from schemaops.run.plugins import match_plugins
from schemaops.run.selection import (
    find_schemas,
    select,
    trace_footprints,
    without_namesakes,
)
from schemaops.run.verdict import Judged, waivers_of, with_severities
from schemaops.schema.waivers import Waivers


def run(tree: Tree, options: Options) -> Result:
    cache = Cache(tree.repo.git_dir if options.cache else None)
    today = options.as_of or date.today()
    inputs, result = Inputs(tree, cache, today), Result()
    try:
        settings = load_settings(tree)
        options.loaded_plugins()
    except SchemaopsError as error:
        return Result(unchecked=[Unchecked.of(error)])
    if options.only != ("determinism",):
        _check_datasets(inputs, options, settings, today, result)
    if options.code and not {"determinism", "leakage"}.isdisjoint(options.only):
        _check_code(inputs, options, settings, result)
    cache.close()
    if tree.read_error and not result.exit_code():
        result.unchecked.append(Unchecked.of(tree.read_error))
    return result


def _check_datasets(
    inputs: Inputs, options: Options, settings: Settings, today: date, result: Result
) -> None:
    selected = schemas = find_schemas(inputs.tree, settings)
    ignored = None
    for_plugins = match_plugins(inputs, options, settings, schemas, result)
    if options.paths is not None:
        footprints = trace_footprints(inputs, schemas)
        ignored = IgnoredData(inputs, footprints, options, settings) if options.hook else None
        changed = ignored.not_passed() if ignored else set()
        selected = select(inputs, footprints, options.paths, result, changed | for_plugins)
    selected = without_namesakes(selected, schemas, result)
    _check_data_targets(options, [dataset_name(path) for path in selected])
    base = options.base.commit if options.base else ""
    passed = []
    for number, path in enumerate(selected):
        PROGRESS.start(dataset_name(path), number, len(selected))
        compute = partial(_judge, path, options)
        key = f"dataset {path} {options.only} {options.engine} {bool(options.data)}"
        key += f" {bool(base)} {options.data_diff} {options.hash_rows}"
        # Key on snapshot names only: `--data` paths are never cached, and may hold passwords.
        variant = f"{base} {options.renamed.get(path)} {[*options.data]}"
        variant += options.loaded_plugins().version
        judged = inputs.remembered(key, Judged, compute, variant)
        settled = judged.settled(settings, today, options.only)
        result.extend(settled)
        if settled.exit_code(options.strict) == 0:
            passed.append(path)
    if ignored:
        ignored.passed(passed)


def _check_data_targets(options: Options, names: list[str]) -> None:
    for name, snapshot in options.data:
        if name is None and len(names) != 1:
            example = command("--data", f"{names[0] if names else 'DATASET'}:{snapshot}=FILE")
            raise SchemaopsError(f"There are {len(names)} datasets, so name one: {example}.")
        if name is not None and name not in names:
            raise SchemaopsError(no_such("dataset", name, names))


def _judge(path: str, options: Options, inputs: Inputs) -> Judged:
    from schemaops.schema.load import load_schema

    try:
        file = load_schema(inputs, path, inputs.cache)
    except SchemaopsError as error:
        inputs.forget()
        return Judged(Result(unchecked=[Unchecked.of(error, dataset_name(path))]), Waivers())
    diff_with = options.base if options.data_diff else None
    compares = diff_with or "skew" in options.only
    base = options.base if compares and options.base and options.base.is_file(path) else None
    written = [file.schema.snapshot(name).path for name in file.schema.own_snapshots]
    # Git unpacks a file on one core, while Arrow is imported and today's version is scanned.
    with base.unpacking(path, written) if base else nullcontext():
        from schemaops.run.judge import judge, open_dataset

        result = judge(open_dataset(file, inputs, options), options.only, diff_with)
    if inputs.tree.read_error or (options.base and options.base.read_error):
        inputs.forget()
    return Judged(result, waivers_of(file))


def _check_code(inputs: Inputs, options: Options, settings: Settings, result: Result) -> None:
    tree = inputs.tree
    named = tree.paths if options.paths is None else tree.with_folder_contents(options.paths)
    sources = [
        path
        for path in named
        # Jupyter's checkpoints are stale copies of the notebooks beside them.
        if path.endswith(SOURCE_SUFFIXES) and ".ipynb_checkpoints/" not in path
        if not settings.excludes(path) and tree.is_file(path)
    ]
    # Reading them all from git could download a whole repository.
    if not options.hook and (absent := tree.repo.outside_checkout.intersection(sources)):
        sources = [path for path in sources if path not in absent]
        message = f"The sparse checkout leaves out {listing(sorted(absent), 3)}."
        result.unchecked.append(Unchecked(message=message, check="determinism", cause="skipped"))
    if sources:
        from schemaops.checks.code import check_sources

        PROGRESS.start("source files")
        found = check_sources(inputs, sorted(sources))
        findings = [finding for finding in found.findings if finding.check in options.only]
        found.findings = with_severities(findings, settings)
        result.extend(found)
