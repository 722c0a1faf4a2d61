"""Names the part of the compiler without which a compiled call is right."""

from __future__ import annotations

import time
from collections.abc import Callable

from ..adapters.torch_compile import AOT_AUTOGRAD, DECOMPOSITIONS, INDUCTOR
from ..culprits.switchboard import Switchboard
from . import recompile
from .call import Function, Trial
from .observation import Observation
from .results import Finding

_SECONDS = 60
WIRING = {stage.name: stage.wiring for stage in (AOT_AUTOGRAD, DECOMPOSITIONS, INDUCTOR)}


def find_culprit(
    finding: Finding, trial: Trial, backend: Function, shows: Callable[[Observation | None], bool]
) -> None:
    def run(board: Switchboard) -> Observation | None:
        with board.wired_by(WIRING[finding.stage]):
            return recompile.run_compiled(trial, recompile.compile_again(trial, backend))

    def cures(name: str) -> bool:
        observation = run(Switchboard([name]))
        return observation is not None and not observation.error and not shows(observation)

    deadline = time.monotonic() + _SECONDS
    board = Switchboard()
    if not shows(run(board)):
        return
    for switch in board.acted():
        if time.monotonic() > deadline:
            finding.notes.append(f"No culprit was found in {_SECONDS} s.")
            return
        if cures(switch.name):
            finding.culprit, finding.culprit_source = switch.name, switch.source
            if switch.workaround and cures(switch.workaround):
                finding.workaround = switch.workaround
            return
