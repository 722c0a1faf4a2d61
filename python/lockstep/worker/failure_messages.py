"""An exception as the Failure message of observation.proto."""

import re
import traceback
from typing import Any

from ..adapters.adapter import Adapter

MAX_MESSAGE_LENGTH = 700
MAX_TRACE_LENGTH = 6000

# In order. Findings are grouped by their messages, so advice and what differs between runs goes.
CLEANUPS = [
    (r"(?s)(Set TORCHDYNAMO_VERBOSE|Set TORCH_LOGS|from user code:|Original traceback).*", ""),
    (r"(?s)(You can suppress this|For more details about this graph|While executing %).*", ""),
    (r"(?s)(For more information, run with|The following call raised this error).*", ""),
    (r"(?s)(Exception raised from |args\[0\]: ).*", ""),
    (r"(?s)(?<=CompilationError:) at \d+:\d+:.*\n *\^\n", " "),  # Triton quotes the kernel.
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


def causes(error: BaseException) -> list[BaseException]:
    """The error, and after it what it was raised from."""
    return [error, *causes(error.__cause__)] if error.__cause__ else [error]


def refusal_of(error: Exception, adapter: Adapter) -> str:
    """The documented limit that the error stands for, if any."""
    for cause in reversed(causes(error)):
        for refusal in adapter.refusals:
            if match := re.search(refusal.pattern, f"{type(cause).__name__}: {cause}"):
                return match.expand(refusal.reason)
    return ""


def one_line(error: BaseException, cleanups: dict[str, str]) -> str:
    text = f"{type(error).__name__}: {error}"
    # A C++ compiler's diagnosis comes after its whole command line.
    if "C++ compile error" in text and (diagnosis := re.search(r": (fatal )?(error: .*)", text)):
        text = f"CppCompileError: {diagnosis.group(2)}"
    for pattern, replacement in [*CLEANUPS, *cleanups.items()]:
        text = re.sub(pattern, replacement, text)
    return " ".join(text.split())


def failure_message(error: Exception, in_backward: bool, adapter: Adapter) -> dict[str, Any]:
    reported = causes(error)[-1] if adapter.reports_root_cause else error
    message = one_line(reported, adapter.cleanups)[:MAX_MESSAGE_LENGTH]
    trace = "".join(traceback.format_exception(type(reported), reported, reported.__traceback__))
    return {
        "in_backward": in_backward,
        "message": message.encode(errors="replace").decode(),
        "trace": trace[-MAX_TRACE_LENGTH:].encode(errors="replace").decode(),
    }
