"""Runs the README's commands, with the long ones cut short."""

import re
import shlex

import pytest
from driver import ROOT, TORCH

COMMANDS = re.findall(r"(?m)^(?:\$ )?\./run (.*?)(?: +# .*)?$", (ROOT / "README.md").read_text())
# By a part of the command: its status, and the limits that stand in for its own.
EXPECTED = {
    "check examples/check/train.py": (1, {}),
    "conform --ops": (1, {"--filter": "ops/tanh/float32/,ops/sin/float32/"}),
    "fuzz --target torch:backend=fast_math": (0, {"--programs": "2", "--corpus": "none"}),
    "fuzz --target torch:inductor": (0, {"--programs": "2", "--corpus": "none"}),
    "fuzz --time": (0, {"--programs": "20"}),
    "fuzz --inject": (1, {}),
}


def test_no_expectation_is_left_over():
    assert [part for part in EXPECTED if not any(part in line for line in COMMANDS)] == []


@pytest.mark.parametrize("command", [line for line in COMMANDS if line != "test"])
def test_a_command_ends_as_the_readme_says(lockstep, command):
    ((status, limits),) = [expected for part, expected in EXPECTED.items() if part in command]
    words = shlex.split(command)
    for option, value in limits.items():
        place = words.index(option) if option in words else len(words)
        words[place : place + 2] = [option, value]
    (lockstep.folder / "examples").symlink_to(ROOT / "examples")
    lockstep.environment["LOCKSTEP_PYTHON"] = TORCH
    lockstep(*words, status=status)
