"""The workflow that `schemaops install` writes."""

import re

from jinja2 import Environment, StrictUndefined

from schemaops.core.resources import TEMPLATES
from schemaops.schema.yamltext.write import scalar

_ON_GITHUB = re.compile(
    r"(?:\w+://)?(?:[^@/]+@)?(?:github\.[\w.-]+|[\w.-]+\.ghe\.com)(?::\d+)?[:/]"
    r"([\w.-]+/[\w.-]+?)(?:\.git)?/?"
)


def workflow_text(
    url: str, revision: str, warn_only: bool = False, dvc: bool = False, branch: str = "main"
) -> str:
    """Render the workflow. `url` and `revision` name the repository that holds the Action."""
    # Other delimiters, since GitHub's expressions use Jinja's.
    environment = Environment(
        variable_start_string="<<",
        variable_end_string=">>",
        line_statement_prefix="#%",
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    on_github = _ON_GITHUB.fullmatch(url)
    return environment.from_string((TEMPLATES / "workflow.yml").read_text("utf-8")).render(
        action=on_github and scalar(f"{on_github[1]}@{revision}"),
        url=not on_github and scalar(url),
        revision=scalar(revision),
        branch=scalar(branch),
        warn_only=warn_only,
        dvc=dvc,
    )
