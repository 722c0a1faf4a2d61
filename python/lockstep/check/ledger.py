"""The result as it grows, and who is told of it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from ..environment import machine_problem
from . import errors, user_code
from .errors import Unrepeatable
from .results import Finding, Result

_LIKENESS = 30  # Remarks that start with so many like characters are one remark.


class Listener:
    def entering(self, what: str, site: Any) -> None:
        """Compiled code is about to run, and may take the process down."""

    def left(self) -> None:
        """It did not."""

    def found(self, finding: Finding, trial: Any) -> None:
        """The finding is in the result, and has been located."""

    def changed(self) -> None:
        """The result has."""


class Ledger:
    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self.backends: dict[str, None] = {}
        self.devices: dict[str, None] = {}
        self.machine_problem = ""
        self.result = Result()
        self.start_afresh()

    def start_afresh(self) -> Result:
        """Gives the result so far."""
        result, self.result = self.result, Result()
        self.diverged: set[tuple[str, ...]] = set()  # Sites, whose later calls run unchecked.
        self.lost_gradients: dict[tuple[str, ...], Finding] = {}
        self._explained: list[BaseException] = []
        self._said: set[tuple[str, str]] = set()
        return result

    def explain(self, error: BaseException | None) -> None:
        """The result accounts for this error, so it is no failure of the script's own."""
        if error is not None:
            self._explained.append(error)

    def is_explained(self, error: BaseException) -> bool:
        return any(error is known for known in self._explained)

    def _is_news(self, name: str, text: str) -> bool:
        known = len(self._said)
        self._said.add((name, text[:_LIKENESS]))
        return len(self._said) > known

    def doubt(self, label: str, name: str, reason: str) -> None:
        """Each reason is given once for the function of that name."""
        if self._is_news(name, reason):
            self.result.doubts.append(f"{label[0].upper()}{label[1:]}: {reason.rstrip('.')}.")

    def note(self, name: str, text: str) -> None:
        if self._is_news(name, text):
            self.result.notes.append(f"{name}: {text.rstrip('.')}." if name else text)

    def note_machine(self, error: BaseException) -> None:
        self.machine_problem = self.machine_problem or machine_problem(error) or ""

    def report_lost_gradients(self) -> None:
        """A result that is cut off from autograd is harmless until a backward pass runs."""
        while self.lost_gradients:
            identity, finding = self.lost_gradients.popitem()
            self.diverged.add(identity)
            self.result.findings.append(finding)
            self.listener.found(finding, None)

    @contextlib.contextmanager
    def doubting(self, label: str, name: str) -> Iterator[None]:
        """Our own trouble must not become the script's."""
        try:
            yield
        except Unrepeatable as obstacle:
            self.doubt(label, name, f"not compared, since {obstacle}")
        except Exception as error:
            where = user_code.spelled(user_code.raising_lines(error)[-1])
            reason = machine_problem(error) or f"Lockstep failed at {where}"
            self.doubt(label, name, f"not compared, since {reason}: {errors.summary(error)}")
        finally:
            self.listener.changed()
