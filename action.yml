name: schemaops
description: Check ML data and code against their schemas, and report on the pull request.
branding:
  icon: check-square
  color: blue

inputs:
  base:
    description: >-
      The branch or commit to compare with. By default, on `pull_request` it is the test merge's
      first parent, or the merge base if the head was checked out. On `merge_group` it is the
      group's base. On `push` it is the commit before the push or, without one, the merge base with
      the default branch. Other events have no base, so every finding counts.
    default: ''
  only:
    description: The checks to run, separated by commas. By default, all.
    default: ''
  plugins:
    description: Python files with your own rules, one a line. They run as any step's code does.
    default: ''
  strict:
    description: Fail on warnings too.
    default: 'false'
  warn-only:
    description: Report everything, but never fail the job.
    default: 'false'
  comment:
    description: Keep a comment on the pull request. Rate limits are waited out for three minutes.
    default: 'true'
  suggest:
    description: >-
      With the comment, offer the patch as review suggestions. GitHub allows those only on lines in
      the pull request's diff.
    default: 'true'
  name:
    description: Names the artifact and keys the comment. Give each use its own, in a matrix too.
    default: schemaops
  working-directory:
    description: Where the repository was checked out. A container job adds it to `safe.directory`.
    default: .
  python-version:
    description: >-
      The Python to install schemaops in, by default the runner's newest. It must be able to parse
      your code.
    default: 3.x
  python:
    description: A Python that has schemaops installed. By default, the Action installs its own.
    default: ''
  comment-from:
    description: Check nothing, and post the downloaded artifact in this folder. For workflow_run.
    default: ''
  token:
    description: For fetching the base and LFS data, and for commenting.
    default: ${{ github.token }}

outputs:
  exit-code:
    description: 0 for a pass, 1 for errors, 2 if something could not be checked.
    value: ${{ steps.review.outputs.exit-code || '2' }}
  errors:
    description: The number of new or worsened errors.
    value: ${{ steps.review.outputs.errors }}
  warnings:
    description: The number of new or worsened warnings.
    value: ${{ steps.review.outputs.warnings }}
  base:
    description: The commit that was compared with, if any.
    value: ${{ steps.review.outputs.base }}
  result:
    description: The path of the result as JSON. report.md and report.html are beside it.
    value: ${{ steps.review.outputs.result }}
  patch:
    description: The path of the proposed patch, if there is one.
    value: ${{ steps.review.outputs.patch }}
  comment-url:
    description: The address of the comment, if there is one.
    value: ${{ steps.comment.outputs.comment-url }}

runs:
  using: composite
  # Only the last step can fail the job, so that everything is published first and `warn-only` holds.
  steps:
    - name: Let git read the checkout
      if: inputs.comment-from == ''
      continue-on-error: true
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/hooks/action-safe-directory.sh"

    - id: python
      if: inputs.python == ''
      continue-on-error: true
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: install
      name: Install schemaops
      if: steps.python.outcome == 'success'
      continue-on-error: true
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        COMMENT_FROM: ${{ inputs.comment-from }}
      run: bash "$GITHUB_ACTION_PATH/hooks/action-install.sh"

    - id: review
      name: Check
      if: inputs.comment-from == '' && (inputs.python || steps.install.outputs.python)
      continue-on-error: true
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ inputs.python || steps.install.outputs.python }}
        SCHEMAOPS_TOKEN: ${{ inputs.token }}
        BASE: ${{ inputs.base }}
        ONLY: ${{ inputs.only }}
        PLUGINS: ${{ inputs.plugins }}
        STRICT: ${{ inputs.strict }}
        NAME: ${{ inputs.name }}
      run: bash "$GITHUB_ACTION_PATH/hooks/action-review.sh"

    - id: upload
      name: Upload the report and the patch
      if: steps.review.outputs.folder != ''
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.review.outputs.folder }}
        overwrite: true

    - id: comment
      name: Comment
      if: inputs.comment == 'true' && (inputs.comment-from != '' || steps.review.outputs.folder != '')
      continue-on-error: true
      shell: bash
      env:
        PYTHON: ${{ inputs.python || steps.install.outputs.python }}
        SCHEMAOPS_TOKEN: ${{ inputs.token }}
        FOLDER: ${{ inputs.comment-from || steps.review.outputs.folder }}
        ARTIFACT_URL: ${{ steps.upload.outputs.artifact-url }}
        SUGGEST: ${{ inputs.suggest }}
      run: bash "$GITHUB_ACTION_PATH/hooks/action-comment.sh"

    - name: Verdict
      shell: bash
      env:
        EXIT_CODE: ${{ steps.review.outputs.exit-code }}
        ONLY_COMMENTED: ${{ inputs.comment-from != '' && steps.comment.outcome != 'failure' }}
        WARN_ONLY: ${{ inputs.warn-only == 'true' }}
      run: |
        if [ -z "$EXIT_CODE" ] && [ "$ONLY_COMMENTED" != true ]; then
          echo "::warning::schemaops could not run. The log of an earlier step has the cause."
          EXIT_CODE=2
        fi
        [ "$WARN_ONLY" = true ] || exit "${EXIT_CODE:-0}"
