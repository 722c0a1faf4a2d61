"""Compares guided with unguided fuzzing of the cuda target, at equal CPU time.

Needs build/lockstep and build-guided/compiler_fuzzer; `./run fuzz --guided --programs 1` builds
both. Every run starts from an empty corpus.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
LOCKSTEP = ROOT / "build/lockstep"
FUZZER = ROOT / "build-guided/compiler_fuzzer"
MODES = ("unguided", "guided")
# Planted faults are off, and the host evaluator and the graph's own classes are no passes.
NOT_PASSES = ("/planted/", "/backend/host/", "/backend/graph/", "/cuda_target.cc")


def output_of(*command: object, env: dict[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, env=env, capture_output=True, text=True, check=True).stdout


def line_coverage(mode: str, seconds: float, seed: int) -> dict[str, tuple[int, int]]:
    """Covered and all lines of each file of the passes."""
    with tempfile.TemporaryDirectory() as scratch:
        raw, merged = Path(scratch, "counts.profraw"), Path(scratch, "counts.profdata")
        flags = [f"--cpu_seconds={seconds}", f"-seed={seed}", f"-artifact_prefix={scratch}/"]
        if mode == "unguided":
            flags.append("--unguided=1")
        output_of(FUZZER, *flags, env={**os.environ, "LLVM_PROFILE_FILE": str(raw)})
        output_of("llvm-profdata-19", "merge", raw, "-o", merged)
        report = output_of(
            "llvm-cov-19", "export", "-summary-only", FUZZER, "-instr-profile", merged
        )
    lines = {}
    for file in json.loads(report)["data"][0]["files"]:
        name = file["filename"]
        if "compiled/cuda/" in name and not any(part in name for part in NOT_PASSES):
            counts = file["summary"]["lines"]
            lines[name.split("compiled/cuda/")[1]] = (counts["covered"], counts["count"])
    return lines


def seconds_to_find(mode: str, fault: str, limit: float, seed: int) -> float | None:
    """CPU seconds, child processes included, until the first confirmed finding."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [str(LOCKSTEP), "fuzz", "--inject", fault, "--seed", str(seed), "--jobs", "1"]
        command += ["--time", f"{limit}s", "--max-findings", "1", "--no-shrink", "--strict"]
        command += ["--out", f"{scratch}/out"]
        if mode == "guided":
            command += ["--guided", "--guided-corpus", f"{scratch}/corpus"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode > 1:
            raise SystemExit(result.stderr)
        summary = json.loads(Path(scratch, "out/summary.json").read_text())
    return float(summary["cpu_seconds"]) if summary["findings"] else None


def compare_coverage(seconds: float, seed: int, by_file: bool) -> None:
    for mode in MODES:
        lines = line_coverage(mode, seconds, seed)
        covered, total = (sum(column) for column in zip(*lines.values()))
        print(f"{mode:9} {covered} of {total} lines ({covered / total:.1%}) in {seconds:g} CPU s")
        for name, (hit, count) in lines.items():
            if by_file and hit < count:
                print(f"    {count - hit:4} missed in {name}")


def compare_faults(faults: list[str], limit: float, seed: int) -> None:
    times: dict[str, list[float]] = {mode: [] for mode in MODES}
    print(f"{'CPU seconds to find':40}" + "".join(f"{mode:>10}" for mode in MODES))
    for fault in faults:
        row = f"{fault:40}"
        for mode in MODES:
            seconds = seconds_to_find(mode, fault, limit, seed)
            row += f"{'missed':>10}" if seconds is None else f"{seconds:10.1f}"
            times[mode] += [] if seconds is None else [seconds]
        print(row, flush=True)
    for mode, found in times.items():
        spread = (
            f", median {statistics.median(found):.1f} s, most {max(found):.1f} s" if found else ""
        )
        print(f"{mode:9} found {len(found)} of {len(faults)}{spread}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["coverage", "faults"])
    parser.add_argument("faults", nargs="*", help="default: all")
    parser.add_argument("--seconds", type=float, default=60, help="for each run")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--by-file", action="store_true")
    args = parser.parse_args()
    if args.what == "coverage":
        compare_coverage(args.seconds, args.seed, args.by_file)
    else:
        listed = output_of(LOCKSTEP, "fuzz", "--inject", "list").splitlines()
        compare_faults(args.faults or [line.split()[0] for line in listed], args.seconds, args.seed)


if __name__ == "__main__":
    main()
