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
# A folder beside build/, so that ccache serves both.
settings=(build-dir=build-wheel cmake.define.LOCKSTEP_WERROR=ON "${toolchain[@]/#/cmake.define.}")
# Debian 12's pip lacks the short form, -C.
"$tools/pip" wheel -q --disable-pip-version-check --no-deps -w "$plain" \
  "${settings[@]/#/--config-settings=}" .
PATH=$tools:$PATH auditwheel repair -w dist "$plain"/*.whl
