"""Runs the source of one program, and reports what it did as an Observation."""

import contextlib
import errno
import faulthandler
import linecache
import os
import platform
import re
import sys
import traceback
import types
from collections.abc import Iterator
from typing import Any

import torch
from tensor_messages import StorageNumbers, flat_storage, output_message, tensor_message

Message = dict[str, Any]

MAX_MESSAGE_LENGTH = 700
MAX_TRACE_LENGTH = 6000

# Advice that PyTorch appends to its errors.
BOILERPLATE = re.compile(
    r"(Set TORCHDYNAMO_VERBOSE|Set TORCH_LOGS|from user code:|You can suppress this exception"
    r"|For more details about this graph break|While executing %|Original traceback).*",
    re.DOTALL,
)
SETTING = re.compile(r"^(torch\._\w+\.config[\w.]*)\.(\w+) = ", re.MULTILINE)
FULL_DISK = os.strerror(errno.ENOSPC)


class EnvironmentFailure(Exception):
    """The machine is at fault, not PyTorch."""


class Runner:
    def __init__(self, device: str, screen: bool) -> None:
        faulthandler.enable()
        self.device = device
        self.runs = 0
        self.spoiled = False  # This process must not run another program.
        if screen:
            from inductor_screen import compile_cheaply

            compile_cheaply()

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
                self.spoiled = "CUDA" in calls[-1]["failure"]["message"]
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
        numbers = StorageNumbers(storages)
        call["outputs"] = [output_message(output, numbers) for output in outputs]
        if hasattr(module, "run_backward"):
            call["in_backward"] = True
            module.run_backward(index, outputs)
            call["gradients"] = [gradient_message(value) for value in inputs]
            del call["in_backward"]
        call["storages"] = [tensor_message(storage) for storage in storages]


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


def one_line(error: BaseException) -> str:
    text = BOILERPLATE.sub("", f"{type(error).__name__}: {error}")
    # What differs from run to run: the hash in a library's name, and temporary paths.
    text = re.sub(r"lockstep_[0-9a-f]{8}", "lockstep", text)
    text = re.sub(re.escape(os.getcwd()) + r"[\w/.-]*", "FILE", text)
    return " ".join(text.split())


def failure_message(error: Exception, in_backward: bool) -> Message:
    message = one_line(error)
    if FULL_DISK in message or "InvalidCxxCompiler" in message:
        raise EnvironmentFailure(message[-MAX_MESSAGE_LENGTH:])
    # A C++ compiler's diagnosis comes after its whole command line.
    if "CppCompileError" in message and (found := re.search(r"error: .*", str(error))):
        message = f"CppCompileError: {found.group()}"
    trace = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    return {
        "in_backward": in_backward,
        "message": message[:MAX_MESSAGE_LENGTH].encode(errors="replace").decode(),
        "trace": trace[-MAX_TRACE_LENGTH:].encode(errors="replace").decode(),
    }
