"""The PyTorch worker: python torch_worker.py DEVICE [screen].

This process only imports. Programs run in its forks: a lasting one for ordinary runs, and a new one
for each run that needs clean state. A crash therefore costs a fork, not another import of torch.
"""

import contextlib
import gc
import importlib
import json
import os
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from typing import Any

from vector_probe import probe_for

# Warm state hides some bugs and leaks memory.
RUNS_PER_FORK = 200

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


class Fork:
    """A child process that answers requests, with a compile cache of its own."""

    def __init__(self, device: str, screen: bool) -> None:
        self.runs = 0
        self.failed = False
        self.retired = False
        self.cache = tempfile.mkdtemp(prefix="cache")
        request_read, request_write = os.pipe()
        reply_read, reply_write = os.pipe()
        gc.freeze()
        self.pid = os.fork()
        if self.pid == 0:
            os.close(request_write)
            os.close(reply_read)
            try:
                self.serve(request_read, reply_write, device, screen)
            except BaseException:
                traceback.print_exc()
            os._exit(1)
        os.close(request_read)
        os.close(reply_write)
        self.requests = os.fdopen(request_write, "wb")
        self.replies = os.fdopen(reply_read, "rb")

    def serve(self, request_fd: int, reply_fd: int, device: str, screen: bool) -> None:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = self.cache
        os.environ["TRITON_CACHE_DIR"] = os.path.join(self.cache, "triton")
        from program_runner import Runner

        runner = Runner(device, screen)
        replies = os.fdopen(reply_fd, "wb")
        for line in os.fdopen(request_fd, "rb"):
            reply = runner.answer(json.loads(line))
            replies.write(b"%d%s\n" % (runner.spoiled, json.dumps(reply).encode()))
            replies.flush()

    def ask(self, request: bytes) -> bytes:
        self.runs += 1
        with contextlib.suppress(BrokenPipeError):
            self.requests.write(request)
            self.requests.flush()
        reply = self.replies.readline()
        self.failed = not reply.startswith(b"0") or not reply.endswith(b"\n")
        if not reply.endswith(b"\n"):
            return encode({"observation": {"outcome": "CRASHED", "detail": self.retire()}})
        if self.failed or self.runs >= RUNS_PER_FORK:
            self.retire()
        return reply[1:]

    def retire(self) -> str:
        """Ends the process, and says how it ended."""
        self.retired = True
        os.kill(self.pid, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        with contextlib.suppress(BrokenPipeError):
            self.requests.close()
        self.replies.close()
        shutil.rmtree(self.cache, ignore_errors=True)
        if code < 0:
            return f"the worker was killed by signal {-code} ({signal.strsignal(-code)})"
        return f"the worker exited with status {code}"


def encode(reply: dict[str, Any]) -> bytes:
    return json.dumps(reply).encode() + b"\n"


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


def preload(run: dict[str, Any], device: str) -> None:
    """Pays once for what every fork would. Nothing here traces, compiles or starts CUDA."""
    modules = ["program_runner", *DYNAMO_MODULES]
    if run["stage"] != "eager" and device == "cpu":
        modules += COMPILER_MODULES
    for module in modules:
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    if run["stage"] in INDUCTOR_PIPELINES and device == "cpu":
        # If there is no compiler, the run itself says so.
        with contextlib.suppress(Exception):
            probe_for(run["python"])


def ask_fresh_fork(request: bytes, device: str) -> bytes:
    fork = Fork(device, screen=False)
    reply = fork.ask(request)
    if not fork.retired:
        fork.retire()
    return reply


def main() -> None:
    device, screen = sys.argv[1], "screen" in sys.argv[2:]
    # The protocol gets private descriptors, out of reach of whatever PyTorch prints or reads.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    os.chdir(tempfile.gettempdir())
    warnings.simplefilter("ignore")

    problem = import_torch()
    warm: dict[bool, Fork] = {}
    for line in requests:
        run = json.loads(line).get("run")
        if run and not problem:
            preload(run, device)
        if problem:
            reply = encode({"error": problem})
        elif not run or run.get("clean_state"):
            reply = ask_fresh_fork(line, device)
        else:
            screened = screen and run["stage"] == "inductor" and device == "cpu"
            if screened not in warm or warm[screened].retired:
                warm[screened] = Fork(device, screened)
            reply = warm[screened].ask(line)
            # Screening moves errors from one step to another, so they are seen again without it.
            if screened and warm[screened].failed:
                reply = ask_fresh_fork(line, device)
        replies.write(reply)
        replies.flush()


if __name__ == "__main__":
    main()
