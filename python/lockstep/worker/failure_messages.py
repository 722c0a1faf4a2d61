"""An exception as the Failure message of observation.proto."""

import errno
import os
import re
import traceback
from typing import Any

MAX_MESSAGE_LENGTH = 700
MAX_TRACE_LENGTH = 6000

# In order. Findings are grouped by their messages, so advice and what differs between runs goes.
CLEANUPS = [
    (r"(?s)(Set TORCHDYNAMO_VERBOSE|Set TORCH_LOGS|from user code:|Original traceback).*", ""),
    (r"(?s)(You can suppress this|For more details about this graph|While executing %).*", ""),
    (r"(?s)(For more information, run with|The following call raised this error).*", ""),
    (r"(?s)(Exception raised from |args\[0\]: ).*", ""),
    (r"(?m)^\s*Hint: .*$", ""),
    (r"Explanation: Dynamo found no exception handler.*", ""),
    (r"(?s)\(\*\(.*\*\*\{.*?\}\):(?=\s+got |\n)", ":"),  # The fake tensors of a failed call.
    # One failure comes in two wrappings.
    (r"(?s)^(TorchRuntimeError|Unsupported: Observed exception).*?(?=Dynamo failed to run FX)", ""),
    (r"(?s)(?<=\))(['\"]\))?\s*(Developer debug context:)?\s*\Z", ""),
    (r"\\+(?=['\"])", ""),
    (r"lockstep_[0-9a-f]{8}", "lockstep"),
    (r"program_\d+", "program"),
    (r" at 0x[0-9a-f]+", ""),
    (r"/\S*/lockstep-worker-[\w/.-]*", "FILE"),
]
ENVIRONMENT_PROBLEMS = (os.strerror(errno.ENOSPC), "InvalidCxxCompiler")


class EnvironmentFailure(Exception):
    """The machine is at fault, not PyTorch."""


def one_line(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}"
    # A C++ compiler's diagnosis comes after its whole command line.
    if "C++ compile error" in text and (diagnosis := re.search(r": (fatal )?(error: .*)", text)):
        text = f"CppCompileError: {diagnosis.group(2)}"
    for pattern, replacement in CLEANUPS:
        text = re.sub(pattern, replacement, text)
    return " ".join(text.split())


def failure_message(error: Exception, in_backward: bool) -> dict[str, Any]:
    message = one_line(error)[:MAX_MESSAGE_LENGTH]
    if any(problem in str(error) for problem in ENVIRONMENT_PROBLEMS):
        raise EnvironmentFailure(message)
    trace = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    return {
        "in_backward": in_backward,
        "message": message.encode(errors="replace").decode(),
        "trace": trace[-MAX_TRACE_LENGTH:].encode(errors="replace").decode(),
    }
