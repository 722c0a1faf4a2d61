"""One adapter for each family of compilers. Each defines `adapter(setup) -> Adapter`."""

import importlib
import re
from pathlib import Path
from types import ModuleType
from typing import NamedTuple


class Listing(NamedTuple):
    module: ModuleType
    argument: str
    packages: list[str]


def look_up(target: str) -> Listing:
    """The line of targets.txt for a name that the command line has accepted."""
    for line in Path(__file__).with_name("targets.txt").read_text().splitlines():
        if line.startswith("#"):
            continue
        name, module, *packages = line.split()
        prefix = re.sub("[A-Z]+$", "", name)
        if target == name or (prefix != name and target.startswith(prefix)):
            adapter = importlib.import_module(f".{module}", __package__)
            return Listing(adapter, target[len(prefix) :], packages)
    raise KeyError(target)
