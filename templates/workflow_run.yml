# Comments on pull requests from forks and Dependabot, whose own runs have a read-only token.
# Copy it to .github/workflows/schemaops-comment.yml on the default branch, and give the last step
# the same `uses` as in schemaops.yml.
#
# This job can write, so it must never check out or run the pull request's code. It reads the
# report as JSON, renders it afresh, and posts it only to the pull request that was checked.
name: schemaops comment

on: # zizmor: ignore[dangerous-triggers] see above
  workflow_run:
    workflows: [schemaops]
    types: [completed]

permissions: {}

concurrency:
  group: schemaops-comment-${{ github.event.workflow_run.head_sha }}

jobs:
  comment:
    name: comment
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion) &&
      (github.event.workflow_run.head_repository.full_name != github.repository ||
      startsWith(github.event.workflow_run.head_branch, 'dependabot/'))
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: read # for the artifact
      pull-requests: write # for the comment
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: schemaops
          path: ${{ runner.temp }}/schemaops-report
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - uses: OWNER/schemaops@REVISION
        with:
          comment-from: ${{ runner.temp }}/schemaops-report
