#!/usr/bin/env bash
# The step of action.yml that fuzzes. Its inputs come as variables, so that they stay text.
set -uo pipefail
arguments=(fuzz --target "$TARGET" --time "$DURATION" --out "$OUT")
[[ -z $CORPUS ]] || arguments+=(--corpus "$CORPUS")
while read -r option; do
  [[ -z $option ]] || arguments+=("$option")
done <<<"${OPTIONS//$'\r'/}"

started=$(mktemp)
"$(dirname "$0")/../run" "${arguments[@]}"
status=$?
echo "status=$status" >>"$GITHUB_OUTPUT"

# A folder kept from an earlier run has a summary too.
if [[ $OUT/summary.md -nt $started ]]; then
  cat "$OUT/summary.md" >>"$GITHUB_STEP_SUMMARY"
  [[ $status -ne 1 || $FAIL_ON_FINDINGS != false ]] || status=0
else
  echo "Lockstep tested nothing, and ended with status $status. The log says why." >>"$GITHUB_STEP_SUMMARY"
fi
rm "$started"
exit "$status"
