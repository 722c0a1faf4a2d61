"""Small seeded parts of what the README claims."""

import os
import subprocess
import sys

from driver import BINARY, ROOT, SUITE, TORCH

FAMILIES = ["vmap", "custom_ops", "nested", "control_flow", "mutation"]


def test_the_suite_agrees_on_cuda(lockstep):
    lockstep("conform", "--out", "out")
    summary = lockstep.summary("out")
    # An error's smallest program may compute nothing that the bounds decide.
    assert all(c["verdict"] == "agree" or "entries/" in c["name"] for c in summary["cases"])
    assert list(summary["unsupported"]) == ["only PyTorch can run an opaque op, or autocast"]
    passing = [summary["verdicts"][name] for name in ("agree", "inconclusive", "unsupported")]
    assert sum(passing) == summary["programs"]
    assert summary["programs"] >= len(list(SUITE.rglob("*.txtpb")))


def test_random_programs_of_every_family_agree_on_cuda(lockstep):
    lockstep("fuzz", "--programs", 100, "--no-shrink")
    summary = lockstep.summary()
    assert summary["verdicts"]["agree"] == 100
    assert summary["programs_with_gradients"] >= 60
    assert all(summary["families"][family] >= 10 for family in FAMILIES)


def test_the_reference_agrees_with_pytorch_eager(lockstep):
    # The five families would bring PyTorch's own bugs with them. So would as_strided_scatter, whose
    # backward gives the gradient to the elements that were overwritten.
    profile = 'base: "dense" ops { of: ["as_strided_scatter"] weight: 0 }'
    (lockstep.folder / "profile.txtpb").write_text(profile)
    eager = ["--target", "torch:eager", "--python", TORCH, "--jobs", 1]
    lockstep("fuzz", *eager, "--profile", "profile.txtpb", "--programs", 100, "--no-shrink")
    assert lockstep.summary()["verdicts"]["agree"] >= 90


def test_planted_faults_are_found_shrunk_and_replayed():
    bench = [sys.executable, ROOT / "tests/bench/faults/planted_faults.py", "--lockstep", BINARY]
    faults = ["view-write-lost", "batch-reads-first-entry", "overwrite-loses-write"]
    faults += ["buffer-reused-early", "wrong-tail-mask"]
    done = subprocess.run(
        [*bench, "--seeds=1", "--time=10m", *faults], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    rows = [line.split() for line in done.stdout.splitlines()[1 : 1 + len(faults)]]
    assert max(int(row[5]) for row in rows) <= 5
    assert len({row[6] for row in rows}) == len(faults), "each is in another pass"


def test_a_buried_inductor_bug_shrinks_to_a_reproducer(lockstep):
    big = ROOT / "examples/buried_bug.txtpb"
    inductor = ["--target", "torch:inductor", "--python", TORCH, "--jobs", 1]
    lockstep("replay", big)
    assert "from 24 ops" in lockstep("shrink", big, *inductor, "-o", "small.txtpb")
    lockstep("replay", "small.txtpb", *inductor, "--out", "out", status=1)
    (finding,) = lockstep.summary("out")["findings"]
    assert (finding["kind"], finding["direction"]) == ("gradient", "backward")
    assert finding["stage"] == "inductor"
    assert finding["ops"] <= 3
    folder = lockstep.folder / "out/findings" / finding["id"]
    assert "PyTorch eager" in (folder / "report.md").read_text()
    assert "AssertionError" in lockstep(folder / "repro.py", binary=TORCH, status=1)


def test_the_installed_binary_works_outside_the_checkout(lockstep):
    subprocess.run(["cmake", "--install", BINARY.parent, "--prefix", lockstep.folder], check=True)
    installed = lockstep.folder / "bin/lockstep"
    # With no CUDA Toolkit, NVRTC is only in the checkout.
    wheels = ":".join(map(str, ROOT.glob(".deps/cuda/nvidia/*/lib")))
    lockstep.environment.setdefault("LOCKSTEP_CUDA_LIBS", wheels)
    assert "3 agree" in lockstep("fuzz", "--programs", 3, binary=installed)
    assert "1 agree" in lockstep("conform", "--filter", "known_bugs/any_uint8", binary=installed)
    assert os.access(lockstep.folder / "bin/lockstep-dask", os.X_OK)
