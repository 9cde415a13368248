"""The `explain` command: print a rule's manual page."""

import click

from schemaops.cli import options
from schemaops.core.plugins import Plugins
from schemaops.core.rules import PLUGIN_PREFIX, check_of, checks_by_rule, manual_page, summary
from schemaops.core.text import did_you_mean, quote


def _complete(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    return [rule for rule in checks_by_rule() if rule.startswith(start)]


@click.command("explain")
@click.argument("rule", required=False, shell_complete=_complete)
@options.plugin
def command(rule: str | None, plugins: Plugins) -> None:
    """Print a rule's manual page, or list the rules.

    \b
    Example:
      schemaops explain unknown-value
    """
    rules = checks_by_rule()
    if rule is None or rule.startswith(PLUGIN_PREFIX):
        plugins.loaded.require(rule or "")
        rules = rules | {each.name: check_of(each.name) for each in plugins.loaded.rules}
    if rule is None:
        width = max(map(len, rules))
        for name, check in rules.items():
            click.echo(f"{name:{width}}  {check:11}  {summary(name)}")
    elif rule in rules:
        click.echo(f"# {rule} ({rules[rule]})\n\n{manual_page(rule)}", nl=False)
    else:
        advice = did_you_mean(rule, rules) or " `schemaops explain` lists them."
        raise click.UsageError(f"There is no rule {quote(rule)}.{advice}")
