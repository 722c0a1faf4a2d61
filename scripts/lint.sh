#!/usr/bin/env bash
# Behind ./run lint. Runs every check, so that one run shows every complaint.
set -uo pipefail
cd "$(dirname "$0")/.."
tools=.deps/lint/bin
sources() { git ls-files --cached --others --exclude-standard "$@"; }

failed=()
check() {
  local name=$1
  shift
  echo "lint: $name"
  "$@" || failed+=("$name")
}

mapfile -t cpp < <(sources '*.cc' '*.h')
mapfile -t units < <(sources '*.cc')
mapfile -t python < <(sources '*.py' ':!tests/' ':!corpus/entries/')
check clang-format clang-format-19 --dry-run --Werror "${cpp[@]}"
check "ruff check" "$tools/ruff" check --quiet .
check "ruff format" "$tools/ruff" format --quiet --diff .
check mypy "$tools/mypy" "${python[@]}"
check clang-tidy "$tools/python" scripts/tidy.py "${units[@]}"

if [[ ${#failed[@]} -gt 0 ]]; then
  echo "lint: failed: ${failed[*]}"
  exit 1
fi
