"""The two steps of an import: "trace" writes the program, and "verify" checks its source."""

from __future__ import annotations

import traceback
from collections.abc import Callable

import torch

from .case import Case
from .catalogue import Catalogue
from .errors import Refusal, describe
from .ir import Json
from .merge import merge
from .tracing import Tracer
from .verify import verify
from .writer import write_program


class Session:
    def __init__(self) -> None:
        self._file = ""
        self._verify: Callable[[str], Json] | None = None

    def answer(self, request: Json) -> Json:
        """A reply with "refusal" blames the file, and one with "error" the importer."""
        try:
            if "source" in request and self._verify:
                return self._verify(request["source"])
            return self._trace(request)
        except Refusal as refusal:
            return {"refusal": f"{refusal.line or self._file}: {refusal.reason}"}
        except Exception as error:
            traceback.print_exc()
            return {"error": describe(error)}

    def _trace(self, request: Json) -> Json:
        self._file = request["file"]
        # An earlier file may have changed them.
        torch.set_grad_enabled(True)
        torch.set_default_dtype(torch.float32)
        tracer = Tracer(Catalogue(request["catalogue"]))
        recorder = tracer.recorder
        case, traces = tracer.trace(lambda: Case(self._file, request["entry"], request["calls"]))
        body = merge(recorder, traces)
        write_program(request["output"], body, traces, tracer.settings.json())

        def verify_source(source: str) -> Json:
            verify(recorder, case, traces, source)
            return {
                "notes": [f"{line or self._file}: {note}" for note, line in recorder.notes.items()]
            }

        self._verify = verify_source
        opaque = {name: line or self._file for name, line in recorder.opaque_ops.items()}
        return {"mode": tracer.settings.mode, "version": torch.__version__, "opaque": opaque}
