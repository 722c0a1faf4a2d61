"""torch_minifier.py FILE: runs PyTorch's minifier on a program with Inductor's index_select bug.

This is what the launcher of TORCHDYNAMO_REPRO_AFTER=dynamo runs. It works on Dynamo's graph, whose
ops are the program's. The minifier after AOTAutograd cannot run this bug's backward graph at all.
"""

import math
import re
import runpy
import sys
from pathlib import Path

import torch
from torch._dynamo.repro.after_dynamo import dynamo_minifier_backend


@torch._dynamo.register_backend
def unboxed_inductor(graph, inputs):
    """In PyTorch 2.14.1 the minifier calls Inductor's result wrongly, and minifies that error."""
    compiled = torch._dynamo.lookup_backend("inductor")(graph, inputs)
    return lambda *arguments: compiled(*arguments)


def dynamo_graph(path: str):
    """The minifier runs afterwards: inside a backend, compiling a backward graph raises."""
    captured = []

    def capture(graph, inputs):
        captured.append((graph, inputs))
        return graph

    program = runpy.run_path(path)
    torch.compile(program["f"], backend=capture, **program["OPTIONS"])(*next(program["calls"]()))
    return captured[0]


def count_ops(forward: str) -> int:
    """Each op is one assignment, and so is each renaming of an argument."""
    values = re.findall(r"^ +\w+ = ([^;\n]+)", forward, re.MULTILINE)
    return sum(not value.isidentifier() for value in values)


def count_input_elements(repro: str) -> int:
    shapes = re.findall(r"reader\.tensor\(\w+, \(([\d, ]*)\)", repro)
    return sum(math.prod(map(int, re.findall(r"\d+", shape))) for shape in shapes)


def main() -> None:
    dynamo_minifier_backend(*dynamo_graph(sys.argv[1]), compiler_name="unboxed_inductor")
    repro = Path("repro.py").read_text()
    forward = repro[repro.index("def forward(") : repro.index("mod = Repro()")]
    if "index_select" not in forward:
        raise SystemExit(f"the minifier went after another error:\n{forward}")
    print(f"{forward}\n{count_ops(forward)} ops left\n{count_input_elements(repro)} elements left")


if __name__ == "__main__":
    main()
