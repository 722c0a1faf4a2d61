"""Measures Lockstep beside a baseline for each of its speed goals. See docs/speed.md.

Exits with 0 if every goal is met, 1 if one is missed, and 3 if a row cannot be measured.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from rows import ROWS
from table import HEADER
from usage import CannotMeasure
from workbench import ROOT, Workbench

# The scale row runs a sixth of them.
FEWEST_PROGRAMS = 6


def absolute(path: str) -> Path:
    """Keeps links: that is how a virtual environment's Python finds its packages."""
    return Path(path).absolute()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}; default: all")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--programs", type=int, default=600, help="for the cuda target (600)")
    parser.add_argument("--torch-programs", type=int, default=100, help="for Inductor (100)")
    for option, default in [
        ("--lockstep", "build/lockstep"),
        ("--python", ".deps/torch/bin/python"),
        ("--nnsmith-python", ".deps/nnsmith/bin/python"),
    ]:
        parser.add_argument(option, type=absolute, default=ROOT / default, help=f"({default})")
    arguments = parser.parse_args()
    if unknown := [row for row in arguments.rows if row not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}; the rows are {', '.join(ROWS)}")
    if arguments.programs < FEWEST_PROGRAMS or arguments.torch_programs < 1:
        parser.error(f"--programs must be at least {FEWEST_PROGRAMS}, and --torch-programs 1")
    return arguments


def main() -> int:
    settings = vars(parse_arguments())
    rows = settings.pop("rows") or list(ROWS)
    status = 0
    print(HEADER, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Workbench(Path(scratch), **settings)
        for row in rows:
            try:
                for line in ROWS[row](bench):
                    print(line, flush=True)
                    status = max(status, int(not line.is_met()))
            except CannotMeasure as error:
                print(f"The row '{row}' was not measured: {error}", flush=True)
                status = 3
    return status


if __name__ == "__main__":
    sys.exit(main())
