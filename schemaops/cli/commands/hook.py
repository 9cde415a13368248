"""The `hook` command: check what a commit touches."""

import os

import click

from schemaops.cli import options
from schemaops.cli.progress_bar import progress_bar
from schemaops.core.plugins import Plugins
from schemaops.git.repo import Repo


# pre-commit puts no `--` before the file names, and one may start with a dash.
@click.command(
    "hook", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@click.argument("files", nargs=-1, type=click.UNPROCESSED)
@options.only
@options.strict
@click.option("--warn-only", is_flag=True, help="Show findings, but never block the commit.")
@click.option("--staged", is_flag=True, help="Judge what is staged, as during a commit.")
@options.no_cache
@options.plugin
def command(
    files: tuple[str, ...],
    only: tuple[str, ...],
    strict: bool,
    warn_only: bool,
    staged: bool,
    no_cache: bool,
    plugins: Plugins,
) -> int:
    """Check what a commit touches. This is what the git hooks run.

    \b
    Example:
      schemaops hook --staged
    """
    for name in files:
        if name.startswith("-") and not os.path.lexists(name):
            raise click.NoSuchOption(name)
    repo = Repo()
    from schemaops.cli import output
    from schemaops.core.text import inert
    from schemaops.run.commit import check_commit, exit_code
    from schemaops.run.options import Options

    named = [options.inside(repo, name) for name in files]
    asked = Options(only=only, strict=strict, cache=not no_cache, plugins=plugins)
    with progress_bar():
        result, oversights = check_commit(repo, named, staged, asked)
    output.show(result, strict=strict, quiet=True)
    for oversight in oversights:
        output.warn(inert(oversight))
    code = exit_code(result, strict)
    if code and warn_only:
        print("Not blocking the commit, since the hook has `--warn-only`.")
    return 0 if warn_only else code
