"""The PyTorch worker: its arguments are DEVICE [screen].

This process only imports. Programs run in its forks: a lasting one for ordinary runs, and a new one
for each run that needs clean state. A crash therefore costs a fork, not another import of torch.
"""

import contextlib
import importlib
import json
import os
import sys
import tempfile
import warnings
from typing import Any

from .forks import Fork, encode
from .vector_probe import probe_for

OLDEST_VERSION = (2, 3)
# Even eager programs import these, for custom ops and control flow.
DYNAMO_MODULES = [
    "torch._dynamo",
    "torch._dynamo.backends.debugging",
    "torch._functorch.aot_autograd",
    "torch._inductor.config",
    "sympy.sets.setexpr",
    "sympy.tensor.tensor",
]
COMPILER_MODULES = [
    "torch._dynamo.repro.after_dynamo",
    "torch._inductor.compile_fx",
    "torch._inductor.codegen.cpp",
    "torch.export._trace",
]
INDUCTOR_PIPELINES = ("inductor", "aoti")
# In a reply: an error that the screen may have moved from one step to another, or reworded.
SCREENED_ERRORS = (b"InductorError", b"inductor_screen", b"compile_fx_backward", b"CRASHED")


def import_torch() -> str:
    """Returns what is wrong with this Python, or nothing."""
    # Inductor in conda-forge's builds finds its headers through this.
    if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        os.environ.setdefault("CONDA_PREFIX", sys.prefix)
    try:
        import torch
    except Exception as error:
        return (
            f"{sys.executable} cannot import torch ({type(error).__name__}: {error}); "
            "give --python an interpreter that has PyTorch"
        )
    if tuple(int(part) for part in torch.__version__.split(".")[:2]) < OLDEST_VERSION:
        return f"{sys.executable} has PyTorch {torch.__version__}, and 2.3 or newer is needed"
    return ""


def preload(run: dict[str, Any], device: str) -> bool:
    """Pays once for what every fork would. Nothing here traces, compiles or starts CUDA.

    Returns whether the forks made so far would now compile otherwise than a new one.
    """
    modules = [f"{__package__}.program_runner", *DYNAMO_MODULES]
    if run["stage"] != "eager" and device == "cpu":
        modules += COMPILER_MODULES
    for module in modules:
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    if run["stage"] in INDUCTOR_PIPELINES and device == "cpu":
        # If there is no compiler, the run itself says so.
        with contextlib.suppress(Exception):
            return probe_for(run["python"])
    return False


def ask_fresh_fork(request: bytes, device: str) -> bytes:
    fork = Fork(device)
    reply = fork.ask(request)
    fork.retire()
    return reply


class WarmForks:
    """A lasting fork for the screen, one for Inductor as it is, and one for all else."""

    def __init__(self, device: str, screen: bool) -> None:
        self.device = device
        self.screen = screen and device == "cpu"
        self.forks: dict[tuple[str, bool], Fork] = {}

    def ask(self, request: bytes, stage: str) -> bytes:
        if stage != "inductor":
            return self.fork("aot_eager", screen=False).ask(request)
        if self.screen:
            reply = self.fork("inductor", screen=True).ask(request)
            if not any(mark in reply for mark in SCREENED_ERRORS):
                return reply
        return self.fork("inductor", screen=False).ask(request)

    def fork(self, backend: str, screen: bool) -> Fork:
        key = (backend, screen)
        if key not in self.forks or self.forks[key].ending:
            self.forks[key] = Fork(self.device, screen, warm_up=backend)
        return self.forks[key]

    def retire(self) -> None:
        for fork in self.forks.values():
            fork.retire()


def main() -> None:
    device, screen = sys.argv[1], "screen" in sys.argv[2:]
    # The protocol gets private descriptors, out of reach of whatever PyTorch prints or reads.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    os.chdir(tempfile.gettempdir())
    warnings.simplefilter("ignore")

    problem = import_torch()
    warm = WarmForks(device, screen)
    for line in requests:
        run = json.loads(line).get("run")
        if run and not problem and preload(run, device):
            warm.retire()
        if problem:
            reply = encode({"error": problem})
        elif not run or run.get("clean_state"):
            reply = ask_fresh_fork(line, device)
        else:
            reply = warm.ask(line, run["stage"])
        replies.write(reply)
        replies.flush()
