#!/usr/bin/env bash
# Mark the checkout as safe for git in a container job, where another user owns it.
# actions/checkout does the same, but only for its own step.
set -euo pipefail

[[ $(git rev-parse 2>&1) == *safe.directory* ]] || exit 0

root=$(pwd -P)
until [ -e "$root/.git" ] || [ "$root" = / ]; do root=$(dirname "$root"); done
# Before 2.38, git does not read this setting from the environment.
if [[ $root/ == "$(cd "$GITHUB_WORKSPACE" && pwd -P)"/* ]]; then
  git config --global --add safe.directory "$root"
fi
