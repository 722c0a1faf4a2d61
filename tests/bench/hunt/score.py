#!/usr/bin/env python3
"""Scores a campaign: its findings by cause, and its time on known bugs.

    tests/bench/hunt/score.py OUT [--python PYTHON]

OUT is the output folder of `lockstep fuzz`; docs/findings.md gives the command. A finding's cause
is the model-labelled note of its entry, in the corpus or in recorded/. With --python, each
reproducer runs too, and must fail. The exit status is 1 if a finding has no label, or if a
reproducer passes.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
LABELLED = [HERE.parents[2] / "corpus/entries", HERE / "recorded"]
WRONG_NUMBERS = ("value", "mutation", "gradient")


def labels() -> dict[str, str]:
    files = [path for folder in LABELLED for path in folder.glob("*/finding.txtpb")]
    notes = {path.parent.name: re.search('(?m)^note: "(.*)"', path.read_text()) for path in files}
    return {name: note[1] for name, note in notes.items() if note}


def passing_reproducers(out: Path, ids: list[str], python: str) -> list[str]:
    passing = []
    for name in ids:
        script = (out / "findings" / name / "repro.py").resolve()
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run([python, script], cwd=folder, capture_output=True)
        if done.returncode != 1:
            passing.append(name)
    return passing


def score(summary: dict[str, Any], results: str) -> dict[str, Any]:
    cause_of = labels()
    findings = [f for f in summary["findings"] if f["status"] in ("new", "known")]
    causes: dict[str, list[dict[str, Any]]] = {}
    for finding in findings:
        causes.setdefault(cause_of.get(finding["id"], finding["id"]), []).append(finding)
    on_known = sum(map(float, re.findall(r"known_seconds: (\S+)", results)))
    return {
        "programs": {run["target"]: run["programs"] for run in summary["runs"]},
        "CPU minutes": round(summary["cpu_seconds"] / 60, 1),
        "findings": len(findings),
        "causes": len(causes),
        "findings a cause": round(len(findings) / max(len(causes), 1), 2),
        "causes of silent wrong numbers": sum(
            any(finding["kind"] in WRONG_NUMBERS for finding in found) for found in causes.values()
        ),
        "causes with several findings": [cause for cause, found in causes.items() if found[1:]],
        "share of time on known bugs": round(on_known / summary["wall_seconds"], 3),
        "unlabelled": [finding["id"] for finding in findings if finding["id"] not in cause_of],
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--python", help="a Python that has PyTorch")
    options = parser.parse_args()
    if not (options.out / "summary.json").exists():
        parser.error(f"{options.out} is not an output folder: it has no summary.json")
    summary = json.loads((options.out / "summary.json").read_text())
    figures = score(summary, (options.out / "results.txtpb").read_text())
    problems = list(figures["unlabelled"])
    if options.python:
        ids = [finding["id"] for finding in summary["findings"] if finding["status"] == "new"]
        python = str(Path(options.python).absolute()) if "/" in options.python else options.python
        figures["reproducers that pass"] = passing_reproducers(options.out, ids, python)
        problems += figures["reproducers that pass"]
    for name, value in figures.items():
        print(f"{name}: {value}")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
