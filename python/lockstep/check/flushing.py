"""Triton flushes subnormal numbers to zero, where eager does not. That is a minor difference."""

from __future__ import annotations

import importlib
from typing import Any

from . import recompile
from .call import Trial
from .locate import Symptom

_SWITCH = "eager_numerics.disable_ftz"


def explains(trial: Trial, symptom: Symptom) -> bool:
    """Whether the symptom goes when Inductor is told to keep subnormals."""
    config: Any = importlib.import_module("torch._inductor.config")
    if trial.call.backend is None or _SWITCH not in config.get_config_copy():
        return False
    with config.patch({_SWITCH: True}):
        again = recompile.run_compiled(trial, recompile.compile_again(trial, trial.call.backend))
    return again is not None and not again.error and not symptom.shows(again)
