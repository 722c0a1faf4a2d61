#!/usr/bin/env python3
"""How soon plain fuzzing finds each planted fault, and what it shrinks to.

    tests/bench/faults/planted_faults.py [--seeds 1,2,3] [--time 60s] [FAULT...]

A fault passes if it is found, and its shrunk program replays with status 1 with the fault and 0
without. The exit status is 1 if any does not.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROW = "{:34} {:>4} {:>8} {:>9} {:>9} {:>4}  {:14} {:10} {:>4} {:>7}"


@dataclass
class Result:
    programs: int
    find_seconds: float
    total_seconds: float = 0
    ops: int | None = None
    stage: str = "NOT FOUND"
    kind: str = ""
    with_fault: int | None = None
    without_fault: int | None = None

    @property
    def passed(self):
        return (self.with_fault, self.without_fault) == (1, 0)


def measure(lockstep, fault, seed, fuzz_options):
    def run(*arguments):
        command = [lockstep, *map(str, arguments), "--jobs", "1", "--corpus", scratch / "none"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode > 1:
            sys.exit(done.stderr)
        return done.returncode

    def fuzz(*options):
        run("fuzz", "--inject", fault, "--seed", seed, "--max-findings", 1, "--out", out, *options)
        return json.loads((out / "summary.json").read_text())

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        out = scratch / "out"
        search = fuzz("--no-shrink", *fuzz_options)
        result = Result(search["programs"], search["cpu_seconds"])
        if not search["findings"]:
            return result
        # A shard of one program goes straight to the one that showed the fault.
        count = result.programs
        shrunk = fuzz("--programs", count, "--shard", f"{count - 1}/{count}", *fuzz_options[:2])
        finding = shrunk["findings"][0]
        result.total_seconds = result.find_seconds + shrunk["cpu_seconds"]
        result.ops, result.stage, result.kind = finding["ops"], finding["stage"], finding["kind"]
        folder = out / "findings" / finding["id"]
        result.with_fault = run("replay", folder, "--inject", fault)
        result.without_fault = run("replay", folder)
        return result


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("faults", nargs="*", metavar="FAULT", help="default: all")
    parser.add_argument("--seeds", default="1,2,3")
    parser.add_argument("--time", default="60s", help="for each search")
    parser.add_argument("--profile", default="default")
    parser.add_argument("--lockstep", default=Path(__file__).parents[3] / "build/lockstep")
    options = parser.parse_args()
    listing = subprocess.check_output([options.lockstep, "fuzz", "--inject", "list"], text=True)

    titles = "fault", "seed", "programs", "CPU s", "+shrink", "ops", "stage", "kind", "with"
    print(ROW.format(*titles, "without"))
    results = []
    for fault in options.faults or listing.split():
        for seed in options.seeds.split(","):
            fuzz_options = ["--profile", options.profile, "--time", options.time]
            r = measure(options.lockstep, fault, seed, fuzz_options)
            results.append(r)
            seconds = f"{r.find_seconds:.1f}", f"{r.total_seconds:.1f}"
            rest = r.ops, r.stage, r.kind, r.with_fault, r.without_fault
            cells = ["-" if cell is None else cell for cell in rest]
            print(ROW.format(fault, seed, r.programs, *seconds, *cells), flush=True)

    passed = [r for r in results if r.passed]
    print(f"\n{len(passed)} of {len(results)} passed.")
    if passed:
        seconds, ops = [r.find_seconds for r in passed], [r.ops for r in passed]
        print(
            f"CPU seconds to find: median {statistics.median(seconds):.1f}, most {max(seconds):.1f}"
        )
        print(f"Ops after shrinking: median {statistics.median(ops):g}, most {max(ops)}")
    return int(len(passed) < len(results))


if __name__ == "__main__":
    sys.exit(main())
