"""The worker of every compiler that is driven from Python.

This process only imports. Programs run in its forks: a lasting one for ordinary runs, and a new one
for each run that needs clean state. A crash therefore costs a fork, not another import of torch.
"""

import argparse
import json
import os
import sys
import warnings
from typing import Any

from .. import simulated_gpu
from ..adapters.adapter import BadTarget
from ..environment import EnvironmentFailure, switched_off
from .forks import encode, error_reply
from .interpreter import keeping_all_objects, on_one_stack_block

OLDEST_VERSION = "2.3"


def import_torch(device: str) -> None:
    if problem := switched_off():
        raise EnvironmentFailure(problem)
    # Inductor in conda-forge's builds finds its headers through this.
    if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        os.environ.setdefault("CONDA_PREFIX", sys.prefix)
    # Dynamo starts any GPU that it sees, which fails with an old driver and rules out forks.
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if device == "sim":
        simulated_gpu.stand_in_for_cuda()
    try:
        import torch
    except Exception as error:
        raise EnvironmentFailure(
            f"{sys.executable} cannot import torch ({type(error).__name__}: {error}); "
            "give --python an interpreter that has PyTorch"
        ) from error
    if torch.__version__ < OLDEST_VERSION:
        raise EnvironmentFailure(
            f"{sys.executable} has PyTorch {torch.__version__}, and {OLDEST_VERSION} is needed"
        )


def start(options: argparse.Namespace) -> Any:
    with keeping_all_objects():
        import_torch(options.device)
        from .host import Host

    return Host(options.target, options.device, options.preload, options.screen, options.show)


def main() -> None:
    on_one_stack_block(serve)


def serve() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--target")
    parser.add_argument("--device")
    parser.add_argument("--preload", action="append", default=[])
    parser.add_argument("--screen", action="store_true")
    parser.add_argument("--show", default="")
    options = parser.parse_args()
    # The protocol gets private descriptors, out of reach of whatever PyTorch prints or reads.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    warnings.simplefilter("ignore")

    host = None
    for line in requests:
        try:
            host = host or start(options)
            run = json.loads(line).get("run")
            reply = host.run(run) if run else encode({"info": host.describe()})
        except (EnvironmentFailure, BadTarget) as error:
            reply = encode(error_reply(error))
        replies.write(reply)
        replies.flush()
