"""The clock of the baselines that loop over programs."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def cpu_seconds() -> float:
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def time_warm_loop(run: Callable[[Item], None], items: Sequence[Item], warm_up: int) -> None:
    """An item that raises counts as done, as it does in a fuzzer."""
    start, raised = cpu_seconds(), 0
    for index, item in enumerate(items):
        if index == warm_up:
            start = cpu_seconds()
        try:
            run(item)
        except Exception as error:
            print(f"{item}: {error!r}")
            raised += 1
    if 2 * raised > len(items):
        raise SystemExit("most programs raised, so their time says nothing")
    print(f"{raised} raised")
    print(f"{(cpu_seconds() - start) / (len(items) - warm_up)} CPU seconds a program")
