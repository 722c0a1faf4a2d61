#!/usr/bin/env bash
# Configures a build folder with the project's toolchain: configure.sh FOLDER [cmake option...]
set -euo pipefail
folder=$(realpath -m "$1")
shift
cd "$(dirname "$0")/.."
root=$PWD
source scripts/setup.sh
source scripts/toolchain.sh
cmake -S . -B "$folder" -G Ninja --log-level=WARNING "${toolchain[@]/#/-D}" "$@" >/dev/null
