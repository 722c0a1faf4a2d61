"""The lines of the benchmark's table."""

from __future__ import annotations

import operator
from dataclasses import dataclass

RELATIONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
COLUMNS = "{:<44} {:>9} {:>9} {:>7}  {:<8} {}"
HEADER = COLUMNS.format("Measure", "Lockstep", "Baseline", "Ratio", "Goal", "").rstrip()


def rounded(number: float | None) -> str:
    if number is None:
        return ""
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


@dataclass(frozen=True)
class Line:
    """The goal is for the ratio, or for `ours` where there is none."""

    measure: str
    ours: float
    baseline: float | None = None
    ratio: float | None = None
    goal: tuple[str, float] | None = None

    def is_met(self) -> bool:
        if self.goal is None:
            return True
        relation, bound = self.goal
        return RELATIONS[relation](self.ours if self.ratio is None else self.ratio, bound)

    def __str__(self) -> str:
        goal, verdict = "", ""
        if self.goal is not None:
            goal, verdict = "{} {:g}".format(*self.goal), "met" if self.is_met() else "MISSED"
        figures = [rounded(number) for number in (self.ours, self.baseline, self.ratio)]
        return COLUMNS.format(self.measure, *figures, goal, verdict).rstrip()


def speedup(measure: str, ours: float, baseline: float, at_least: float | None = None) -> Line:
    goal = None if at_least is None else (">=", at_least)
    return Line(measure, ours, baseline, baseline / ours, goal)


def growth(measure: str, ours: float, baseline: float, at_most: float | None = None) -> Line:
    goal = None if at_most is None else ("<=", at_most)
    return Line(measure, ours, baseline, ours / baseline, goal)
