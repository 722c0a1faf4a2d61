"""Runs a module of an unpacked copy of this package: python launch.py MODULE [ARG...]."""

import importlib
import sys
from pathlib import Path

if __name__ == "__main__":
    # Off the path again at once, so that none of our modules hides one of the user's.
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    importlib.import_module("lockstep")
    del sys.path[0]
    importlib.import_module(f"lockstep.{sys.argv.pop(1)}").main()
