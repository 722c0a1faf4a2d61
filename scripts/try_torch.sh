#!/usr/bin/env bash
# Shows that Lockstep works with another PyTorch: try_torch.sh PYTHON
# That version's own bugs (status 1) are no failure of ours.
set -euo pipefail
lockstep=$(cd "$(dirname "$0")/.." && pwd)/build/lockstep
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
"$lockstep" fuzz --python "$1" --target torch:aot_eager,torch:inductor,torch:export \
  --programs 40,8,10 --no-shrink --out "$out" || [[ $? -eq 1 ]]
