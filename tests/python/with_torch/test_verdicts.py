"""Rounding or bug, and where, through `lockstep.check`."""

import inspect

import lockstep
import pytest
import torch
from backends import ROUNDS_DIFFERENTLY, replacing, steeper
from torch import nn


class Layer(nn.Module):
    def __init__(self, activates):
        super().__init__()
        self.linear, self.norm, self.activates = nn.Linear(16, 16), nn.LayerNorm(16), activates

    def forward(self, x):
        hidden = self.linear(self.norm(x))
        if self.activates:
            hidden = torch.tanh(hidden)
        return x + hidden


TANH_LINE = inspect.getsourcelines(Layer.forward)[1] + 3


@pytest.fixture
def model():
    torch.manual_seed(0)
    return nn.Sequential(Layer(False), Layer(True), nn.Dropout(0.1), Layer(False))


def check(model, backend, dtype=torch.float32):
    with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
        return lockstep.check(model, torch.randn(32, 16), backend=backend)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_rounding_agrees_and_leaves_the_model_alone(model, dtype):
    result = check(model, ROUNDS_DIFFERENTLY, dtype)
    assert (result.verdict, result.backward_passes) == ("agree", 1), result
    assert all(parameter.grad is None for parameter in model.parameters())


def test_a_branch_on_the_dtype_does_not_excuse_a_wrong_fake():
    @torch.library.custom_op("verdicts::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    twice.register_fake(lambda x: x.new_empty(x.shape, dtype=torch.float16))

    def f(x):
        y = twice(x)
        return y + 1 if y.dtype == torch.float32 else y

    assert lockstep.check(f, torch.randn(3), backend="aot_eager").verdict == "diverged"


def test_a_checker_inside_another_keeps_its_backward_pass(checker):
    torch.compile(torch.sin, backend="eager")(torch.ones(2, requires_grad=True)).sum().backward()
    result = lockstep.check(nn.Linear(2, 2), torch.ones(2), backend="eager")
    assert (result.verdict, result.backward_passes) == ("agree", 1), result


@pytest.mark.parametrize(
    ("count", "verdict"),
    [
        (lambda x: torch.histc(x * 0, bins=1, min=-1, max=1), "diverged"),  # Exact, as in a router.
        (lambda x: (x * 0).exp() * 2, "inconclusive"),  # Noise takes it to 1 or leaves it at 2.
    ],
)
def test_noise_at_a_jump_hides_no_error(count, verdict):
    def f(x):
        return torch.tanh(x) * count(x).int()

    backend = replacing(torch.tanh, lambda x: x.tanh() * 1.01)
    assert lockstep.check(f, torch.randn(64), backend=backend, backward=False).verdict == verdict


def test_a_norm_may_save_its_statistics_in_half_precision():
    torch.manual_seed(0)
    images = (torch.randn(8, 16, 4, 4) + 2).bfloat16()
    result = lockstep.check(nn.BatchNorm2d(16), images, backend="aot_eager_decomp_partition")
    assert (result.verdict, result.backward_passes) == ("agree", 1), result


@pytest.mark.parametrize(
    ("backend", "dtype", "in_backward"),
    [
        (steeper(torch.tanh, 0.05), torch.float32, True),
        (steeper(torch.tanh, 2e-5), torch.float32, True),  # Only float64 tells.
        (steeper(torch.tanh, 0.002), torch.bfloat16, True),  # Only float32 tells.
        (replacing(torch.tanh, lambda x: -x.tanh()), torch.bfloat16, False),
    ],
)
def test_a_fault_is_found_and_placed(model, backend, dtype, in_backward):
    (finding,) = check(model, backend, dtype).findings
    assert (finding.stage, finding.in_backward) == ("backend", in_backward)
    assert (finding.module, finding.op) == ("1 (Layer)", "tanh")
    assert finding.source.endswith(f"test_verdicts.py:{TANH_LINE}")


def test_the_first_wrong_stage_is_named():
    def f(x):
        if torch.compiler.is_compiling():
            return x * 3
        return x * 2

    (finding,) = lockstep.check(f, torch.ones(2), backend="aot_eager").findings
    assert (finding.stage, finding.op) == ("dynamo", "mul")


def test_large_elements_hide_no_error_in_the_others():
    def masked(x):
        return torch.sin(x).masked_fill(x > 0, -1e9)

    backend = replacing(torch.sin, lambda x: x.sin() * 1.01)
    assert lockstep.check(masked, torch.randn(100), backend=backend).verdict == "diverged"


def test_a_flip_at_a_threshold_is_rounding():
    x = torch.randn(200_000, generator=torch.Generator().manual_seed(0)) * 1000
    backend = replacing(torch.div, lambda x, y: x * (1 / y))
    assert not torch.equal(torch.div(x, 0.37).round(), (x * (1 / 0.37)).round())
    lockstep.assert_agrees(lambda x: torch.div(x, 0.37).round(), x, backend=backend)


def test_chaos_is_inconclusive():
    def chaotic(x):
        for _ in range(30):
            x = torch.sin(torch.tanh(x) * 9)
        return x

    result = lockstep.check(chaotic, torch.randn(500), backend=ROUNDS_DIFFERENTLY)
    assert result.verdict == "inconclusive" and "rounding alone moves" in result.doubts[0]


def test_all_nan_is_inconclusive():
    result = lockstep.check(lambda x: x.log(), -torch.ones(3), backend="eager")
    assert result.verdict == "inconclusive" and "NaN" in result.doubts[0]


def test_other_random_numbers_are_no_divergence():
    backend = replacing(torch.rand_like, lambda x: torch.rand_like(x).flip(0))
    result = lockstep.check(lambda x: x + torch.rand_like(x), torch.zeros(50), backend=backend)
    assert result.verdict == "inconclusive" and "random numbers" in result.doubts[0]


def test_a_function_that_compiles_to_nothing_does_not_agree():
    with pytest.raises(AssertionError, match="No compiled graph ran"):
        lockstep.assert_agrees(lambda x: x, torch.ones(1), backend="eager")


def test_a_function_that_is_compiled_already_keeps_its_backend():
    compiled = torch.compile(lambda x: torch.sin(x), backend=replacing(torch.sin, torch.cos))
    compiled(torch.ones(2))
    assert lockstep.check(compiled, torch.ones(2)).verdict == "diverged"
    wrapper = lockstep.check(lambda x: compiled(x) + 1, torch.ones(2), backend="eager")
    assert wrapper.verdict == "agree"


def test_the_functions_own_error_is_raised():
    with pytest.raises(RuntimeError):
        lockstep.check(lambda x: x @ x, torch.ones(2, 3), backend="eager")


def test_a_deep_network_in_half_precision_is_compared_module_by_module():
    torch.manual_seed(0)
    layers = [(nn.Linear(16, 16), nn.BatchNorm1d(16), nn.ReLU(True)) for _ in range(8)]
    model = nn.Sequential(*(layer for group in layers for layer in group))

    def unrounded(x, weight, bias):
        with torch.autocast("cpu", enabled=False):
            return nn.functional.linear(x.float(), weight, bias).bfloat16()

    with torch.autocast("cpu", torch.bfloat16):
        backend = replacing(nn.functional.linear, unrounded)
        result = lockstep.check(model, torch.randn(32, 16), backend=backend)
    assert result and "module by module" in result.notes[-1], repr(result)
