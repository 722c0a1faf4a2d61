#!/usr/bin/env python3
"""Whether two planted faults each get a finding, and whether triage names each fault's pass.

    tests/bench/faults/fault_pairs.py pairs [--count 50] [--seed 1]
    tests/bench/faults/fault_pairs.py culprits

A fault of a pair has its finding if some finding's program fails with that fault alone, and agrees
with the other alone. A pair is fuzzed, with more programs each time, until both have one.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[3]
PROGRAMS = (25, 100, 400, 1600)


def passes_of_faults():
    text = "".join(path.read_text() for path in sorted(ROOT.glob("compiled/cuda/*/planted/*.h")))
    return dict(re.findall(r'Fault k\w+\{\s*"([\w-]+)",\s*"(\w+)"', text))


def run(options, *arguments):
    command = [options.lockstep, *map(str, arguments), "--jobs", "1", "--corpus", "/nonexistent"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1, 4):
        sys.exit(done.stderr)
    return done.returncode


def fuzz(options, faults, out, *more):
    run(options, "fuzz", "--inject", ",".join(faults), "--seed", options.seed, "--out", out, *more)
    return json.loads((out / "summary.json").read_text())


def try_pair(options, pair, out):
    shown_by = {}
    for programs in PROGRAMS:
        findings = fuzz(options, pair, out, "--programs", programs)["findings"]
        for name in {finding["id"] for finding in findings} - shown_by.keys():
            folder = out / "findings" / name
            shown_by[name] = [f for f in pair if run(options, "replay", folder, "--inject", f) == 1]
        if passed := all([fault] in shown_by.values() for fault in pair):
            break
    print(*pair, f"{programs} programs, {len(findings)} findings", passed or "MISSED", flush=True)
    return passed


def try_culprit(options, fault, wanted, out):
    findings = fuzz(options, [fault], out, "--max-findings", 1, "--time", "60s")["findings"]
    culprit = findings[0]["culprit"] if findings else "NOT FOUND"
    passed = culprit.split(":")[0] == wanted
    print(f"{fault:32} {culprit:40}", passed or f"EXPECTED {wanted}", flush=True)
    return passed


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["pairs", "culprits"])
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lockstep", default=ROOT / "build/lockstep")
    options = parser.parse_args()
    passes = passes_of_faults()
    draw = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as name:
        if options.what == "pairs":
            pairs = [draw.sample(sorted(passes), 2) for _ in range(options.count)]
            results = [try_pair(options, p, Path(name, str(i))) for i, p in enumerate(pairs)]
        else:
            results = [try_culprit(options, *item, Path(name, item[0])) for item in passes.items()]
    print(f"\n{sum(results)} of {len(results)} passed.")


if __name__ == "__main__":
    main()
