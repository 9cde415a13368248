"""The Action's steps. They share a folder, which is also uploaded as the artifact."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from schemaops.core.errors import SchemaopsError
from schemaops.core.plugins import Plugins
from schemaops.core.text import inert
from schemaops.findings import Result, Unchecked
from schemaops.git.atomic import write_file
from schemaops.git.repo import Repo
from schemaops.git.trees import RefTree, Tree
from schemaops.integrations.github import data
from schemaops.integrations.github.base import History, find_base
from schemaops.integrations.github.client import Client, ForbiddenError
from schemaops.integrations.github.comment import needs_comment, upsert_comment
from schemaops.integrations.github.job import Job, append_to, comment_key
from schemaops.integrations.github.suggestions import suggest
from schemaops.reports import Style, render
from schemaops.reports.github import command
from schemaops.run.describe import readable_overviews
from schemaops.run.options import Options
from schemaops.run.review import report

T = TypeVar("T")
MAX_ARTIFACT_BYTES = 64 * 2**20
_RESULT, _RUN, _PATCH = "result.json", "run.json", "schemaops.patch"
_PAGES = {"markdown": "report.md", "html": "report.html"}


class Run(msgspec.Struct):
    """Metadata that the review step passes to the comment step. Untrusted if from a fork."""

    pull_request: Annotated[int, msgspec.Meta(ge=1)] | None
    key: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{12}\Z")]
    strict: bool


def review(
    folder: Path,
    base: str,
    only: tuple[str, ...],
    strict: bool,
    name: str,
    plugins: Plugins | None = None,
) -> None:
    """Run the Action's checks, and write the reports that need no token to publish.

    The verdict is a step output, not the exit code.
    """
    job, style = Job.from_environment(), Style(strict)
    # Removed, so that no child process inherits it.
    token = os.environ.pop("SCHEMAOPS_TOKEN", "")
    try:
        tree = Tree(Repo())
        commit = find_base(tree.repo, job, token, base)
        base_tree = RefTree(tree, commit) if commit else None
        options = Options(only=only, base=base_tree, plugins=plugins or Plugins())
        history = History(tree.repo, job.server_url, token)
        # Notebooks are often kept in LFS, and the determinism check reads them.
        code = {p for p in tree.paths if p.endswith(".ipynb")} if "determinism" in only else set()
        trees = [tree, base_tree] if base_tree else [tree]
        named = {path for version in trees for path in data.named_paths(version)}
        for version in trees:
            _fetch_data(version, named | code, history)
        result = report(tree, options)
        if base_tree and _fetch_history(tree, base_tree, result, history):
            result = report(tree, options)
        schemas = [info.path for info in result.datasets]
        style = style._replace(overviews=readable_overviews(tree, schemas, options))
    except SchemaopsError as error:
        result = Result(unchecked=[Unchecked.of(error)])
    result.measurements = [m for m in result.measurements if m.is_finite]
    run = Run(job.field("pull_request", "number"), comment_key(name), strict)
    # The comment only counts old findings, and the HTML page has everything.
    files = {
        file: render(result, format_, style._replace(show_old=format_ == "html"))
        for format_, file in _PAGES.items()
    }
    files |= {_RESULT: result.to_json(), _RUN: msgspec.json.encode(run).decode()}
    if result.patch:
        files[_PATCH] = result.patch
    for file, text in files.items():
        write_file(str(folder / file), text.encode(errors="replace"))
    current = [finding.severity for finding in result.failing(strict=True)]
    outputs = {
        "exit-code": result.exit_code(strict),
        "errors": current.count("error"),
        "warnings": current.count("warning"),
        "base": result.base or "",
        "folder": folder,
        "result": folder / _RESULT,
        "patch": folder / _PATCH if result.patch else "",
    }
    append_to("GITHUB_OUTPUT", "".join(f"{key}={value}\n" for key, value in outputs.items()))
    append_to("GITHUB_STEP_SUMMARY", files[_PAGES["markdown"]])
    resume = os.urandom(16).hex()
    print(f"::stop-commands::{resume}\n{render(result, 'text', style)}::{resume}::")
    print(render(result, "github", style), end="")


def _fetch_data(tree: Tree, patterns: set[str], history: History) -> None:
    """Fetch LFS and DVC data. A failure only warns, since the checks report missing data."""
    with _as_annotation("fetch data from Git LFS"):
        data.fetch_lfs(tree, patterns, history.run_remote)
    if shutil.which("dvc"):
        with _as_annotation("fetch data from DVC"):
            data.pull_dvc(tree, patterns)


def _fetch_history(tree: Tree, base: RefTree, result: Result, history: History) -> bool:
    """Fetch the earlier data versions that the history check lacked. Return False if none."""
    schemas = {info.name: info.path for info in result.datasets}
    lacking = [item for item in result.unchecked if item.check == "history"]
    if lacking:
        with _as_annotation("fetch earlier versions of the data"):
            history.deepen(base.commit)
            for item in lacking:
                schema, snapshot = schemas[item.dataset or ""], item.snapshot or ""
                for version, patterns in data.earlier_versions(tree, base, schema, snapshot):
                    _fetch_data(version, patterns, history)
    return bool(lacking)


def comment(folder: Path, artifact_url: str, with_suggestions: bool) -> None:
    """Comment on the pull request. An error becomes an annotation, and does not fail the job."""
    with _as_annotation("comment"):
        job = Job.from_environment()
        run, result = _read(folder / _RUN, Run), _read(folder / _RESULT, Result)
        if run.pull_request is None:
            return
        client = Client(job.api_url, os.environ.get("SCHEMAOPS_TOKEN", ""))
        head = job.field("pull_request", "head", "sha")
        if job.event_name == "workflow_run":
            _verify(client, job, run.pull_request)
            artifact_url = job.field("workflow_run", "html_url")
        text = render(result, "markdown", Style(run.strict))
        if re.fullmatch(r"https?://[\w.:/-]{1,400}", artifact_url or ""):
            also = " and the patch as a file" if result.patch else ""
            text += f"\n<sub>[The report with charts{also}]({artifact_url})</sub>\n"
        create = needs_comment(result)
        if url := upsert_comment(client, job.repository, run.pull_request, run.key, text, create):
            append_to("GITHUB_OUTPUT", f"comment-url={inert(url)}\n")
        if with_suggestions and create and head:
            with _as_annotation("suggest edits"):
                suggest(client, job.repository, run.pull_request, head, result.patch)


def _read(path: Path, kind: type[T]) -> T:
    try:
        if path.stat().st_size > MAX_ARTIFACT_BYTES:
            raise SchemaopsError(f"This is over {MAX_ARTIFACT_BYTES >> 20} MiB.", path.name)
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, msgspec.MsgspecError):
        raise SchemaopsError("This is missing, or not what the Action wrote.", path.name) from None


def _verify(client: Client, job: Job, number: int) -> None:
    """Raise unless the pull request's head is the checked commit: a fork could name any."""
    head = client.call("GET", f"/repos/{job.repository}/pulls/{number}")["head"]
    checked = job.field("workflow_run", "head_sha"), job.field("workflow_run", "head_branch")
    source = job.field("workflow_run", "head_repository", "id")
    if (head["sha"], head["ref"]) != checked or (head.get("repo") or {}).get("id") != source:
        raise SchemaopsError(f"The head of pull request {number} is not what was checked.")


@contextmanager
def _as_annotation(task: str) -> Iterator[None]:
    """Turn a failure of the task into an annotation."""
    try:
        yield
    except ForbiddenError:
        message = (
            f"The token may not {task}. That is usual for a fork or Dependabot; otherwise give "
            "the job `pull-requests: write`. The report is in the job summary."
        )
        print(command("notice", message), end="")
    except SchemaopsError as error:
        print(command("warning", f"Could not {task}. {error}"), end="")
