"""`check`, `replay FILE.py` and `pytest --lockstep`, on files as users write them."""

import os
import subprocess

import pytest
from driver import ROOT

TORCH = os.environ.get("LOCKSTEP_PYTHON", str(ROOT / ".deps/torch/bin/python"))

WRONG_BACKEND = """
import torch

def backend(graph, inputs):
    for node in graph.graph.nodes:
        if node.target is torch.sin:
            node.target = torch.cos
    graph.recompile()
    return graph.forward
"""


@pytest.fixture
def check(lockstep):
    def run(text, *arguments, command="check", status=0):
        (lockstep.folder / "wrong.py").write_text(WRONG_BACKEND)
        (lockstep.folder / "my script.py").write_text(text)
        return lockstep(command, "my script.py", "--python", TORCH, *arguments, status=status)

    return run


def run_pytest(folder, *arguments):
    path = {**os.environ, "PYTHONPATH": str(ROOT / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [TORCH, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=folder, env=path, capture_output=True, text=True)


def test_the_python_side():
    run = run_pytest(ROOT, "tests/python/with_torch")
    assert run.returncode == 0, run.stdout + run.stderr


def test_a_script_runs_once_with_its_arguments_until_max_calls(lockstep, check):
    script = """
import sys, torch, wrong
f = torch.compile(lambda x: torch.sin(x), backend=wrong.backend)
assert __name__ == "__main__"
while True:
    f(torch.ones(2, requires_grad=True)).sum().backward()
    print(*sys.argv[1:], file=open("log", "a"))
"""
    printed = check(script, "--target", "torch:dynamo", "--max-calls", 2, "--", "--out", "a b")
    assert (lockstep.folder / "log").read_text() == "--out a b\n" * 2
    assert "replaced the script's own backend" in printed
    summary = lockstep.summary()
    assert summary["verdicts"]["agree"] == 1
    assert summary["calls"] == {"compiled": 2, "compared": 2, "backward_passes": 2}


def test_a_finding_without_a_program_from_a_spawned_process(lockstep, check):
    script = """import multiprocessing
def work():
    import torch, wrong
    def f(x):
        y = x + 1
        return torch.sin(y)
    torch.compile(f, backend=wrong.backend)(torch.ones(2))
if __name__ == "__main__":
    multiprocessing.get_context("spawn").Process(target=work).start()
"""
    check(script, status=1)
    (finding,) = lockstep.summary()["findings"]
    assert (finding["source"], finding["culprit"]) == ("my script.py:6", "")
    assert (finding["stage"], finding["op_names"]) == ("backend", ["sin"])
    folder = lockstep.folder / "lockstep-out/findings" / finding["id"]
    assert "lockstep check 'my script.py'" in (folder / "report.md").read_text()
    assert "no program" in lockstep("replay", folder, status=2)
    assert "no program" in lockstep("accept", folder, "--corpus", "corpus", status=2)
    lockstep("merge", "lockstep-out", "--out", "merged", status=1)


def test_a_bug_of_pytorch_is_shrunk_to_a_reproducer(lockstep, check):
    script = """import torch
@torch.compile(backend="aot_eager")
def resize(image):
    image = image * 2
    return torch.nn.functional.interpolate(image, scale_factor=(1.2, 2.0), mode="nearest")
resize(torch.randn(1, 1, 4, 5))
"""
    check(script, "--shrink-time", "10s", status=1)
    (finding,) = lockstep.summary()["findings"]
    assert (finding["stage"], finding["source"]) == ("aot_autograd", "my script.py:5")
    reproducer = lockstep.folder / "lockstep-out/findings" / finding["id"] / "repro.py"
    assert subprocess.run([TORCH, reproducer], capture_output=True).returncode == 1


@pytest.mark.parametrize(
    ("script", "status", "words"),
    [
        ("print(1)", 4, "compiles nothing"),
        ("import no_such_module", 2, "reasons of its own"),
        ("def f(:", 2, "SyntaxError"),
        ("raise SystemExit(3)", 2, "status 3"),
        ("import os; os.environ['TORCHDYNAMO_DISABLE'] = '1'", 3, "TORCHDYNAMO_DISABLE"),
    ],
)
def test_a_script_that_compares_nothing_never_passes(check, script, status, words):
    assert words in check(script, status=status)


def test_a_backward_pass_that_raises_is_eagers_fault(lockstep, check):
    script = """import torch
def jagged():
    values = torch.ones(5, 2, requires_grad=True)
    return torch.nested.nested_tensor_from_jagged(values, torch.tensor([0, 2, 5]))
torch.cat([jagged(), jagged()], -1).values().sum().backward()
"""
    check(script, status=1)
    (finding,) = lockstep.summary()["findings"]
    assert (finding["stage"], finding["direction"]) == ("eager", "backward")


def test_a_crash_in_compiled_code_is_a_finding(lockstep, check):
    script = """import os, torch
torch.compile(lambda x: x + 1, backend=lambda *_: lambda *_: os.abort())(torch.ones(1))
"""
    assert "SIGABRT" in check(script, status=1)
    assert lockstep.summary()["findings"][0]["kind"] == "crash"


def test_replay_keeps_the_files_own_backend(check):
    case = """import torch, wrong
OPTIONS = {"backend": wrong.backend}
def f(x):
    return torch.sin(x)
def calls():
    return [(torch.ones(2),)]
"""
    assert "script.py:4" in check(case, "--target", "torch:dynamo", command="replay", status=1)


def test_the_pytest_plugin_fails_only_the_test_that_diverges(tmp_path):
    (tmp_path / "wrong.py").write_text(WRONG_BACKEND)
    (tmp_path / "test_model.py").write_text("""import torch, wrong
sine = torch.compile(lambda x: torch.sin(x), backend=wrong.backend)
def test_wrong():
    assert sine(torch.ones(2)).shape == (2,)
def test_right():
    torch.compile(lambda x: x + 1, backend=wrong.backend)(torch.ones(2))
""")
    plugin = ["-p", "lockstep.pytest_plugin"]
    run = run_pytest(tmp_path, *plugin, "--lockstep")
    assert "1 failed, 1 passed" in run.stdout and "FAILED test_model.py::test_wrong" in run.stdout
    assert "2 passed" in run_pytest(tmp_path, *plugin).stdout
