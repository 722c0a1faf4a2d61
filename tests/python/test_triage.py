"""Triage on real compilers: one finding for each bug, its culprit, and its report."""

import os
import re

import pytest
from driver import ROOT, TORCH

PYTORCH = ["--python", TORCH, "--jobs", 1, "--corpus", "corpus"]
PROFILE = 'base: "dense" ops {{ of: {ops} weight: 400 }}'


@pytest.mark.parametrize("backend", ["raising", "wrong"])
def test_each_faulty_op_of_a_backend_is_one_finding(lockstep, backend):
    ops = os.environ.get("FAULTY_OPS", "erf exp tanh").split()
    lockstep.environment["FAULTY_OPS"] = " ".join(ops)
    lockstep.write("profile.txtpb", PROFILE.format(ops=ops))
    target = ["--target", f"torch:backend={backend}"]
    target += ["--preload", ROOT / "tests/python/faulty_backends.py"]
    campaign = ["fuzz", *target, *PYTORCH, "--profile", "profile.txtpb", "--programs", 3 * len(ops)]
    lockstep(*campaign, status=1)
    findings = [f for f in lockstep.summary()["findings"] if f["status"] == "new"]
    assert sorted(f["culprit"] for f in findings) == [f"op aten.{op}" for op in sorted(ops)]
    assert all("faulty_backends.py:" in f["culprit_source"] for f in findings)
    report = (
        lockstep.folder / "lockstep-out/findings" / findings[0]["id"] / "report.md"
    ).read_text()
    assert not re.search(r"""[\s"'(]/\w+/""", report), "a local path"

    lockstep("accept", f"lockstep-out/findings/{findings[0]['id']}", "--corpus", "corpus")
    lockstep(*campaign, status=1)
    still_new = [f["culprit"] for f in lockstep.summary()["findings"] if f["status"] == "new"]
    assert sorted(still_new) == sorted(finding["culprit"] for finding in findings[1:])


def test_two_planted_faults_each_get_a_finding_that_names_their_pass(lockstep):
    faults = "buffer-reused-early,view-chain-drops-offset"
    campaign = ["fuzz", "--stage", "plan_memory", "--inject", faults, "--programs", 40]
    lockstep(*campaign, "--jobs", 1, "--corpus", "corpus", status=1)
    first, second = lockstep.summary()["findings"]
    assert first["culprit"].startswith("simplify: ")
    assert second["culprit"] == "plan_memory"
    lockstep("accept", f"lockstep-out/findings/{first['id']}", "--corpus", "corpus")
    lockstep(*campaign, "--jobs", 1, "--corpus", "corpus", status=1)
    statuses = [(f["status"], f["culprit"]) for f in lockstep.summary()["findings"]]
    assert statuses == [("new", "plan_memory"), ("known", first["culprit"])]


def test_an_inductor_bug_gets_a_culprit_a_workaround_and_a_short_report(lockstep):
    program = ROOT / "corpus/conformance/known_bugs/noop_returns_input.txtpb"
    lockstep("replay", program, "--target", "torch:inductor", *PYTORCH, "--out", "out", status=1)
    (finding,) = lockstep.summary("out")["findings"]
    assert finding["culprit"].startswith("pass constant_fold_uniform_value on aten.")
    assert re.fullmatch(r"torch/_inductor/fx_passes/joint_graph.py:\d+", finding["culprit_source"])
    report = (lockstep.folder / "out/findings" / finding["id"] / "report.md").read_text()
    assert report.startswith(r"# \[inductor\] Wrong aliasing from ")
    assert "These pass: eager, dynamo, aot_autograd, decompositions." in report
    script, workaround = re.findall(r"```python\n(.*?)```", report, re.DOTALL)
    assert len([line for line in script.splitlines() if line]) < 25
    assert workaround.strip() == finding["workaround"] != ""


def test_the_partitioner_is_a_narrow_culprit_beside_a_write_to_an_input(lockstep):
    program = ROOT / "corpus/entries/gradient-aot_autograd-74f735e5/program.txtpb"
    target = ["--target", "torch:aot_eager", "--python", TORCH, "--corpus", "none"]
    lockstep("replay", program, *target, "--out", "out", status=1)
    (finding,) = lockstep.summary("out")["findings"]
    assert finding["culprit"] == "recomputation from a written input"
