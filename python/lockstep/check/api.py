"""`lockstep.check`, for one call."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any

import torch

from ..environment import EnvironmentFailure, switched_off
from . import errors
from .ambient import Ambient
from .call import Site
from .checker import Checker
from .gradient_seeds import differentiate
from .interception import Interception
from .recompile import real_compile
from .results import Result
from .snapshot import Snapshot
from .tensor_copies import Vault


def _uncompiled(function: Any) -> Any:
    if isinstance(function, torch.nn.Module):
        return getattr(function, "_orig_mod", function)
    is_compiled = hasattr(function, "_torchdynamo_orig_callable") and not hasattr(
        function, "__self__"
    )
    return function.__wrapped__ if is_compiled else function


def _all_eager(function: Any) -> Any:
    """It may call something that was compiled before we came."""

    def eager(*args: Any, **kwargs: Any) -> Any:
        stance = getattr(torch.compiler, "set_stance", None)
        with stance("force_eager") if stance else contextlib.nullcontext():
            return function(*args, **kwargs)

    return eager


def check(function: Any, args: Any, kwargs: Any, options: dict[str, Any], backward: bool) -> Result:
    problem = switched_off()
    if problem:
        raise EnvironmentFailure(problem)
    if not callable(function):
        raise TypeError(f"lockstep.check takes a function or a module, not {type(function)}")
    checker = Checker()
    interception = Interception(checker)
    original = _uncompiled(function)
    with checker.undo:
        # A graph from before would run unseen, and may come of other settings.
        importlib.import_module("torch._dynamo").reset()
        interception.watch_dynamo()
        interception.watch_backward()
        is_given = original is not function and not options
        site = Site(
            original, function if is_given else real_compile()(original, **options), options
        )
        site.plain = _all_eager(original)
        arguments = [args, kwargs]
        ambient = Ambient()
        checker.undo.callback(ambient.random.restore)
        with Snapshot([arguments, original], Vault()).rewound({}):
            try:
                result = checker.call(site, *arguments)
                if backward:
                    checker.ledger.report_lost_gradients()
                    differentiate(result, 0)
            except Exception as error:
                if checker.ledger.machine_problem:
                    raise EnvironmentFailure(checker.ledger.machine_problem) from error
                if not checker.ledger.is_explained(error):
                    raise
    if not checker.result.compared and not checker.result.findings and not checker.result.doubts:
        checker.result.doubts.append(errors.NO_GRAPH)
    return checker.result
