"""Runs the user's script as `python SCRIPT ARGS` would, with a checker in between."""

from __future__ import annotations

import builtins
import importlib.util
import json
import os
import sys
import traceback
import types
from typing import Any

from ..environment import EnvironmentFailure, machine_problem, switched_off
from . import errors
from .record import Record


def _execute(path: str, name: str) -> dict[str, Any]:
    module = types.ModuleType(name)
    vars(module).update(__file__=os.path.abspath(path), __builtins__=builtins, __cached__=None)
    sys.modules[name] = module
    with open(path, "rb") as file:
        code = compile(file.read(), os.path.abspath(path), "exec", dont_inherit=True)
    exec(code, vars(module))
    return vars(module)


def _run(request: dict[str, Any], record: Record) -> None:
    path, entry, calls = request["script"], request["entry"], request["calls"]
    sys.argv = [path, *sys.argv[2:]]
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    if request["is_case"]:
        import torch  # noqa: F401

        from ..importer.case import seed

        sys.dont_write_bytecode = True
        seed()
    namespace = _execute(path, "lockstep_case" if request["is_case"] else "__main__")
    is_idle = record.interception and not record.interception.checker.result.calls
    if request["is_case"] or (is_idle and entry in namespace and calls in namespace):
        from .case_file import run_case

        own = f"torch:{namespace['MODE']}" if "MODE" in namespace else ""
        record.facts["target"] = request["target"] or own
        run_case(record.interception, namespace, entry, calls, record.facts["target"])


def _print_traceback(error: BaseException) -> None:
    """Without our frames, as the script alone would."""
    own = os.path.dirname(os.path.dirname(__file__))
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(own)]
    sys.stderr.write("".join(report.format()))


def _failure(error: BaseException, record: Record) -> str:
    """What is the script's own fault in the error that ended it."""
    if isinstance(error, SystemExit):
        if not isinstance(error.code, (int, type(None))):
            print(error.code, file=sys.stderr)
            return f"it exited with the message: {error.code}"
        return f"it exited with status {error.code}" if error.code else ""
    if isinstance(error, EnvironmentFailure):
        record.facts["broken"] = str(error)
        return ""
    if isinstance(error, errors.BadCase):
        return str(error)
    if not record.interception:
        _print_traceback(error)
        return f"it raised {type(error).__name__}: {error}"
    checker = record.interception.checker
    checker.referee.eager_failed(error, in_backward=False)
    if checker.ledger.is_explained(error):
        checker.ledger.note("", "The script ended at that error.")
        return ""
    _print_traceback(error)
    record.facts["broken"] = switched_off() or machine_problem(error) or ""
    line = errors.line_of(error)
    return f"it raised {errors.summary(error)}" + (f", at {line}" if line else "")


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        request = json.load(file)
    record = Record(request)
    record.facts["is_main"] = True
    problem = switched_off()
    if importlib.util.find_spec("torch") is None:
        problem = f"{sys.executable} has no PyTorch; name another with --python"
    if problem:
        record.facts["broken"] = problem
        record.changed()
        return
    if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        # Some builds' Inductor needs it, and --python does not activate the environment.
        os.environ.setdefault("CONDA_PREFIX", sys.prefix)
    record.start()
    record.changed()
    pid = os.getpid()
    try:
        _run(request, record)
    except KeyboardInterrupt:
        record.facts["interrupted"] = True
    except BaseException as error:
        if os.getpid() != pid:  # The script forked.
            raise
        if isinstance(error, errors.EnoughCalls):
            record.interception.checker.ledger.note("", "The script was ended by --max-calls.")
        else:
            record.facts["failure"] = _failure(error, record)
    record.facts.pop("running", None)
    record.facts["ended"] = True
    record.changed()
