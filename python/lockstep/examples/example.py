"""A function with its arguments, in the form that the importer records."""

import random
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..importer.case import Case

Item = TypeVar("Item")

MOST_ELEMENTS = 4000


class Missing(Exception):
    """This PyTorch has no examples of the kind."""


class Example(Case):
    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        tensors: Sequence[Any],
        needs_its_data: bool = False,
    ) -> None:
        self.name = name
        self.needs_its_data = needs_its_data
        self.namespace = {}
        self.entry = function
        self._calls = [tuple(tensors)]


def in_turn(items: Sequence[Item], seed: int, number: int) -> Item:
    """Successive numbers give each item once, and then again in another order."""
    lap, place = divmod(number, len(items))
    return random.Random(f"{seed} {lap}").sample(items, len(items))[place]
