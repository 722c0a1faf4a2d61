"""A small program that a working compiler can run, forward and backward.

Its values are not looked at: a compiler that gets them wrong works well enough to be tested.
"""

import inspect
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from ..adapters.adapter import CanaryRun, Stage
from .inspection import torch_device

# A young backend may lack any one of these.
EXPRESSIONS = ["x + self.weight", "x * self.weight", "torch.relu(x), torch.sin(self.weight)"]

# It defines what compiled/torch/script.cc defines for a program.
SOURCE = """
import contextlib
from typing import Any

import torch
{preamble}

OPTIONS = {{"fullgraph": True}}
CALL_COUNT = 1

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(3, device={device!a}), {trains})

    def forward(self, x):
        return {expression}

f = Model()

def calls():
    yield (torch.ones(3, device={device!a}, requires_grad={trains}),)

def inputs(args):
    return [f.weight]

def storages(call, inputs):
    return []

def build():
{build}
    return compiled

def run_backward(call, outputs):
    if outputs[-1].requires_grad:
        with {backward_context}:
            sum(output.sum() for output in outputs).backward()
"""


def sources(stage: Stage, device: str, prologue: list[str]) -> Iterator[str]:
    for expression in EXPRESSIONS:
        yield SOURCE.format(
            preamble="\n".join([*stage.imports, *prologue, *map(inspect.getsource, stage.helpers)]),
            device=torch_device(device),
            trains=not stage.forward_only,
            expression=expression,
            build=textwrap.indent("\n".join(stage.build).replace("$SHAPES", ""), "    "),
            backward_context=stage.backward_context or "contextlib.nullcontext()",
        )


def outcome(stage: Stage, reply: dict[str, Any]) -> CanaryRun:
    observation = reply["observation"]
    if "outcome" in observation:
        return CanaryRun(observation["detail"])
    call = observation["calls"][-1]
    if "failure" in call:
        return CanaryRun(call["failure"]["message"], call["failure"]["in_backward"])
    if not stage.forward_only and not call["gradients"][0]:
        return CanaryRun("its parameter got no gradient", in_backward=True)
    return CanaryRun("", machinery=frozenset(reply.get("machinery", ())))


def first_success(stage: Stage, replies: Iterable[dict[str, Any]]) -> CanaryRun:
    """Else the failure that got furthest."""
    failures = []
    for reply in replies:
        run = outcome(stage, reply)
        if not run.problem:
            return run
        failures.append(run)
    return max(failures, key=lambda run: run.in_backward)
