"""Spares CPython work that it does badly for a compiler. No result depends on this."""

import contextlib
import gc
from collections.abc import Callable, Iterator

# Just over a power of two, so that CPython rounds the block up and half of it stays free.
FRAME_WORDS = 2**17 + 1


def on_one_stack_block(function: Callable[[], None]) -> None:
    """CPython keeps frames in blocks of 16 kB, and maps and unmaps one at each call over an edge.

    A compile crosses such edges all the time. A large frame gets a block that holds all its calls.
    """

    def call() -> None:
        function()

    call.__code__ = call.__code__.replace(co_stacksize=FRAME_WORDS)
    call()


@contextlib.contextmanager
def keeping_all_objects() -> Iterator[None]:
    """For imports, whose objects last. Collections among them take a fifth of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
