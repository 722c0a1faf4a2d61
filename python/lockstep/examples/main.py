"""Answers the requests of examples.cc, one JSON object a line."""

import json
import os
import random
import warnings
from typing import Any


def record(request: dict[str, Any], catalogue: Any) -> dict[str, Any]:
    import torch

    from ..importer.merge import merge
    from ..importer.tracing import Tracer
    from ..importer.writer import write_program
    from . import ops, patterns

    seed, number = request["seed"], request["number"]
    draw = random.Random(f"{seed} {number}")
    torch.manual_seed(draw.getrandbits(63))
    torch.set_grad_enabled(True)
    source = ops.example if request["kind"] == "op" else patterns.example
    example = source(seed, number, getattr(torch, request["dtype"]), draw)
    if example is None:
        return {}
    tracer = Tracer(catalogue)
    _, traces = tracer.trace(lambda: example)
    write_program(request["output"], merge(tracer.recorder, traces), traces, {})
    return {"name": example.name, "needs_its_data": example.needs_its_data}


def main() -> None:
    requests = os.fdopen(os.dup(0), encoding="utf-8")
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    os.environ["CUDA_VISIBLE_DEVICES"] = ""

    from ..importer.catalogue import Catalogue
    from ..importer.errors import Refusal
    from .example import Missing

    catalogue = None
    for line in requests:
        request = json.loads(line)
        catalogue = catalogue or Catalogue(request["catalogue"])
        try:
            reply = record(request, catalogue)
        except Missing as error:
            reply = {"missing": str(error)}
        except (Exception, Refusal) as error:  # Many samples are of what no program can hold.
            reply = {"skipped": repr(error)}
        print(json.dumps(reply), file=replies, flush=True)
