"""One target in the worker: sets it up, proves it, and sends each run to the right fork."""

import contextlib
import gc
import importlib.metadata
import importlib.util
import inspect
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from .. import adapters, simulated_gpu, user_files
from ..adapters.adapter import Adapter, BadTarget, CanaryRun, Setup, Stage
from ..adapters.torch_compile import EAGER
from ..coverage.parts import parts_on
from ..environment import EnvironmentFailure
from ..simulated_gpu.adapter import on_simulated_gpu
from . import canary, graph_tier, toolchain_cache
from .forks import Fork, encode, keep_autograd_single_threaded, may_fork_after_compiling
from .inspection import inspect_machine
from .interpreter import keeping_all_objects
from .program_runner import Runner
from .vector_probe import probe_for

Message = dict[str, Any]

# Even eager programs import these, for custom ops and control flow.
DYNAMO_MODULES = [
    "torch._dynamo",
    "torch._dynamo.backends.debugging",
    "torch._functorch.aot_autograd",
    "torch._inductor.config",
    "sympy.sets.setexpr",
    "sympy.tensor.tensor",
]
# In a reply: an error that the screen may have moved from one step to another, or reworded.
SCREENED_ERRORS = (b"InductorError", b"inductor_screen", b"compile_fx_backward", b"CRASHED")
NO_RESULT = (b'"failure"', b'"outcome"')
SWITCH_FIELDS = ("switched_off", "list_switches", "graph_only", "list_reached")
SCREEN_CAVEAT = (
    "Inductor's C++ kernels were built unoptimised, so a bug that needs the C++ compiler's "
    "optimiser cannot show. Findings were confirmed with Inductor's own settings."
)


def import_all(modules: Sequence[str]) -> None:
    """Pays once for what every fork would."""
    for module in modules:
        with contextlib.suppress(ImportError), keeping_all_objects():
            importlib.import_module(module)


def register_patterns() -> None:
    """Inductor traces them in its first compile, which every clean fork has."""
    from torch._inductor.fx_passes import joint_graph

    joint_graph.lazy_init(torch.device("cpu"))


def versions_of(packages: list[str]) -> dict[str, str]:
    missing = [package for package in packages if importlib.util.find_spec(package) is None]
    if missing:
        raise EnvironmentFailure(
            f"{', '.join(missing)} is not installed; run: "
            f"{sys.executable} -m pip install {' '.join(packages)}"
        )
    # A package may come under another name, as onnxruntime-gpu does.
    return {
        package: distribution.version
        for package in packages
        for distribution in importlib.metadata.distributions()
        if distribution.metadata["Name"] in (package, f"{package}-gpu")
    }


class Host:
    def __init__(
        self, target: str, device: str, preloads: list[str], screen: bool, show: str
    ) -> None:
        self.device = device
        self.show = show
        self.simulator = simulated_gpu.install() if device == "sim" else None
        self.screens = screen and device == "cpu"
        self.is_fuzzing = screen
        self.warm_forks: dict[tuple[str, bool], Fork] = {}
        self.proven: set[bool] = set()
        self.preloads = [user_files.located(name) for name in preloads]
        listing = adapters.look_up(target)
        self.versions = versions_of(listing.packages)
        own_file = [user_files.located(listing.argument)] if target.startswith("py:") else []
        self.user_files = [*self.preloads, *own_file]
        sys.path.append(os.getcwd())

        import_all(DYNAMO_MODULES)
        # Elsewhere the user's files may start a driver, which does not survive a fork.
        if device == "cpu":
            keep_autograd_single_threaded()
            self.machine = inspect_machine(device, self.user_files, own_file)
        else:
            fork = Fork(
                lambda: lambda _: (inspect_machine(device, self.user_files, own_file), True)
            )
            self.machine = self.checked(fork.ask_once(b"{}\n"))

        self.adapter = Adapter([], EAGER)
        unsupported = self.machine["unsupported"]
        setup = Setup(target, listing.argument, device, unsupported, self.study)
        self.adapter = listing.module.adapter(setup)
        if self.simulator:
            self.adapter = on_simulated_gpu(self.adapter)
            simulated_gpu.inductor.hash_installation()
        self.stages = {stage.name: stage for stage in self.adapter.stages}
        if device in ("cpu", "sim"):
            import_all(self.adapter.modules)
        if screen:
            self.prove(clean_state=False)

    def prologue(self) -> list[str]:
        """The top-level blocks that come before a program."""
        statements = "".join(f"{user_files.statement_for(name)}\n" for name in self.preloads)
        needs_helper = any(map(user_files.is_file, self.preloads))
        helpers = [inspect.getsource(user_files.load_file)] if needs_helper else []
        return [*helpers, statements] if statements else []

    def describe(self) -> Message:
        adapter, last = self.adapter, self.adapter.stages[-1]
        release = torch.__version__.split("+")[0]
        packages = [f"{name} {version}" for name, version in self.versions.items()]
        build = [torch.__version__, (torch.version.git_version or "")[:12], *packages]
        if self.user_files:
            build.append(user_files.digest(self.user_files))
        unsupported = [*adapter.unsupported, *self.machine["unsupported"]]
        screened = self.screens and "inductor" in last.uses
        description = {
            "stages": [stage.message() for stage in adapter.stages],
            "prologue": self.prologue(),
            "torch_version": release,
            "has_user_files": bool(self.user_files),
        }
        return {
            "version": [release, *self.versions.values()][-1],
            "device": self.device,
            "details": ", ".join([*packages, self.machine["details"]]),
            "build": " ".join(build),
            "family": adapter.family,
            "upstream_stages": adapter.upstream_stages,
            "unsupported": unsupported + ["gradients"] * last.forward_only,
            "caveats": [*adapter.caveats, *[SCREEN_CAVEAT] * screened],
            "isolates_runs": True,
            "has_switches": True,
            "has_graph_tier": screened and last.name == "inductor" and graph_tier.is_available(),
            "parts": self.parts() if self.is_fuzzing and last.name == "inductor" else {},
            "adapter": json.dumps(description),
        }

    def parts(self) -> Message:
        """In a fork, since listing the patterns registers them."""
        device = "cpu" if self.device == "cpu" else "cuda"
        return self.checked(Fork(lambda: lambda _: (parts_on(device), True)).ask_once(b"{}\n"))

    def run(self, request: Message) -> bytes:
        stage, clean_state = self.stages[request["stage"]], request.get("clean_state", False)
        if stage.missing:
            return encode({"observation": {"outcome": "UNSUPPORTED", "detail": stage.missing}})
        switches = {key: request[key] for key in SWITCH_FIELDS if request.get(key)}
        if "list_switches" in switches and not stage.wiring:
            return encode({"observation": {"outcome": "UNSUPPORTED", "detail": "no switches"}})
        reply = self.send(stage, request["python"], clean_state, **switches)
        if any(mark in reply for mark in NO_RESULT):
            self.prove(clean_state)
        return reply

    def prove(self, clean_state: bool) -> None:
        """Runs the canary once in each kind of fork, before a program is blamed for failing."""
        stage = self.adapter.stages[-1]
        if clean_state in self.proven or stage.missing:
            return
        run = self.try_canary(stage, lambda source: self.send(stage, source, clean_state))
        if run.problem:
            where = "a new process" if clean_state else "a warm fork"
            raise EnvironmentFailure(f"a small program fails in {where}: {run.problem}")
        self.proven.add(clean_state)

    def runner(self, more: Sequence[Stage] = (), screen: bool = False) -> Runner:
        return Runner(self.adapter, more, screen, self.simulator, self.show)

    def study(self, stage: Stage) -> CanaryRun:
        def ask(source: str) -> bytes:
            fork = Fork(lambda: self.runner([stage]).answer)
            return fork.ask_once(encode({"stage": stage.name, "python": source, "study": True}))

        return self.try_canary(stage, ask)

    def try_canary(self, stage: Stage, ask: Any) -> CanaryRun:
        sources = canary.sources(stage, self.device, self.prologue())
        return canary.first_success(stage, (self.checked(ask(source)) for source in sources))

    @staticmethod
    def checked(reply: bytes) -> Message:
        message: Message = json.loads(reply)
        if "error" in message:
            raise (BadTarget if message.get("bad_request") else EnvironmentFailure)(
                message["error"]
            )
        return message

    def send(self, stage: Stage, source: str, clean_state: bool, **switches: Any) -> bytes:
        request = encode({"stage": stage.name, "python": source, **switches})
        if {"inductor", "aoti"} & set(stage.uses) and self.device == "cpu":
            self.probe_cpu(source)
        if clean_state or stage.forks:
            return Fork(lambda: self.runner().answer).ask_once(request)
        if "inductor" not in stage.uses:
            return self.warm_fork(self.adapter.warm_up, screen=False).ask(request)
        if self.screens:
            reply = self.warm_fork(stage, screen=True).ask(request)
            if "graph_only" in switches or not any(mark in reply for mark in SCREENED_ERRORS):
                return reply
        return self.warm_fork(stage, screen=False).ask(request)

    def probe_cpu(self, source: str) -> None:
        # If there is no compiler, the run itself says so.
        with contextlib.suppress(Exception):
            toolchain_cache.key_caches_by_installation()
            toolchain_cache.keep_precompiled_headers()
            if probe_for(source):
                for fork in self.warm_forks.values():
                    fork.retire()
            register_patterns()

    def warm_fork(self, stage: Stage, screen: bool) -> Fork:
        """A first compile costs several times as much as a later one."""

        def start() -> Any:
            # A compile makes many objects that live to its end, and a fork is short-lived.
            gc.set_threshold(200_000, 10, 10)
            with contextlib.suppress(AttributeError):
                torch._dynamo.config.run_gc_after_compile = False
            # To time its guards for a log, Dynamo would flush the CPU's caches in each compile.
            vars(torch._dynamo.guards)["profile_guard_manager"] = lambda *_: 0.0
            if self.simulator and self.is_fuzzing:
                simulated_gpu.inductor.compile_cheaply()
            return self.runner([stage], screen).answer

        key = (stage.name, screen)
        if key not in self.warm_forks or self.warm_forks[key].ending:
            is_worth_it = self.is_fuzzing or key in self.warm_forks
            self.warm_forks[key] = Fork(start, self.warm_up(stage) if is_worth_it else None)
        return self.warm_forks[key]

    def warm_up(self, stage: Stage) -> Any:
        """A request after which the process can still fork, if there is one."""
        if self.simulator:
            stage = replace(stage, forward_only=True)  # Backward would start autograd's threads.
        elif self.device != "cpu" or not may_fork_after_compiling():
            return None
        source = next(canary.sources(stage, self.device, self.prologue()))
        return {"stage": stage.name, "python": source}
