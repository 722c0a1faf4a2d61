"""The script sees what it would see alone, and all that a call does is compared."""

import copy
import csv
import itertools
import time

import numpy
import pytest
import torch
from backends import ROUNDS_DIFFERENTLY, replacing, steeper
from torch import nn
from torch.utils.checkpoint import checkpoint

STEPS = 0


def agreed(checker, calls, backward_passes=0):
    result = checker.result
    assert result, repr(result)
    assert (result.compared, result.backward_passes) == (calls, backward_passes), repr(result)


def test_each_side_effect_happens_once(checker, tmp_path, capfd):
    class Meter:
        uses = 0

    seen, numbers, array, times = [], itertools.count(), numpy.zeros(1), []
    total, before = torch.zeros(3), STEPS
    with open(tmp_path / "rows", "w") as file:
        rows = csv.writer(file)

        @torch.compile(backend=ROUNDS_DIFFERENTLY)
        def step(x, report):
            global STEPS
            STEPS += 1
            Meter.uses += 1
            array[0] += 1
            total.add_(1)
            seen.append(torch.tanh(x))
            report["number"] = next(numbers)
            times.append(time.perf_counter())
            rows.writerow([1])
            with open(tmp_path / "log", "a") as log:
                log.write("x")
            torch.save(x, tmp_path / f"{time.perf_counter_ns()}.pt")
            print("step")
            return torch.tanh(x)

        for number in range(2):
            report = {}
            step(torch.randn(300), report)
            assert report == {"number": number}
    agreed(checker, 2)
    assert (STEPS - before, Meter.uses, array[0], len(seen), *total) == (2,) * 7
    assert (tmp_path / "log").read_text() == "xx"
    assert (tmp_path / "rows").read_text().split() == ["1", "1"]
    assert len(list(tmp_path.glob("*.pt"))) == 2
    assert capfd.readouterr().out == "step\nstep\n"


def train(compile_):
    torch.manual_seed(1)
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 1))
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)

    def step(x):
        optimizer.zero_grad()
        torch.tanh(model(x)).sum().backward()
        optimizer.step()

    step = compile_(step)
    for _ in range(2):
        step(torch.randn(6, 4))
    return [*model.state_dict().values(), torch.rand(1)]


def test_a_training_step_leaves_what_it_would_unchecked(checker):
    checked = train(torch.compile(backend=ROUNDS_DIFFERENTLY))
    agreed(checker, 2)
    checker.undo.close()
    torch._dynamo.reset()
    alone = train(torch.compile(backend=ROUNDS_DIFFERENTLY))
    assert all(map(torch.equal, checked, alone))


def test_a_wrong_gradient_inside_a_training_step_is_found(checker):
    train(torch.compile(backend=steeper(torch.tanh, 0.05)))
    assert checker.result.findings[0].op == "tanh"


@pytest.mark.parametrize("where", ["argument", "closure", "attribute"])
def test_a_wrong_side_effect_is_found(checker, where):
    kept, module = [], nn.Identity()
    module.register_buffer("last", torch.zeros(3))

    @torch.compile(backend=replacing(torch.sin, torch.cos))
    def f(x, out):
        if where == "argument":
            out.copy_(torch.sin(x))
        elif where == "closure":
            kept.append(torch.sin(x))
        else:
            module.last = torch.sin(x)
        return x + 1

    f(torch.randn(3), torch.zeros(3))
    (finding,) = checker.result.findings
    assert finding.kind == "mutation"
    assert finding.message.startswith(
        {"argument": "out", "closure": "kept[0]"}.get(where, "module")
    )


def test_a_lost_python_side_effect_is_found(checker):
    notes = []

    @torch.compile(backend="eager")
    def f(x):
        if not torch.compiler.is_compiling():
            notes.append("ran")
        return x + 1

    f(torch.ones(1))
    assert "len(notes), after the call, is 1 in eager, and 0" in checker.result.findings[0].message


def test_gradients_through_every_way_in_and_out(checker):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = nn.LazyLinear(4), nn.Linear(4, 4)

        def forward(self, x):
            hidden = torch.tanh(self.first(x.mul_(2)))
            self.penalty = hidden.square().mean()
            logits = checkpoint(self.second, hidden, use_reentrant=False)
            return {"logits": logits, "loss": logits.logsumexp(1).sum()}

    net, embedding = Net(), nn.Embedding(9, 3)
    compiled = torch.compile(net, backend=ROUNDS_DIFFERENTLY)
    for size in (2, 3):
        x = embedding(torch.arange(size))
        result = compiled(x)
        result["logits"].register_hook(lambda gradient: gradient * 3)
        (result["loss"] + result["logits"].sum() + net.penalty + x.sum()).backward()
    agreed(checker, 2, 2)


def test_a_chain_of_calls_and_a_partial_backward(checker):
    cell = torch.compile(nn.GRUCell(2, 2), backend="aot_eager")
    state = torch.zeros(1, 2, requires_grad=True) * 1
    for _ in range(3):
        state = cell(torch.randn(1, 2), state)
    torch.autograd.grad(state.sum(), [cell.weight_hh])
    agreed(checker, 3, 3)


def test_other_ways_to_compile(checker):
    x = torch.randn(2, 2)
    in_place = nn.Sequential(nn.Linear(2, 2))
    in_place.compile(backend="eager")
    in_place(x)
    copy.deepcopy(torch.compile(nn.Linear(2, 2), backend="eager"))(x)
    inner = torch._dynamo.optimize("eager")(lambda x: x.sin())
    torch.compile(lambda x: inner(x).cos(), backend="eager")(x)
    inner(x)
    agreed(checker, 4)


def test_an_exported_program_is_held_to_the_module_as_it_was(checker):
    module = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    exported = torch.export.export(module, (torch.randn(4, 2),)).module()
    assert module[1].num_batches_tracked == 0
    module.eval()
    exported(torch.randn(4, 2))
    agreed(checker, 2)


def test_an_export_that_bakes_state_in_wrongly_is_found(checker):
    class Differs(nn.Module):
        def forward(self, x):
            return x * (3 if torch.compiler.is_compiling() else 2)

    torch.export.export(Differs(), (torch.ones(2),))
    assert checker.result.findings[0].stage == "export"


def test_errors_on_one_side_and_on_both(checker):
    def index(x, i):
        return torch.index_select(x, 0, i)

    x, past_the_end = torch.ones(2), torch.tensor([5])
    with pytest.raises(IndexError):
        torch.compile(index, backend="eager")(x, past_the_end)
    agreed(checker, 1)
    lenient = replacing(torch.index_select, lambda x, _, i: x[i.clamp(max=1)])
    torch.compile(index, backend=lenient)(x, past_the_end)
    assert "returns when compiled, where eager raises" in checker.result.findings[0].message


def test_a_refusal_and_a_fallback_are_no_verdicts(checker):
    def broken(*_):
        raise RuntimeError("no")

    with pytest.raises(torch._dynamo.exc.TorchDynamoException):
        torch.compile(lambda x: x if x.sum() > 0 else -x, fullgraph=True)(torch.ones(1))
    with torch._dynamo.config.patch(suppress_errors=True):
        torch.compile(lambda x: x + 1, backend=broken)(torch.ones(1))
    assert (checker.result.verdict, checker.result.compared) == ("inconclusive", 0)
    declined, fell_back = checker.result.doubts
    assert "declines" in declined and "fell back to eager" in fell_back


def test_a_generator_is_not_used_up_and_its_call_is_not_compared(checker):
    batches = (torch.full((2,), float(i)) for i in range(2))
    f = torch.compile(lambda: next(batches) + 1, backend="eager")
    assert [f()[0], f()[0]] == [1, 2]
    assert checker.result.verdict == "inconclusive"
    assert "`batches`, a generator" in checker.result.doubts[0]


def test_a_result_without_a_gradient_matters_once_there_is_a_backward_pass(checker):
    x = torch.ones(2, requires_grad=True)
    y = torch.compile(
        lambda x: torch.sin(x), backend=replacing(torch.sin, lambda x: x.detach().sin())
    )(x)
    assert checker.result.verdict == "agree"
    (y + x).sum().backward()
    assert checker.result.findings[0].kind == "gradient"


def test_misuse_of_autograd_is_the_scripts_own(checker):
    loss = torch.ones(2, requires_grad=True).exp().sum()
    loss.backward()
    with pytest.raises(RuntimeError):
        loss.backward()
    assert not checker.result.findings
