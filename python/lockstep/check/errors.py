"""What an exception says about a call: a bug, a documented refusal, or a mistake of the script."""

from __future__ import annotations

import re
import traceback

from . import user_code

# Exception classes, by name since they move between versions, with which the compiler declines.
_REFUSALS = {
    "ConstraintViolationError",
    "DataDependentOutputException",
    "FailOnRecompileLimitHit",
    "FailOnCacheLimitHit",
    "GuardOnDataDependentSymNode",
    "RecompileError",
    "UncapturedHigherOrderOpError",
    "Unsupported",
    "UserError",
}
_REFUSAL_TEXTS = re.compile(
    "does not currently support double backward"
    "|compiled with non-empty donated buffers"
    "|Detected recompile when torch.compile stance"
    "|that has been overwritten by a subsequent run"
    "|found no compiled frames"
    "|^Guard failed: |^Runtime assertion failed for expression"
)
# Autograd's own words for a mistake of its caller.
_MISUSE_OF_AUTOGRAD = re.compile(
    "backward through the graph a second time"
    "|modified by an inplace operation"
    "|does not require grad"
    "|not have been used in the graph"
    "|derivative for .* is not implemented"
    "|no autograd formula was registered"
    "|returned nan values in its"
    "|does not have a deterministic implementation"
    "|marked with @once_differentiable"
    "|must implement either the backward or vjp"
    "|Checkpointing is not compatible|checkpoint is incompatible"
    "|Expected to mark a variable ready only once"
)


NO_GRAPH = (
    "No compiled graph ran: Dynamo left the calls to eager. It skips a function with no tensor "
    "ops, and one past its limit of recompiles; TORCH_LOGS=graph_breaks,recompiles says why."
)


class EnoughCalls(BaseException):
    """Ends the script at --max-calls."""


class BadCase(Exception):
    """The file is not of the form that `replay` takes."""


class Unrepeatable(BaseException):
    """The call does something that cannot be done twice, so it cannot be compared.

    Not an Exception, so that it passes the `except` clauses of the user's code.
    """


def summary(error: BaseException) -> str:
    text = re.split(
        r"\n\s*(?:from user code|Set TORCH|You can suppress|Hint:|While executing|Developer debug)",
        str(error),
    )[0]
    return f"{type(error).__name__}: {' '.join(text.split())[:400]}"


def trace(error: BaseException) -> str:
    return "".join(traceback.format_exception(type(error), error, error.__traceback__))[-20000:]


def line_of(error: BaseException) -> str:
    """The compiler's errors quote the lines that it was working on."""
    return user_code.innermost(user_code.raising_lines(error) + user_code.lines_in(str(error)))


def is_refusal(error: BaseException) -> bool:
    names = {cls.__name__ for cls in type(error).__mro__}
    inner = getattr(error, "inner_exception", None)
    return bool(
        names & _REFUSALS or _REFUSAL_TEXTS.search(str(error)) or (inner and is_refusal(inner))
    )


def is_backend_failure(error: BaseException | None) -> bool:
    """Dynamo also leaves a backend with exceptions of its own, to start again."""
    names = ("BackendCompilerFailed", "InductorError")
    return error is not None and type(error).__name__ in names and not is_refusal(error)


def is_internal_assertion(error: BaseException) -> bool:
    return "INTERNAL ASSERT FAILED" in str(error)


def is_misuse_of_autograd(error: BaseException) -> bool:
    return bool(_MISUSE_OF_AUTOGRAD.search(str(error)))


def blames_script(error: BaseException) -> bool:
    """For an error out of the autograd engine: a mistake, or the user's own hook or backward."""
    user_function = re.search(r"[Ff]unction (\w+)Backward returned an in", str(error))
    raised_by_user = user_code.innermost(user_code.raising_lines(error))
    if user_function and user_function[1] != "CompiledFunction":
        return True
    return is_misuse_of_autograd(error) or bool(raised_by_user)
