"""Imports the calls that led to a finding, so that they can be shrunk."""

from __future__ import annotations

import ast
import contextlib
import importlib
from collections.abc import Generator, Iterator
from typing import Any

from ..importer.case import Case, MixedCall
from ..importer.catalogue import Catalogue
from ..importer.errors import Refusal
from ..importer.merge import merge
from ..importer.tracing import Tracer
from ..importer.writer import write_program
from . import errors
from .call import Trial
from .locate import last_stage

_MAX_BYTES = 1 << 24
_CONFIGS = ("dynamo", "inductor", "functorch")


class _LiveCase(Case):
    """The importer's view of a function in a running script."""

    def __init__(self, trials: list[Trial]) -> None:
        site = trials[-1].call.site
        self._trials = trials
        self.entry = site.original
        self.namespace = {"OPTIONS": site.options or {}}
        self._rewound = self._rewound_calls()

    def calls(self) -> Iterator[Any]:
        return self._rewound

    def close(self) -> None:
        """A refusal leaves a call rewound."""
        self._rewound.close()

    def _rewound_calls(self) -> Generator[Any, None, None]:
        for trial in self._trials:
            with trial.stage():
                yield MixedCall(*trial.call.arguments())


def _changed_config() -> dict[str, Any]:
    changed = {}
    for owner in _CONFIGS:
        config = importlib.import_module(f"torch._{owner}.config")
        for line in config.codegen_config().splitlines():
            name, _, value = line.partition(" = ")
            key = name.partition(".config.")[2]
            try:
                changed[f"{owner}.{key}"] = ast.literal_eval(value)
            except (SyntaxError, ValueError):
                continue
    # Those are ours.
    return {k: v for k, v in changed.items() if "_limit" not in k and "fallback_random" not in k}


def _trace(tracer: Tracer, trials: list[Trial], path: str) -> None:
    ambient = trials[-1].call.ambient
    with (
        ambient.again(ambient.dtype, autocast=False),
        contextlib.closing(_LiveCase(trials)) as case,
    ):
        _, traces = tracer.trace(lambda: case)
    write_program(path, merge(tracer.recorder, traces), traces, tracer.settings.json())


def transcribe(trial: Trial, catalogue: Any, path: str) -> str:
    """Writes the program, or returns why it cannot."""
    call, site = trial.call, trial.call.site
    if last_stage(site) == "backend" or site.options is None:
        return "a program cannot hold the script's own compiler"
    if call.snapshot.bytes > _MAX_BYTES:
        return f"its tensors take over {_MAX_BYTES >> 20} MiB"
    earlier = [Trial(other) for other in site.history if other.number < call.number]
    reason = ""
    # Calls that differ in more than their values make no one program.
    for trials in ([*earlier, Trial(call)], [Trial(call)])[not earlier :]:
        tracer = Tracer(Catalogue(catalogue))
        tracer.settings.remember(_changed_config())
        try:
            _trace(tracer, trials, path)
            return ""
        except Refusal as refusal:
            reason = f"{refusal.line}: {refusal.reason}".removeprefix(": ")
        except Exception as error:
            reason = f"the importer failed with {errors.summary(error)}"
    return reason
