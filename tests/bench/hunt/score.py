#!/usr/bin/env python3
"""Scores a hunt: its findings by cause, its false alarms and its cost.

    tests/bench/hunt/score.py OUT [--python PYTHON]

OUT is the output folder of `lockstep fuzz`; docs/findings.md gives the command. causes.json holds
the model-labelled judgement of each finding. With --python, each reproducer runs too, and must
fail. The exit status is 1 if a finding is unjudged or a false alarm, or if a reproducer passes.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

CAUSES = Path(__file__).with_name("causes.json")
WRONG_NUMBERS = ("value", "mutation", "gradient")


def passing_reproducers(out: Path, ids: list[str], python: str) -> list[str]:
    passing = []
    for name in ids:
        script = (out / "findings" / name / "repro.py").resolve()
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run([python, script], cwd=folder, capture_output=True)
        if done.returncode != 1:
            passing.append(name)
    return passing


def score(summary: dict[str, Any], causes: list[dict[str, Any]]) -> dict[str, Any]:
    findings = {finding["id"]: finding for finding in summary["findings"]}
    met = [
        (cause, found)
        for cause in causes
        if (found := [findings[name] for name in cause["findings"] if name in findings])
    ]
    real = [(cause, found) for cause, found in met if not cause.get("false_alarm")]
    judged = {name for cause in causes for name in cause["findings"]}
    return {
        "programs": {run["target"]: run["programs"] for run in summary["runs"]},
        "CPU hours": round(summary["cpu_seconds"] / 3600, 2),
        "findings": len(findings),
        "distinct bugs": len(real),
        "silent wrong numbers": sum(
            any(finding["kind"] in WRONG_NUMBERS for finding in found) for _, found in real
        ),
        "families": sorted({family for cause, _ in real for family in cause["families"]}),
        "causes with over two findings": [cause["what"] for cause, found in real if len(found) > 2],
        "median ops": statistics.median([finding["ops"] for finding in findings.values()] or [0]),
        "false alarms": [
            finding["id"] for cause, found in met if cause.get("false_alarm") for finding in found
        ],
        "unjudged": sorted(findings.keys() - judged),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--python", help="a Python that has PyTorch")
    options = parser.parse_args()
    if not (options.out / "summary.json").exists():
        parser.error(f"{options.out} is not an output folder: it has no summary.json")
    summary = json.loads((options.out / "summary.json").read_text())
    figures = score(summary, json.loads(CAUSES.read_text()))
    problems = figures["false alarms"] + figures["unjudged"]
    if options.python:
        ids = [finding["id"] for finding in summary["findings"] if finding["status"] != "flaky"]
        python = str(Path(options.python).absolute()) if "/" in options.python else options.python
        figures["reproducers that pass"] = passing_reproducers(options.out, ids, python)
        problems += figures["reproducers that pass"]
    for name, value in figures.items():
        print(f"{name}: {value}")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
