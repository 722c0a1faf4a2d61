"""The logic of the speed benchmark. Nothing here depends on how long anything takes."""

import sys

import pytest
from driver import ROOT

sys.path.append(str(ROOT / "tests/bench/speed"))

from table import Line, growth, speedup  # noqa: E402
from usage import CannotMeasure, measure  # noqa: E402


def test_a_goal_is_judged_in_its_own_direction():
    assert speedup("", 1, 3, at_least=3).is_met()
    assert not speedup("", 3, 1, at_least=3).is_met()
    assert growth("", 12, 1, at_most=12).is_met()
    assert not growth("", 13, 1, at_most=12).is_met()
    assert str(Line("MB", 301, 20, goal=("<", 300))).split() == [
        "MB",
        "301",
        "20",
        "<",
        "300",
        "MISSED",
    ]


def test_the_time_and_memory_of_a_grandchild_count():
    work = "import time\nheld = b'x' * 80_000_000\nwhile time.process_time() < 0.3: pass"
    usage = measure("sh", "-c", '"$0" -c "$1"; echo 7 left', sys.executable, work)
    assert usage.cpu_seconds >= 0.29
    assert usage.largest_megabytes > 80 > usage.own_megabytes
    assert usage.find(r"^(\d+) left$") == "7"


def test_a_failure_is_never_taken_for_a_measurement():
    with pytest.raises(CannotMeasure, match="status 3:\nno compiler"):
        measure("sh", "-c", "echo no compiler; exit 3")
    with pytest.raises(CannotMeasure, match="cannot run"):
        measure(ROOT / "absent")
    with pytest.raises(CannotMeasure, match="nothing like"):
        measure("true").find(r"(\d+) ops")
