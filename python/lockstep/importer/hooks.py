"""Records gradient hooks."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from . import passes
from .custom_ops import CustomOps, Source
from .errors import Refusal
from .functorch_state import outside_transforms
from .ir import Hook
from .patches import Function
from .recorder import Recorder
from .special_calls import Call


def _apply(hook: Function, gradient: Tensor) -> Any:
    changed = hook(gradient)
    return gradient if changed is None else changed


def _before_accumulation(recorder: Recorder, hook: Function, tensor: Tensor) -> Hook:
    gradient = torch.ones_like(tensor)
    region, _ = recorder.trace([gradient], lambda: _apply(hook, gradient), isolated=True)
    return Hook(False, passes.tidy(region))


def _after_accumulation(recorder: Recorder, hook: Function, tensor: Tensor) -> Hook:
    gradient = torch.ones_like(tensor)

    def run() -> None:
        hook(tensor)
        if tensor.grad is None:
            raise Refusal("a program's hook cannot clear the gradient")
        if tensor.grad is not gradient:
            gradient.copy_(tensor.grad)

    before, tensor.grad = tensor.grad, gradient
    try:
        region, _ = recorder.trace([gradient], run, isolated=True)
    finally:
        tensor.grad = before
    return Hook(True, passes.tidy(region))


def hooks_of(recorder: Recorder, tensor: Tensor) -> list[Hook]:
    before = (tensor._backward_hooks or {}).values()
    after = (tensor._post_accumulate_grad_hooks or {}).values()
    with outside_transforms():
        return [
            *(_before_accumulation(recorder, hook, tensor) for hook in before),
            *(_after_accumulation(recorder, hook, tensor) for hook in after),
        ]


def register_in_body(custom_ops: CustomOps, call: Call) -> Any:
    """Only inputs have hooks, so later ops read the tensor through an autograd.Function."""
    recorder, tensor, hook = call.recorder, call.args[0], call.argument(1, "hook")
    recorder.note("a hook registered during the call is written as an autograd.Function")
    source = Source(hook, "hook", "AUTOGRAD_FUNCTION", lambda _, x: x)
    source.rules["backward"] = lambda _, gradient: _apply(hook, gradient)
    hooked = custom_ops.call(source, (tensor,), tensor.clone)
    recorder.scope.bind(tensor, recorder.ref(hooked))
    # Removed again, or the next call would find it on an input.
    handle = call.run()
    handle.remove()
    return handle
