"""The worker's child processes, which run the programs."""

import contextlib
import gc
import json
import os
import shutil
import signal
import tempfile
import traceback
from typing import Any

# Warm state hides some bugs and leaks memory.
RUNS_PER_FORK = 200
# The exit status of a process that has answered, and must not run another program.
SPOILED = 75
QUIT = b"\n"


def encode(reply: dict[str, Any]) -> bytes:
    return json.dumps(reply).encode() + b"\n"


def may_fork_after_compiling() -> bool:
    """Dynamo starts any GPU that it finds, and a GPU's driver does not survive a fork."""
    import torch

    others = [getattr(torch, name, None) for name in ("xpu", "mps")]
    built_in = any(getattr(module, "_is_compiled", bool)() for module in others)
    return not built_in and not torch.cuda.is_available()


class Fork:
    """A child process that answers requests, with a compile cache of its own.

    With `warm_up`, the name of a backend, the child compiles once and then answers from forks of
    its own. An error then costs one of those, and not the warmth.
    """

    def __init__(self, device: str, screen: bool = False, warm_up: str = "") -> None:
        self.runs = 0
        self.ending = ""
        self.warm_up = warm_up if warm_up and may_fork_after_compiling() else ""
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
        from .program_runner import Runner

        runner = Runner(device, screen)
        if self.warm_up:
            runner.warm_up(self.warm_up)
            go_on_in_forks()
        replies = os.fdopen(reply_fd, "wb")
        # A request comes only after the last reply, so no fork reads ahead into the next one's.
        for line in os.fdopen(request_fd, "rb"):
            if line == QUIT:
                break
            reply = runner.answer(json.loads(line))
            replies.write(b"%d%s" % (runner.spoiled, encode(reply)))
            replies.flush()
            if runner.spoiled:
                os._exit(SPOILED)
        os._exit(0)

    def ask(self, request: bytes) -> bytes:
        self.runs += 1
        self.send(request)
        reply = self.replies.readline()
        if not reply.endswith(b"\n"):
            self.retire()
            return encode({"observation": {"outcome": "CRASHED", "detail": self.ending}})
        if self.runs >= RUNS_PER_FORK or (reply.startswith(b"1") and not self.warm_up):
            self.retire()
        return reply[1:]

    def send(self, line: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):
            self.requests.write(line)
            self.requests.flush()

    def retire(self) -> None:
        """Ends the process, and notes in `ending` how it ended."""
        if self.ending:
            return
        if self.warm_up:
            self.send(QUIT)  # A kill would orphan its own fork.
        else:
            os.kill(self.pid, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        with contextlib.suppress(BrokenPipeError):
            self.requests.close()
        self.replies.close()
        shutil.rmtree(self.cache, ignore_errors=True)
        if code < 0:
            self.ending = f"the worker was killed by signal {-code} ({signal.strsignal(-code)})"
        else:
            self.ending = f"the worker exited with status {code}"


def go_on_in_forks() -> None:
    """Returns in a fork, and in another each time one is spoiled. Ends as the last one does."""
    gc.freeze()
    code = SPOILED
    while code == SPOILED:
        pid = os.fork()
        if pid == 0:
            return
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if code < 0:
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)
