"""`--device gpu` against the fake driver, whose errors are sticky. It says nothing about a GPU."""

import subprocess
import sys

import pytest
from driver import ROOT

FAKE = {"LOCKSTEP_CUDA_LIBS": str(ROOT / "build/tests/fake_cuda")}


def test_a_sticky_error_is_blamed_on_its_own_program_alone(lockstep):
    lockstep.environment |= FAKE
    # The thread past the end writes out of bounds, which only a multiple of the warp size avoids.
    (lockstep.folder / "profile.txtpb").write_text('base: "dense" min_ops: 1 max_ops: 1 sizes: 32')
    options = ["--profile", "profile.txtpb", "--programs", 24, "--inject", "wrong-tail-mask"]
    for device in ("sim", "gpu"):
        command = ["fuzz", *options, "--jobs", 1, "--no-shrink", "--device", device]
        printed = lockstep(*command, "--out", device, status=1)
    on_sim, on_gpu = lockstep.summary("sim"), lockstep.summary("gpu")
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in printed
    assert on_gpu["device"] == "gpu"
    assert on_gpu["verdicts"] == on_sim["verdicts"]
    assert min(on_gpu["verdicts"]["agree"], on_gpu["verdicts"]["diverged"]) >= 3
    assert {finding["status"] for finding in on_gpu["findings"]} == {"new"}


@pytest.fixture
def gpu_check(lockstep):
    def run(**settings):
        environment = {**lockstep.environment, **FAKE, "PYTHON": sys.executable, **settings}
        command = [ROOT / "tests/gpu/run.sh", "out"]
        return subprocess.run(
            command, cwd=lockstep.folder, env=environment, capture_output=True, text=True
        )

    return run


def test_the_gpu_check_reports_each_step_and_goes_on_after_a_failure(gpu_check, lockstep):
    # This Python has no PyTorch.
    result = gpu_check(STEPS="fuzz-inductor sticky-error")
    assert result.returncode == 1, result.stdout + result.stderr
    lines = (lockstep.folder / "out/results.txt").read_text().splitlines()
    assert [line.split()[:2] for line in lines] == [
        ["fuzz-inductor", "FAILED"],
        ["sticky-error", "ok"],
    ]


def test_the_gpu_check_refuses_an_unknown_step(gpu_check):
    result = gpu_check(STEPS="fuzz")
    assert result.returncode == 3
    assert "there is no step 'fuzz'" in result.stderr
