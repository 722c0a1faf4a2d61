"""plain_loop.py WARM_UP FILE...: compiles each program and runs it forward and backward.

The files are from `lockstep show --as python`. Nothing is run eagerly, and nothing is compared.
"""

import runpy
import sys

import torch
from timing import time_warm_loop


def compile_and_run(path: str) -> None:
    torch._dynamo.reset()
    program = runpy.run_path(path)
    compiled = torch.compile(program["f"], **program["OPTIONS"])
    for arguments in program["calls"]():
        result = compiled(*arguments)
        outputs = result if isinstance(result, (tuple, list)) else [result]
        roots = [output for output in outputs if getattr(output, "requires_grad", False)]
        torch.autograd.backward(roots, [torch.ones_like(root) for root in roots])


if __name__ == "__main__":
    time_warm_loop(compile_and_run, sys.argv[2:], warm_up=int(sys.argv[1]))
