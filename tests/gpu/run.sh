#!/usr/bin/env bash
# Checks everything that needs a GPU. Downloads and builds nothing. See docs/devices.md.
set -uo pipefail
cd "$(dirname "$0")/../.." || exit 3

out=${1:-build/gpu-check}
python=${PYTHON:-python3}
seconds=${SECONDS_PER_CAMPAIGN:-90}
lockstep=build/lockstep
device_test=build/tests/device_test

give_up() {
  echo "tests/gpu/run.sh: $*" >&2
  exit 3
}

for binary in $lockstep $device_test; do
  [ -x "$binary" ] || give_up "$binary is missing. Build it with ./run test and copy it here."
done
mkdir -p "$out" || exit 3

# A CUDA build of PyTorch brings an NVRTC and a cuBLAS that suit this machine's driver.
wheels=$("$python" -c '
import nvidia, pathlib
print(":".join(str(lib) for root in nvidia.__path__ for lib in pathlib.Path(root).glob("*/lib")))
' 2>/dev/null)
export LOCKSTEP_CUDA_LIBS=${LOCKSTEP_CUDA_LIBS:-}:$wheels
export LOCKSTEP_REQUIRE_GPU=1

if ! $device_test --gtest_filter='*EveryThread*/gpu' >"$out/probe.log" 2>&1; then
  cat "$out/probe.log" >&2
  give_up "a first kernel does not run on the GPU."
fi
$lockstep doctor | tee "$out/doctor.log"

results=()
failed=0
elapsed=0

# step NAME WORST COMMAND...: passes if the command's exit status is at most WORST.
step() {
  local name=$1 worst=$2 start=$SECONDS status verdict=ok
  shift 2
  echo "== $name"
  "$@" >"$out/$name.log" 2>&1
  status=$?
  elapsed=$((SECONDS - start))
  if ((status > worst)); then
    verdict=FAILED
    failed=1
  fi
  tail -n 15 "$out/$name.log"
  results+=("$(printf '%-22s %-7s exit %d, %d s' "$name" $verdict $status $elapsed)")
}

# campaign NAME WORST OPTION...: a step that fuzzes, and reports its speed.
campaign() {
  local name=$1 worst=$2
  shift 2
  rm -f "$out/$name/summary.json"
  step "$name" "$worst" $lockstep fuzz --device gpu --seed 1 --time "${seconds}s" \
    --out "$out/$name" "$@"
  results[-1]+=$("$python" -c '
import json, sys
programs = json.load(open(sys.argv[1]))["programs"]
print(f", {programs} programs, {programs / max(1, int(sys.argv[2])):.2f} a second")
' "$out/$name/summary.json" $elapsed 2>/dev/null)
}

step sim-against-gpu 0 $device_test --gtest_brief=1 --gtest_filter='SimAgainstGpu.*:*/gpu'
step conform 0 $lockstep conform --target cuda --device gpu --out "$out/conform"
campaign fuzz-cuda 0 --target cuda

sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer)
for tool in memcheck racecheck synccheck; do
  if [ -z "$sanitizer" ]; then
    results+=("$(printf '%-22s %-7s compute-sanitizer is not installed' $tool SKIPPED)")
    continue
  fi
  step $tool 0 "$sanitizer" --tool $tool --target-processes all --error-exitcode 1 \
    $lockstep fuzz --target cuda --device gpu --seed 2 --programs 30 --jobs 1 --out "$out/$tool"
done

# Exit status 1 here is a finding in PyTorch, not a failure of Lockstep.
campaign fuzz-inductor 1 --target torch:inductor --python "$python"

echo
printf '%s\n' "${results[@]}" | tee "$out/results.txt"
exit $failed
