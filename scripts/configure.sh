#!/usr/bin/env bash
# Configures a build folder with the project's toolchain: configure.sh FOLDER [cmake option...]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$1
shift
# Relative paths let checkouts in different places share one ccache.
launcher="env;CCACHE_BASEDIR=$root;CCACHE_NOHASHDIR=1;CCACHE_PCH_EXTSUM=1"
launcher+=";CCACHE_SLOPPINESS=pch_defines,time_macros;ccache"
cmake -S "$root" -B "$folder" -G Ninja --log-level=WARNING \
  -DCMAKE_CXX_COMPILER=clang++-19 \
  -DCMAKE_CXX_COMPILER_LAUNCHER="$launcher" \
  -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld-19 \
  "$@" >/dev/null
