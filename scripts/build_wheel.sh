#!/usr/bin/env bash
# Behind ./run wheel. Leaves a manylinux wheel in dist/.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.deps/wheel/bin
plain=$(mktemp -d)
trap 'rm -r "$plain"' EXIT

root=$PWD
source scripts/setup.sh
source scripts/toolchain.sh
options=()
for define in "${toolchain[@]}" LOCKSTEP_WERROR=ON; do options+=("-Ccmake.define.$define"); done
# A folder beside build/, so that ccache serves both.
"$tools/pip" wheel -q --disable-pip-version-check --no-deps -w "$plain" -Cbuild-dir=build-wheel \
  "${options[@]}" .
PATH=$tools:$PATH auditwheel repair -w dist "$plain"/*.whl
