"""The worker's child processes, which run the programs."""

import contextlib
import gc
import json
import os
import shutil
import signal
import tempfile
import traceback
from collections.abc import Callable
from typing import Any, Optional

from ..adapters.adapter import BadTarget
from ..environment import EnvironmentFailure

Message = dict[str, Any]
# Gives the reply, and whether the process must answer no more.
Answerer = Callable[[Message], tuple[Message, bool]]

# Warm state hides some bugs and leaks memory.
RUNS_PER_FORK = 200
# The exit status of a process that has answered, and must not run another program.
SPOILED = 75
QUIT = b"\n"


def encode(reply: Message) -> bytes:
    return json.dumps(reply).encode() + b"\n"


def error_reply(error: Exception) -> Message:
    text = str(error).encode(errors="replace").decode()
    return {"error": text, "bad_request": isinstance(error, BadTarget)}


def answer_or_error(answer: Answerer, request: Message) -> tuple[Message, bool]:
    try:
        return answer(request)
    except (EnvironmentFailure, BadTarget) as error:
        return error_reply(error), True


def may_fork_after_compiling() -> bool:
    """Dynamo starts any GPU that it finds, and a GPU's driver does not survive a fork."""
    import torch

    others = [getattr(torch, name, None) for name in ("xpu", "mps")]
    built_in = any(getattr(module, "_is_compiled", bool)() for module in others)
    return not built_in and not torch.cuda.is_available()


def keep_autograd_single_threaded() -> None:
    """Autograd starts a thread for each device at its first use, and then fails in any fork.

    In a CUDA build, tracing makes up a device. So the first use has to come before any compile.
    """
    import torch

    if may_fork_after_compiling():
        torch.ones(1, requires_grad=True).sum().backward()


class Fork:
    """A child process that answers requests, with a compile cache of its own.

    `start` runs in the child. Given the request `warm_up`, the child answers it to no one and then
    answers from forks of its own. An error then costs one of those, and not the warmth.
    """

    def __init__(self, start: Callable[[], Answerer], warm_up: Optional[Message] = None) -> None:
        self.runs = 0
        self.ending = ""
        self.was_killed = False
        self.warm_up = warm_up
        self.cache = tempfile.mkdtemp(prefix="cache")
        request_read, request_write = os.pipe()
        reply_read, reply_write = os.pipe()
        gc.freeze()
        self.pid = os.fork()
        if self.pid == 0:
            os.close(request_write)
            os.close(reply_read)
            try:
                self.serve(request_read, reply_write, start)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        os.close(request_read)
        os.close(reply_write)
        self.requests = os.fdopen(request_write, "wb")
        self.replies = os.fdopen(reply_read, "rb")

    def serve(self, request_fd: int, reply_fd: int, start: Callable[[], Answerer]) -> None:
        os.chdir(tempfile.gettempdir())
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = self.cache
        os.environ["TRITON_CACHE_DIR"] = os.path.join(self.cache, "triton")
        answer = start()
        if self.warm_up:
            # If it fails, so does the canary, which says why.
            answer_or_error(answer, self.warm_up)
            go_on_in_forks()
        replies = os.fdopen(reply_fd, "wb")
        # A request comes only after the last reply, so no fork reads ahead into the next one's.
        for line in os.fdopen(request_fd, "rb"):
            if line == QUIT:
                break
            reply, spoiled = answer_or_error(answer, json.loads(line))
            replies.write(b"%d%s" % (spoiled, encode(reply)))
            replies.flush()
            if spoiled:
                os._exit(SPOILED)
        os._exit(0)

    def ask(self, request: bytes) -> bytes:
        self.runs += 1
        self.send(request)
        reply = self.replies.readline()
        if not reply.endswith(b"\n"):
            self.retire()
            if self.was_killed:
                raise EnvironmentFailure(f"{self.ending}, as happens when memory runs out")
            return encode({"observation": {"outcome": "CRASHED", "detail": self.ending}})
        if self.runs >= RUNS_PER_FORK or (reply.startswith(b"1") and not self.warm_up):
            self.retire()
        return reply[1:]

    def ask_once(self, request: bytes) -> bytes:
        reply = self.ask(request)
        self.retire()
        return reply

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
        self.was_killed = code == -signal.SIGKILL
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
