"""Targets that are driven from Python, as someone with a compiler of their own meets them."""

import xml.etree.ElementTree as xml

import pytest
from driver import ROOT, TORCH

ONE_WORKER = ["--python", TORCH, "--jobs", 1]
FAST_MATH = [
    *["--target", "torch:backend=fast_math", "--preload", ROOT / "examples/backend/fast_math.py"],
    *ONE_WORKER,
]
FEW_OPS = """
    base: "dense" min_ops: 2 max_ops: 4
    chances { several_calls: 0 compile_options: 0 }
    categories { of: "unary" weight: 100 } ops { of: "tanh" weight: 100 }
"""


def cells(*ops, dtype="float32"):
    return ["conform", "--ops", "--filter", ",".join(f"ops/{op}/{dtype}/" for op in ops)]


def scores(lockstep, out="out"):
    (scorecard,) = lockstep.summary(out)["scorecard"].values()
    return {
        (op, direction): score
        for op, dtypes in scorecard["ops"].items()
        for by_direction in dtypes.values()
        for direction, score in by_direction.items()
    }


def test_warm_forks_compare_gradients_on_inductor(lockstep):
    target = ["--target", "torch:aot_eager,torch:inductor", *ONE_WORKER]
    profile = lockstep.write("profile.txtpb", FEW_OPS)
    lockstep("fuzz", *target, "--profile", profile, "--programs", "12,5", "--tier", "full")
    summary = lockstep.summary()
    assert summary["verdicts"]["agree"] == 17
    assert summary["programs_with_gradients"] >= 11


@pytest.mark.parametrize("command", ["fuzz", "conform"])
@pytest.mark.parametrize(
    "name, value",
    [
        ("TORCHDYNAMO_DISABLE", "1"),
        ("TORCH_COMPILE_DISABLE", "1"),
        ("TORCH_COMPILE_OVERRIDE_BACKENDS", ">=0:eager"),
    ],
)
def test_a_variable_that_switches_the_compiler_off_is_named(lockstep, command, name, value):
    lockstep.environment[name] = value
    few = ["--programs", 2] if command == "fuzz" else ["--filter", "any_uint8"]
    assert name in lockstep(command, *few, "--target", "torch:aot_eager", *ONE_WORKER, status=3)


def test_the_canary_names_a_missing_compiler_before_any_program(lockstep):
    lockstep.environment["CXX"] = "/no/such/g++"
    printed = lockstep("fuzz", "--target", "torch:inductor", *ONE_WORKER, "--programs", 0, status=3)
    assert "no C++ compiler" in printed


def test_a_wrong_op_is_found_shrunk_and_reproduced(lockstep):
    profile = lockstep.write("profile.txtpb", FEW_OPS)
    lockstep("fuzz", *FAST_MATH, "--profile", profile, "--max-findings", 1, status=1)
    finding = lockstep.summary()["findings"][0]
    assert (finding["stage"], finding["op_names"]) == ("backend", ["tanh"])
    repro = lockstep.folder / "lockstep-out/findings" / finding["id"] / "repro.py"
    assert "AssertionError" in lockstep(repro, binary=TORCH, status=1)


def test_the_scorecard_marks_the_op_and_can_be_held(lockstep):
    command = [*cells("tanh", "sin", "add_"), *FAST_MATH, "--out", "out"]
    printed = lockstep(*command, "--write-expected", "held.txtpb", status=1)
    assert "33.3% (1)" in printed
    assert {cell for cell, score in scores(lockstep).items() if score != "agree"} == {
        ("tanh", "forward"),
        ("tanh", "backward"),
    }
    page = (lockstep.folder / "out/index.html").read_text()
    for case in lockstep.summary("out")["cases"]:
        if case["verdict"] == "diverged":
            repro = f"findings/{case['finding']}/repro.py"
            assert f'href="{repro}"' in page and (lockstep.folder / "out" / repro).exists()
    assert xml.parse(lockstep.folder / "out/junit.xml").getroot().get("failures") == "2"
    lockstep(*command, "--expected", "held.txtpb")


def test_a_fall_back_to_eager_is_unsupported_and_an_error_is_not(lockstep):
    lockstep.write(
        "my compiler.py",
        """if True:
        import torch
        LOCKSTEP_UNSUPPORTED = ["exp"]
        def compile(module, example_inputs):
            if "cos" in module.code:
                raise KeyError("cos")
            return module if "sin" in module.code else torch.fx.Interpreter(module).run
        """,
    )
    target = ["--target", "py:my compiler.py", *ONE_WORKER]
    printed = lockstep(*cells("sin", "cos", "exp", "abs"), *target, "--out", "out", status=1)
    forward = {op: score for (op, way), score in scores(lockstep).items() if way == "forward"}
    assert forward == {"sin": "unsupported", "cos": "raises", "exp": "unsupported", "abs": "agree"}
    assert "fell back to eager" in printed


def test_a_forward_only_compiler_gets_no_gradients(lockstep):
    lockstep.write(
        "inference.py",
        "def compile(module, example_inputs):\n"
        "    return lambda *args: [x.detach() for x in module(*args)]\n",
    )
    profile = lockstep.write("profile.txtpb", FEW_OPS)
    target = ["--target", "py:inference.py", *ONE_WORKER]
    printed = lockstep("fuzz", *target, "--profile", profile, "--programs", 8)
    assert "is forward-only" in printed and "its parameter got no gradient" in printed
    assert lockstep.summary()["verdicts"]["agree"] == 8


def test_an_upstream_bug_fails_no_run_and_counts_as_no_comparison(lockstep):
    # PyTorch eager raises in this one's backward.
    names = "njt_batch_broadcast_grad,any_uint8"
    lockstep("conform", "--filter", names, *FAST_MATH, "--out", "out")
    summary = lockstep.summary("out")
    assert [(f["status"], f["stage"]) for f in summary["findings"]] == [("upstream", "eager")]
    assert summary["programs_compared"] == 1


def test_a_backend_that_is_not_there_or_cannot_load_is_explained(lockstep):
    target = ["fuzz", "--target", "torch:backend=mine", *ONE_WORKER]
    assert "--preload" in lockstep(*target, status=2)
    lockstep.write("mine.py", "import torch\nraise ValueError('no licence')\n")
    assert "mine.py:2: ValueError: no licence" in lockstep(*target, "--preload", "mine", status=2)


def test_a_missing_package_gets_its_pip_line(lockstep):
    lockstep.write("site/sitecustomize.py", "import sys\nsys.modules['onnxscript'] = None\n")
    lockstep.environment["PYTHONPATH"] = str(lockstep.folder / "site")
    printed = lockstep("fuzz", "--target", "onnxruntime", *ONE_WORKER, status=3)
    assert "pip install onnx onnxscript onnxruntime" in printed


def test_onnxruntime_tells_a_missing_kernel_from_a_result(lockstep):
    names = "ops/tanh/float32/forward,ops/add/bfloat16/forward"
    lockstep(*cells()[:-1], names, "--target", "onnxruntime", *ONE_WORKER, "--out", "out")
    assert scores(lockstep) == {("tanh", "forward"): "agree", ("add", "forward"): "unsupported"}


def test_openvino_runs_without_its_telemetry(lockstep):
    mark = lockstep.folder / "telemetry-was-imported"
    lockstep.write("site/openvino_telemetry.py", f"open({str(mark)!r}, 'w')\nraise ImportError\n")
    lockstep.environment["PYTHONPATH"] = str(lockstep.folder / "site")
    lockstep(*cells("tanh"), "--target", "openvino", *ONE_WORKER, "--out", "out")
    assert scores(lockstep) == {("tanh", "forward"): "agree", ("tanh", "backward"): "unsupported"}
    assert not mark.exists()
