"""Runs the source of one program, and reports what it did as an Observation."""

import contextlib
import faulthandler
import linecache
import os
import re
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any, Optional

import torch

from ..adapters.adapter import Adapter, Stage
from ..coverage import decisions
from ..culprits.switchboard import Switchboard
from ..environment import EnvironmentFailure, machine_problem
from ..script_helpers import compile_in_another_process
from ..simulated_gpu.launches import Simulator
from .failure_messages import failure_message, refusal_of
from .graph_tier import stopping_at_the_graph
from .tensor_messages import StorageNumbers, flat_storage, output_message, tensor_message
from .witness import backend_fallback, dynamo_fallback, witness

Message = dict[str, Any]

SETTING = re.compile(r"^(torch\._\w+\.config[\w.]*)\.(\w+) = ", re.MULTILINE)
WARM_CACHE = compile_in_another_process.__name__


class UnreadableOutput(Exception):
    """A call returned, say, a fake tensor. reproducer.cc knows this name."""


class Runner:
    def __init__(
        self,
        adapter: Adapter,
        more: Sequence[Stage] = (),
        screen: bool = False,
        simulator: Optional[Simulator] = None,
        show: str = "",
    ) -> None:
        faulthandler.enable()
        self.simulator = simulator
        self.show = show
        self.adapter = adapter
        self.stages = {stage.name: stage for stage in [*more, *adapter.stages]}
        self.runs = 0
        if screen:
            from .inductor_screen import compile_cheaply

            compile_cheaply()

    def answer(self, request: Message) -> tuple[Message, bool]:
        """Also says whether this process must not run another program."""
        stage, source = self.stages[request["stage"]], request["python"]
        self.runs += 1
        pid = os.getpid()
        calls: list[Message] = []
        machinery: set[str] = set()
        watches = request.get("study") or stage.usual_machinery is not None
        board = Switchboard(request.get("switched_off", ()))
        lists_switches = request.get("list_switches")
        # The wiring turns the caches off, and those are what such a program is about.
        lists_reached = request.get("list_reached") and WARM_CACHE not in source
        reached: set[str] = set()
        threads = torch.get_num_threads()
        with fresh_module(f"program_{self.runs}", source) as module:
            try:
                exec(compile(source, str(module.__file__), "exec"), module.__dict__)
                # A backend's package may turn this on, and Dynamo would then hide its errors.
                torch._dynamo.config.suppress_errors = False
                with contextlib.ExitStack() as watchers:
                    if board.off or lists_switches or lists_reached:
                        watchers.enter_context(board.wired_by(stage.wiring))
                    if lists_reached:
                        watchers.enter_context(decisions.watched(reached))
                    if request.get("graph_only"):
                        watchers.enter_context(stopping_at_the_graph(reached))
                    if watches:
                        watchers.enter_context(witness(machinery))
                    make_calls(module, calls)
            except Exception as error:
                # CUDA errors are sticky, and a tracer that raises may leave its modes active.
                observation, spoiled = self.failed(error, calls), True
            else:
                observation, spoiled = self.ran(stage, calls, machinery), False
            if os.getpid() != pid:
                os._exit(0)  # The second rank of a distributed run.
        if self.simulator:
            observation.setdefault("detail", self.simulator.account(self.show))
            self.simulator.forget()
        if lists_reached:
            observation["reached"] = sorted(reached.union(switch.name for switch in board.acted()))
        reply: Message = {"observation": observation}
        if lists_switches:
            reply["switches"] = [switch.message() for switch in board.acted()]
        if request.get("study"):
            reply["machinery"] = list(machinery)
        spoiled |= torch.distributed.is_available() and torch.distributed.is_initialized()
        spoiled |= torch.get_num_threads() != threads  # A pool of threads does not survive a fork.
        return reply, spoiled

    def failed(self, error: Exception, calls: list[Message]) -> Message:
        if problem := machine_problem(error):
            raise EnvironmentFailure(problem)
        if reason := refusal_of(error, self.adapter):
            return unsupported(reason)
        in_backward = bool(calls and calls[-1].pop("in_backward", False))
        calls[-1:] = [calls[-1] if in_backward else {}]
        calls[-1]["failure"] = failure_message(error, in_backward, self.adapter)
        return {"calls": calls}

    @staticmethod
    def ran(stage: Stage, calls: list[Message], machinery: set[str]) -> Message:
        reason = dynamo_fallback() if {"compile", "compiled_autograd"} & set(stage.uses) else ""
        if not reason and stage.usual_machinery is not None:
            reason = backend_fallback(machinery, stage.usual_machinery)
        return unsupported(reason) if reason else {"calls": calls}


def unsupported(reason: str) -> Message:
    return {"outcome": "UNSUPPORTED", "detail": reason}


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
