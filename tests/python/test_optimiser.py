"""What a campaign on Inductor reaches and counts, and the ways in which people run a model."""

import re
import subprocess

import pytest
from driver import ROOT, TORCH

INDUCTOR = ["--target", "torch:inductor", "--python", TORCH, "--jobs", 1]
OF_EXAMPLES = "chances {{ pattern_example: {} op_example: {} compile_options: 0 }}"

MODEL = """
import torch

def f(x, w):
    return (x @ w).relu().sum(1)

def calls():
    torch.manual_seed(0)
    return [tuple(torch.randn(5, 5, requires_grad={trains}) for _ in range(2))]
"""

FLOOR_DIVISION = """
import torch

def f(x, width):
    return x // width

def calls():
    return [(torch.tensor([2.0, 0.7, 5.0]), torch.tensor([0.2, 0.25, 2.0]))]
"""

ROUNDING_BACKEND = """
import operator
import torch

@torch._dynamo.register_backend
def rounds_first(graph, _):
    for node in graph.graph.find_nodes(op="call_function", target=operator.floordiv):
        node.target = floor_of_quotient
    graph.recompile()
    return graph.forward

def floor_of_quotient(a, b):
    return (a / b).floor()
"""


def with_options(program, options):
    return re.sub(r"(?ms)^options \{.*?\}$", "", program) + f"options {{ {options} }}\n"


def test_examples_fire_patterns_and_a_screened_program_has_not_agreed(lockstep):
    profile = lockstep.write("profile.txtpb", OF_EXAMPLES.format(0.8, 0.2))
    options = ["--profile", profile, "--programs", 6, "--tier", "graph", "--no-shrink"]
    # The finding is a bug of PyTorch: an attention pattern returns the wrong dtype.
    assert "screened" in lockstep("fuzz", *INDUCTOR, *options, "--corpus", "none", status=1)
    summary = lockstep.summary()
    assert [finding["kind"] for finding in summary["findings"]] == ["dtype"]
    assert summary["verdicts"]["screened"] >= 4
    assert summary["verdicts"]["agree"] <= summary["tiers"].get("full", 0)
    patterns = summary["compiler_coverage"]["patterns"]
    assert patterns["reached"] >= 4
    assert "convolution" not in patterns["never_reached"]
    assert patterns["reached"] + len(patterns["never_reached"]) == patterns["total"]
    assert "GPU" in patterns["left_out"]["bmm_to_mm"]
    assert "mm_plus_mm" in patterns["never_reached"]
    assert "mm_plus_mm" in (lockstep.folder / "lockstep-out/index.html").read_text()


@pytest.mark.parametrize(
    "setting, trains, words",
    [
        ('"run.autocast" bool: true', True, "autocast"),
        ('"run.checkpoint" bool: true', True, "checkpoint"),
        ('"run.inference_mode" bool: true', False, "set_grad_enabled(False)"),
        ('"run.threads" int: 3', True, "set_num_threads(3)"),
    ],
)
def test_a_model_agrees_however_it_is_run(lockstep, setting, trains, words):
    lockstep.write("model.py", MODEL.format(trains=trains))
    lockstep("import", "model.py", "--python", TORCH, "-o", "model.txtpb")
    program = lockstep.folder / "model.txtpb"
    options = f"no_grad: {str(not trains).lower()} config {{ name: {setting} }}"
    program.write_text(with_options(program.read_text(), options))
    assert words in lockstep("show", program, "--as", "python")
    lockstep("replay", program, "--target", "torch:aot_eager", "--python", TORCH, "--out", "out")
    summary = lockstep.summary("out")
    assert (summary["verdicts"]["agree"], summary["programs_with_gradients"]) == (1, trains)


def test_a_bug_shows_in_inference_mode_on_a_warm_cache_and_so_does_its_reproducer(lockstep):
    known = (ROOT / "corpus/conformance/known_bugs/noop_returns_input.txtpb").read_text()
    config = [f'config {{ name: "run.{n}" bool: true }}' for n in ("inference_mode", "warm_cache")]
    program = lockstep.write("p.txtpb", with_options(known, f"no_grad: true {' '.join(config)}"))
    lockstep("replay", program, *INDUCTOR, "--out", "out", "--corpus", "none", status=1)
    (script,) = lockstep.folder.glob("out/findings/alias-inductor-*/repro.py")
    assert "inference_mode()(compiled)" in script.read_text()
    assert "compile_in_another_process(compiled" in script.read_text()
    done = subprocess.run([TORCH, script], env=lockstep.environment, capture_output=True, text=True)
    assert "AssertionError" in done.stderr


def test_the_wrong_side_of_a_jump_is_a_finding_of_accuracy(lockstep):
    lockstep.write("backend.py", ROUNDING_BACKEND)
    lockstep.write("model.py", FLOOR_DIVISION)
    target = ["--target", "torch:backend=rounds_first", "--preload", "backend.py"]
    lockstep("conform", "model.py", *target, "--python", TORCH, "--out", "out", status=1)
    assert [finding["kind"] for finding in lockstep.summary("out")["findings"]] == ["accuracy"]
