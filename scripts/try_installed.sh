#!/usr/bin/env bash
# Uses an installed Lockstep as a newcomer would, away from the checkout: try_installed.sh VENV
# The environment needs torch and pytest too.
set -euo pipefail
PATH=$(realpath "$1")/bin:$PATH
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp "$(dirname "$0")/../examples/check/train.py" "$folder"
cd "$folder"

# expect STATUSES COMMAND...
expect() {
  local wanted=$1 status=0 start=$SECONDS
  shift
  "$@" || status=$?
  echo "== status $status after $((SECONDS - start)) s: $*"
  [[ $wanted == *$status* ]]
}

cat >test_model.py <<'PYTHON'
import torch


def test_sine():
    torch.compile(torch.sin)(torch.ones(3))
PYTHON

expect 1 lockstep check train.py
expect 0 lockstep fuzz --programs 50
expect "0 1" lockstep fuzz --target torch:inductor --device sim --programs 3 --no-shrink --corpus none
expect 0 lockstep conform --filter family_pairs/
expect 1 lockstep fuzz --inject view-write-lost --max-findings 1 --out planted
expect 1 lockstep replay planted --inject view-write-lost
expect 0 pytest -q --lockstep test_model.py
