"""A small seeded part of tests/bench/faults/planted_faults.py."""

import subprocess
import sys

from driver import BINARY, ROOT

# One each in the frontend, a pass, a kernel and a cuBLAS call.
FAULTS = ["view-write-lost", "buffer-reused-early", "wrong-tail-mask", "gemm-transpose-flag"]


def test_plain_fuzzing_finds_and_shrinks_a_fault_in_each_layer():
    benchmark = ROOT / "tests/bench/faults/planted_faults.py"
    command = [sys.executable, benchmark, "--seeds", "1", "--time", "10m", *FAULTS]
    command += ["--lockstep", BINARY]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "4 of 4 passed" in run.stdout
