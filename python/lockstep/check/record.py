"""One process's part in `lockstep check`. It keeps a file up to date, which survives a crash."""

from __future__ import annotations

import json
import multiprocessing.spawn
import os
import time
from typing import Any

from .. import simulated_gpu
from ..environment import switched_off
from ..simulated_gpu.adapter import CAVEATS
from ..user_files import is_file, load_file
from . import backends
from .ledger import Listener
from .on_import import when_imported
from .results import Finding

_NOT_ON_GPU = 'No compiled call was given a tensor on the simulated GPU; move them to "cuda".'
_START_CHILD = """
import sys
sys.path.insert(0, root)
from lockstep.check.record import Record
del sys.path[0]
Record(request).start()
"""


class _StartsChild:
    """Unpickling it is the first thing that a spawned process does."""

    def __init__(self, request: dict[str, Any]) -> None:
        self._request = request

    def __reduce__(self) -> Any:
        root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
        return exec, (_START_CHILD, {"root": root, "request": self._request})


class Record(Listener):
    """The checker's listener. compiled/torch/check/script_check.cc reads what it writes."""

    def __init__(self, request: dict[str, Any]) -> None:
        self._request = request
        self.interception: Any = None
        self.facts: dict[str, Any] = {}
        self._open = open  # A rehearsal replaces it.

    def start(self) -> None:
        real = multiprocessing.spawn.get_preparation_data
        starter = _StartsChild(self._request)
        multiprocessing.spawn.get_preparation_data = lambda name: {**real(name), "": starter}
        os.register_at_fork(after_in_child=self._forget_parent)
        if self._request["device"] == "sim":
            simulated_gpu.stand_in_for_cuda()
        when_imported("torch", self._install)

    def _forget_parent(self) -> None:
        self.facts = {}
        if self.interception:
            self.interception.checker.ledger.start_afresh()

    def _install(self) -> None:
        simulator = simulated_gpu.install() if self._request["device"] == "sim" else None
        import torch

        from .checker import Checker
        from .interception import Interception

        request = self._request
        checker = Checker(self, request.get("max_calls"), request["strict"])
        checker.referee.simulator = simulator
        device = "cuda" if simulator else request["device"]
        self.interception = Interception(checker)
        self.interception.install()
        for name in request["preloads"]:
            load_file(name) if is_file(name) else __import__(name)
        if backends.is_backend(request["target"]):
            self.interception.override = backends.options_for(request["target"])
        self.interception.keeps_own_backends = request["is_case"]
        if device not in ("", "cpu"):
            torch.set_default_device(device)

    def entering(self, what: str, site: Any) -> None:
        from .locate import last_stage

        self.facts["running"] = {
            "what": what,
            "function": site.name,
            "call": site.calls,
            "stage": last_stage(site),
            "source": site.source,
            "in_backward": what.startswith("the backward"),
        }
        self.changed()

    def left(self) -> None:
        if self.facts.pop("running", None):
            self.changed()

    def found(self, finding: Finding, trial: Any) -> None:
        self.changed()
        if trial is None or not self._request["catalogue"]:
            return
        from .transcription import transcribe

        path = os.path.join(self._request["folder"], f"{os.getpid()}-{time.time_ns()}.program.json")
        reason = transcribe(trial, self._request["catalogue"], path)
        if reason:
            finding.notes.append(f"There is no repro.py, since {reason}.")
        else:
            finding.program = path
        self.changed()

    def changed(self) -> None:
        record = {"broken": switched_off() or "", **self.facts}
        if self.interception:
            import torch

            checker = self.interception.checker
            record.update(
                checker.result.as_json(),
                version=torch.__version__,
                targets=[backends.target_for(name) for name in checker.ledger.backends],
                devices=list(checker.ledger.devices),
                broken=record["broken"] or checker.ledger.machine_problem,
            )
            if checker.referee.simulator:
                record.update(devices=["sim"], caveats=CAVEATS)
                if checker.ledger.devices and "cuda" not in checker.ledger.devices:
                    record["doubts"] = [*checker.result.doubts, _NOT_ON_GPU]
        path = os.path.join(self._request["folder"], f"{os.getpid()}.record")
        with self._open(f"{path}.tmp", "w", encoding="utf-8", errors="replace") as file:
            json.dump(record, file, ensure_ascii=False)
        os.replace(f"{path}.tmp", path)
