"""Runs the source of one program, and reports what it did as an Observation."""

import contextlib
import faulthandler
import linecache
import os
import platform
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

import torch

from .failure_messages import EnvironmentFailure, failure_message
from .tensor_messages import StorageNumbers, flat_storage, output_message, tensor_message

Message = dict[str, Any]

SETTING = re.compile(r"^(torch\._\w+\.config[\w.]*)\.(\w+) = ", re.MULTILINE)


class UnreadableOutput(Exception):
    """A call returned, say, a fake tensor. reproducer.cc knows this name."""


class Runner:
    def __init__(self, device: str, screen: bool) -> None:
        faulthandler.enable()
        self.device = device
        self.runs = 0
        self.spoiled = False  # This process must not run another program.
        if screen:
            from .inductor_screen import compile_cheaply

            compile_cheaply()

    def warm_up(self, backend: str) -> None:
        """A first compile costs several times as much as a later one."""
        # If it fails, so does the first real program, which says why.
        with contextlib.suppress(Exception), fresh_module("warm_up", ""):
            compiled = torch.compile(lambda x: (x.sin() * x).sum(), backend=backend)
            compiled(torch.ones(3, requires_grad=True)).backward()

    def answer(self, request: Message) -> Message:
        try:
            if "run" not in request:
                return {"info": self.describe()}
            return {"observation": self.run(request["run"]["python"])}
        except EnvironmentFailure as error:
            self.spoiled = True
            return {"error": str(error)}

    def describe(self) -> Message:
        details = f"PyTorch {torch.__version__}, Python {platform.python_version()}"
        if self.device == "gpu":
            if not torch.cuda.is_available():
                raise EnvironmentFailure(f"{details} finds no GPU; use --device cpu")
            details += f", CUDA {torch.version.cuda}, {torch.cuda.get_device_name()}"
        return {
            "version": torch.__version__.split("+")[0],
            "device": self.device,
            "details": details,
            "isolates_runs": True,
        }

    def run(self, source: str) -> Message:
        self.runs += 1
        pid = os.getpid()
        calls: list[Message] = []
        with fresh_module(f"program_{self.runs}", source) as module:
            try:
                exec(compile(source, str(module.__file__), "exec"), module.__dict__)
                make_calls(module, calls)
            except Exception as error:
                in_backward = bool(calls and calls[-1].pop("in_backward", False))
                calls[-1:] = [calls[-1] if in_backward else {}]
                calls[-1]["failure"] = failure_message(error, in_backward)
                # CUDA errors are sticky, and a tracer that raises may leave its modes active.
                self.spoiled = True
            if os.getpid() != pid:
                os._exit(0)  # The second rank of a distributed run.
            if torch.distributed.is_available() and torch.distributed.is_initialized():
                self.spoiled = True
            if "failure" not in calls[-1] and module.USES_DYNAMO and (reason := fallback_reason()):
                return {"outcome": "UNSUPPORTED", "detail": reason}
        return {"calls": calls}


@contextlib.contextmanager
def fresh_module(name: str, source: str) -> Iterator[types.ModuleType]:
    """An empty module for `source`. Afterwards undoes the settings that the source makes."""
    module = types.ModuleType(name)
    module.__file__ = f"{name}.py"
    sys.modules[name] = module
    linecache.cache[module.__file__] = (len(source), None, source.splitlines(True), module.__file__)
    settings = []
    for path, key in SETTING.findall(source):
        with contextlib.suppress(AttributeError):
            config: Any = torch
            for part in path.split(".")[1:]:
                config = getattr(config, part)
            settings.append((config, key, getattr(config, key)))
    try:
        yield module
    finally:
        for config, key, value in settings:
            setattr(config, key, value)
        torch.set_grad_enabled(True)
        del sys.modules[name]
        linecache.cache.pop(module.__file__, None)
        if torch._dynamo.utils.counters:
            torch._dynamo.reset()
            torch._dynamo.utils.counters.clear()


def make_calls(module: Any, calls: list[Message]) -> None:
    """Appends each call before it starts, so that a failure belongs to the last."""
    calls.append({})
    compiled = module.build()
    arguments = module.calls()
    for index in range(module.CALL_COUNT):
        if index > 0:
            calls.append({})
        call = calls[-1]
        args = next(arguments)
        inputs = module.inputs(args)
        storages = [flat_storage(tensor) for tensor in module.storages(index, inputs)]
        result = compiled(*args)
        outputs = tuple(result) if isinstance(result, (tuple, list)) else (result,)
        call["outputs"] = output_messages(outputs, StorageNumbers(storages))
        if hasattr(module, "run_backward"):
            call["in_backward"] = True
            module.run_backward(index, outputs)
            call["gradients"] = [gradient_message(value) for value in inputs]
            del call["in_backward"]
        call["storages"] = [tensor_message(storage) for storage in storages]


def output_messages(outputs: tuple[Any, ...], numbers: StorageNumbers) -> list[Message]:
    try:
        return [output_message(output, numbers) for output in outputs]
    except Exception as error:
        raise UnreadableOutput(error) from error


def gradient_message(value: Any) -> Message:
    if not isinstance(value, torch.Tensor) or not value.requires_grad:
        return {}
    # A jagged input is a view of its values, which are the leaf.
    leaf: Any = value._base if value.is_nested else value
    return {} if leaf.grad is None else tensor_message(leaf.grad)


def fallback_reason() -> str:
    """Why the run that just ended says nothing about the compiler, if that is so."""
    counters = torch._dynamo.utils.counters
    if any(re.search("recompile.limit|cache_size_limit", why) for why in counters["unimplemented"]):
        return "Dynamo reached its recompile limit and ran eagerly"
    if counters["stats"]["unique_graphs"] == 0:
        return "no graph was compiled"
    return ""
