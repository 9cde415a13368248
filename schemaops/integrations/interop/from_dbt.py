"""Import a model, seed, snapshot or source table, with its tests, from a dbt properties file."""

import re
from collections.abc import Iterator
from decimal import Decimal

from schemaops.core.text import quote
from schemaops.integrations.interop.draft import ColumnDraft, Draft
from schemaops.integrations.interop.fields import Fields, choose, read_yaml
from schemaops.integrations.interop.json_values import rounded
from schemaops.integrations.interop.patterns import to_full_match

# With any of these, a test no longer says that every row must pass.
_CONDITIONS = ("where", "row_condition", "error_if", "fail_calc", "group_by_columns", "group_by")
_BOOKKEEPING = (
    "name",
    "description",
    "tags",
    "meta",
    "store_failures",
    "limit",
    "warn_if",
)
_SYNONYMS = {
    "expect_column_values_to_not_be_null": "not_null",
    "expect_column_values_to_be_unique": "unique",
    "expect_column_values_to_be_in_set": "accepted_values",
    "expect_column_values_to_not_be_in_set": "not_accepted_values",
    "expect_column_values_to_be_between": "accepted_range",
    "expect_compound_columns_to_be_unique": "unique_combination_of_columns",
    "foreign_key": "relationships",
}


def read(content: bytes, path: str, table: str | None = None) -> Draft:
    root = read_yaml(content, path)
    tables = [t for key in ("models", "seeds", "snapshots") for t in root.sections(key)]
    groups = [(source.text("name"), source) for source in root.sections("sources")]
    sources = {t: (name, source) for name, source in groups for t in source.sections("tables")}
    named = [(fields.name(), fields) for fields in [*tables, *sources]]
    names = [name for name, _ in named]
    for number, (name, fields) in enumerate(named):
        # Sources may have tables of the same name, which `SOURCE.TABLE` tells apart.
        qualified = f"{sources[fields][0]}.{name}" if fields in sources else name
        if qualified == table or names.count(name) > 1:
            named[number] = qualified, fields
    model = choose(root, named, table)
    draft = Draft(root)
    draft.keys["description"] = model.text("description")
    config = model.section("config")
    for prefix, meta in (("", model.section("meta")), ("config.", config.section("meta"))):
        draft.keys["owner"] = meta.text("owner") or draft.keys.get("owner")
        draft.report_unused(meta, f"{prefix}meta.")
    draft.report_unused(config, "config.")
    _read_columns(draft, model)
    for name, test in _tests(model):
        _read_test(draft, draft.columns.get(test.text("column_name") or ""), name, test)
    draft.report_unused(model)
    if model in sources:
        # A table inherits its source's settings, such as `freshness`.
        draft.report_unused(sources[model][1], "source.")
    draft.losses.add("Allowing unlisted columns", why="`schemaops propose` adds them")
    return draft


def _read_columns(draft: Draft, model: Fields) -> None:
    columns = [(fields.name(), fields) for fields in model.sections("columns")]
    # Types come first, since a test may be in another entry for the same column.
    for name, fields in columns:
        if "." in name and any(name.startswith(f"{parent}.") for parent, _ in columns):
            draft.losses.add("The nested field", name, "describe it under its parent's `columns`")
            continue
        with draft.column(name) as column:
            column.set_type(fields.text("data_type"))
            column.set("description", fields.text("description") or None)
            # In dbt a column may hold nulls until a test says otherwise.
            column.set("nullable", True)
    for name, fields in columns:
        if name in draft.columns:
            for test_name, test in _tests(fields):
                _read_test(draft, draft.columns[name], test_name, test)
            fields.drop("quote")
            draft.columns[name].report_unused(fields)


def _tests(holder: Fields) -> Iterator[tuple[str, Fields]]:
    """Yield each test and constraint, with its arguments and settings in one mapping."""
    for key in ("data_tests", "tests", "constraints"):
        for number, item in enumerate(holder.values(key)):
            given = holder.within({item: {}} if isinstance(item, str) else item, key, number)
            name = given.text("type" if key == "constraints" else "test_name")
            if name is None:
                if len(given.names()) != 1:
                    raise given.error("Expected the name of one test here.")
                name = given.names()[0]
                given = given.section(name)
            flat = given.section("arguments").take_rest() | given.section("config").take_rest()
            flat |= given.take_rest()
            yield name, holder.within(flat, key, number)


def _read_test(draft: Draft, column: ColumnDraft | None, written: str, test: Fields) -> None:
    what, owner = f"The test {quote(written)}", column.name if column else None
    name = written.rpartition(".")[2]
    name = _SYNONYMS.get(name, name)
    test.drop(*_BOOKKEEPING)
    if name != "relationships" and test.has_jinja():
        return draft.losses.add(what, owner, "it holds Jinja")
    if "enabled" in test and test.take("enabled") is not True:
        return draft.losses.add(what, owner, "it may be disabled")
    if (test.text("severity") or "error").lower() != "error":
        return draft.losses.add(what, owner, "it only warns, and would be an error here")
    if condition := next((key for key in _CONDITIONS if key in test), None):
        return draft.losses.add(what, owner, f"it has {quote(condition)}")
    if not (_apply(column, name, test) if column else _apply_to_table(draft, name, test)):
        return draft.losses.add(what, owner)
    for key in test.unused():
        draft.losses.add(quote(f"{written}.{key}"), owner)
    return None


def _apply_to_table(draft: Draft, name: str, test: Fields) -> bool:
    if name not in ("unique_combination_of_columns", "primary_key", "unique", "not_null"):
        return False
    keys = ("combination_of_columns", "column_list", "columns")
    names = [str(column) for key in keys for column in test.values(key)]
    if not names or not draft.columns.keys() >= set(names):
        return False
    if name in ("primary_key", "not_null"):
        for column in names:
            _apply(draft.columns[column], name, test)
    else:
        draft.unique_together(names)
    return True


def _apply(column: ColumnDraft, name: str, test: Fields) -> bool:
    match name:
        case "not_null":
            column.set("nullable", False)
        case "primary_key":
            column.set("role", "id")
            column.set("nullable", False)
        case "unique":
            column.set("unique", True)
        case "accepted_values" | "not_accepted_values":
            values = test.values("values") + test.values("value_set")
            if False in (test.take("quote"), test.take("quote_values")):
                values = [_literal(value) for value in values]
                if None in values:
                    return False
            (column.allow if name == "accepted_values" else column.forbid)(values)
        case "accepted_range":
            inclusive = test.take("inclusive", True) and not test.take("strictly")
            for side, key in ((">", "min_value"), ("<", "max_value")):
                bound = test.take(key)
                if bound is not None and _literal(bound) is None:
                    column.lose(f"The bound {quote(bound)}", "it is SQL")
                column.bound(side, _literal(bound), inclusive)
        case "not_null_proportion" if column.keys["nullable"]:
            column.set("max_null_share", rounded(1 - (test.number("at_least") or 0)))
        case "expect_column_values_to_match_regex" if "flags" not in test:
            test.drop("is_raw")
            column.set("pattern", to_full_match(test.text("regex") or ""))
        case "expect_column_value_lengths_to_be_between" | "expect_column_value_lengths_to_equal":
            exact, margin = test.number("value"), 1 if test.take("strictly") else 0
            shortest, longest = test.number("min_value"), test.number("max_value")
            column.set("min_length", exact if shortest is None else shortest + margin)
            column.set("max_length", exact if longest is None else longest - margin)
        case "relationships":
            # The table is the last name in `ref('package', 'model', v='2')` or `source(...)`.
            call = re.sub(r"\b(v|version)\s*=[^,)]*", "", test.text("to") or "")
            targets = re.findall(r"""['"]([^'"]+)['"]""", call)
            fields = test.values("field") + test.values("to_columns")
            if not targets or len(fields) != 1:
                return False
            column.foreign_keys.append(f"{targets[-1]}.{fields[0]}")
        case _:
            return False
    return True


def _literal(sql: object) -> object:
    """Return the value of a SQL number or quoted string, and None for any other expression."""
    if not isinstance(sql, str):
        return sql
    literal = re.fullmatch(r"'([^']*)'|(-?\d{1,38}(?:\.\d+)?)", sql.strip())
    return literal and (Decimal(literal[2]) if literal[2] else literal[1])
