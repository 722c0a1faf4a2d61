#!/usr/bin/env bash
# Checks everything that needs a GPU. Downloads and builds nothing. See docs/devices.md.
set -uo pipefail
out=$(realpath -m "${1:-$(dirname "$0")/../../build/gpu-check}")
cd "$(dirname "$0")/../.." || exit 3

python=${PYTHON:-python3}
seconds=${SECONDS_PER_CAMPAIGN:-90}
all_steps="device sim-against-gpu sticky-error conform fuzz-cuda memcheck racecheck synccheck fuzz-inductor"
all_steps+=" triton-kernels sim-entries"
steps=${STEPS:-$all_steps}
lockstep=build/lockstep
device_test=build/tests/device_test
gpu_test=build/tests/gpu_test

give_up() {
  echo "tests/gpu/run.sh: $*" >&2
  exit 3
}

[[ $seconds =~ ^[1-9][0-9]*$ ]] || give_up "SECONDS_PER_CAMPAIGN must be a whole number above 0."
for name in $steps; do
  [[ " $all_steps " == *" $name "* ]] || give_up "there is no step '$name'. Steps: $all_steps"
done
"$python" -c '' || give_up "$python does not run. Set PYTHON to one that has a CUDA build of PyTorch."
for binary in $lockstep $device_test $gpu_test; do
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
sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer)

if ! $device_test --gtest_filter='*EveryThread*/gpu' >"$out/probe.log" 2>&1; then
  cat "$out/probe.log" >&2
  give_up "a first kernel does not run on the GPU."
fi
$lockstep doctor --python "$python" | tee "$out/doctor.log"

failed=0
: >"$out/results.txt"

# Written as they come, so that a run which is cut short leaves its results.
record() {
  [ "$2" = FAILED ] && failed=1
  printf '%-16s %-7s %s\n' "$@" >>"$out/results.txt"
}

# logged COMMAND...: runs it for the step $name. A kernel that never ends must not stop the rest.
logged() {
  timeout --foreground --kill-after=30 $((600 + 2 * seconds)) "$@" >"$out/$name.log" 2>&1
  status=$?
  tail -n 15 "$out/$name.log"
  note="exit $status, $((SECONDS - start)) s"
  return $status
}

# google_test FILTER COMMAND...: GoogleTest passes when its filter matches nothing, but this fails.
google_test() {
  logged "${@:2}" --gtest_brief=1 --gtest_filter="$1" && grep -q 'PASSED  \] [1-9]' "$out/$name.log"
}

# campaign WORST OPTION...: passes if the exit status is at most WORST and most programs agree.
campaign() {
  rm -rf "${out:?}/$name"
  logged $lockstep fuzz --device gpu --seed 1 --time "${seconds}s" --out "$out/$name" "${@:2}"
  ((status <= $1)) && note+=$("$python" -c '
import json, sys
summary = json.load(open(sys.argv[1]))
programs, agree = summary["programs"], summary["verdicts"]["agree"]
rate = programs / summary["wall_seconds"]
print(f", {agree} of {programs} programs agree, {rate:.2f} programs a second")
sys.exit(2 * agree <= programs)
' "$out/$name/summary.json")
}

# Triton's kernels must agree with eager on each device, and give the same results on both.
triton_kernels() {
  local device
  for device in sim gpu; do
    rm -rf "${out:?}/$name-$device"
    logged $lockstep check tests/gpu/triton/kernels.py --device $device --python "$python" \
      --out "$out/$name-$device" -- "$out/$device.pt" || return
  done
  logged "$python" tests/gpu/triton/compare.py "$out/sim.pt" "$out/gpu.pt"
}

# Each entry that was found on sim must show on the GPU too, unless a GPU may hide its kernel's fault.
sim_entries() {
  local file refuted=() confirmed=0
  for file in $(grep -lzE 'name: "torch:inductor"[^}]*device: "sim"' corpus/entries/*/finding.txtpb); do
    logged $lockstep replay "${file%/*}" --target torch:inductor --device gpu --python "$python" \
      --memory 16384
    cat "$out/$name.log" >>"$out/$name-all.log"
    if ((status == 1)); then
      ((++confirmed))
    elif ((status != 0)) || ! grep -q KernelFault "$file"; then
      refuted+=("$(basename "${file%/*}")")
    fi
  done
  note="$confirmed confirmed; not confirmed: ${refuted[*]:-none}"
  ((confirmed > 0 && ${#refuted[@]} == 0))
}

run_step() {
  case $name in
    device) google_test '*/gpu:SimAgainstGpu.*' $device_test ;;
    sim-against-gpu) google_test 'SimAgainstGpu.*' $gpu_test ;;
    sticky-error) google_test 'OnGpu.AStickyError*' $gpu_test ;;
    conform) logged $lockstep conform --target cuda --device gpu --out "$out/conform" ;;
    fuzz-cuda) campaign 0 --target cuda ;;
    # In one process, since workers end by SIGKILL. The `gpu` device checks every API call itself.
    *check)
      google_test 'OnGpu.GeneratedPrograms*' "$sanitizer" --tool "$name" --error-exitcode 1 \
        --report-api-errors no $gpu_test
      ;;
    # Exit status 1 is a finding in PyTorch. Each of a worker's three processes maps CUDA's libraries.
    fuzz-inductor) campaign 1 --target torch:inductor --python "$python" --memory 16384 ;;
    triton-kernels) triton_kernels ;;
    sim-entries) sim_entries ;;
  esac
}

for name in $steps; do
  echo "== $name"
  start=$SECONDS
  if [[ $name == *check && -z $sanitizer ]]; then
    record "$name" SKIPPED "compute-sanitizer is not installed"
  elif run_step; then
    record "$name" ok "$note"
  else
    record "$name" FAILED "$note"
  fi
done

echo
cat "$out/results.txt"
exit $failed
