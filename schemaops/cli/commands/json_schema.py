"""The `json-schema` command: print the JSON Schema of schema files."""

import click


@click.command("json-schema")
def command() -> None:
    """Print the JSON Schema of schema files, for an editor's completion and hover text.

    \b
    Example:
      schemaops json-schema > .vscode/schemaops.json
    """
    import json

    from schemaops.schema.json_schema import json_schema

    click.echo(json.dumps(json_schema(), indent=2))
