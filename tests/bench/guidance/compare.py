"""Compares guided with unguided fuzzing of the cuda target, at equal CPU time.

Needs build/lockstep and build-guided/compiler_fuzzer; `./run fuzz --guided --programs 1` builds
both. Every run starts from an empty corpus.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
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


@dataclass
class Coverage:
    programs: int
    # For each file of the passes, its summary from llvm-cov.
    files: dict[str, dict[str, dict[str, int]]]

    def share(self, unit: str) -> str:
        covered, count = (
            sum(summary[unit][key] for summary in self.files.values())
            for key in ("covered", "count")
        )
        return f"{covered} of {count} {unit} ({covered / count:.1%})"


def measure_coverage(mode: str, seconds: float, seed: int) -> Coverage:
    with tempfile.TemporaryDirectory() as scratch:
        raw, merged = Path(scratch, "counts.profraw"), Path(scratch, "counts.profdata")
        flags = [f"--cpu_seconds={seconds}", f"-seed={seed}", f"-artifact_prefix={scratch}/"]
        if mode == "unguided":
            flags.append("--unguided=1")
        said = output_of(FUZZER, *flags, env={**os.environ, "LLVM_PROFILE_FILE": str(raw)})
        output_of("llvm-profdata-19", "merge", raw, "-o", merged)
        report = output_of(
            "llvm-cov-19", "export", "-summary-only", FUZZER, "-instr-profile", merged
        )
    # ccache may hold objects from another checkout. A header then shows under two paths, and the
    # copy of an inline function that was not linked counts as missed.
    files = sorted(
        json.loads(report)["data"][0]["files"], key=lambda f: f["summary"]["lines"]["covered"]
    )
    return Coverage(
        programs=sum(int(line[4:]) for line in said.splitlines() if line.startswith("ran ")),
        files={
            file["filename"].split("compiled/cuda/")[1]: file["summary"]
            for file in files
            if is_pass(file["filename"])
        },
    )


def is_pass(path: str) -> bool:
    return "compiled/cuda/" in path and not any(part in path for part in NOT_PASSES)


def seconds_to_find(mode: str, fault: str, limit: float, seed: int) -> float:
    """CPU seconds, child processes included, to the first confirmed finding; infinity if over."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [str(LOCKSTEP), "fuzz", "--inject", fault, "--seed", str(seed), "--jobs", "1"]
        # --time is by the clock, which runs faster than the CPU time of a busy machine.
        command += ["--time", f"{2 * limit}s", "--max-findings", "1", "--no-shrink"]
        command += ["--out", f"{scratch}/out"]
        if mode == "guided":
            command += ["--guided", "--guided-corpus", f"{scratch}/corpus"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode > 1:
            raise SystemExit(result.stderr)
        summary = json.loads(Path(scratch, "out/summary.json").read_text())
    seconds = float(summary["cpu_seconds"])
    return seconds if summary["findings"] and seconds <= limit else math.inf


def compare_coverage(seconds: float, seed: int, by_file: bool) -> None:
    for mode in MODES:
        coverage = measure_coverage(mode, seconds, seed)
        print(
            f"{mode:9} {coverage.share('lines')}, {coverage.share('branches')}; "
            f"{coverage.programs} programs in {seconds:g} CPU s",
            flush=True,
        )
        for name, summary in sorted(coverage.files.items()):
            missed = summary["lines"]["count"] - summary["lines"]["covered"]
            if by_file and missed > 0:
                print(f"    {missed:4} missed in {name}")


def compare_faults(faults: list[str], limit: float, seed: int) -> None:
    times: dict[str, list[float]] = {mode: [] for mode in MODES}
    print(f"{'CPU seconds to find':40}" + "".join(f"{mode:>10}" for mode in MODES))
    for fault in faults:
        row = f"{fault:40}"
        for mode in MODES:
            seconds = seconds_to_find(mode, fault, limit, seed)
            row += f"{seconds:10.1f}" if seconds <= limit else f"{'missed':>10}"
            times[mode].append(seconds)
        print(row, flush=True)
    for mode, other in zip(MODES, reversed(MODES)):
        found = [seconds for seconds in times[mode] if seconds <= limit]
        sooner = sum(own < others for own, others in zip(times[mode], times[other]))
        print(
            f"{mode:9} found {len(found)} of {len(faults)}, {sooner} of them sooner; median "
            f"{statistics.median(times[mode]):.1f} s, most {max(times[mode]):.1f} s, "
            f"{sum(found):.0f} s in all"
        )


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
