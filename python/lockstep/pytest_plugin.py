"""`pytest --lockstep`: checks every compiled call, and fails the test in which one diverges."""

from __future__ import annotations

import collections
from collections.abc import Generator
from typing import Any

import pytest

from .check.on_import import when_imported
from .check.results import Result
from .environment import switched_off


def pytest_addoption(parser: Any) -> None:
    parser.addoption(
        "--lockstep",
        action="store_true",
        help="compare every torch.compile call with eager, and fail the test in which one diverges",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> None:
    """A conftest.py may compile as it is imported."""
    if early_config.known_args_namespace.lockstep:
        _start(early_config)


def pytest_configure(config: Any) -> None:
    if config.getoption("lockstep"):
        _start(config)


def _start(config: Any) -> None:
    problem = switched_off()
    if problem:
        raise pytest.UsageError(f"--lockstep: {problem}")
    if not config.pluginmanager.has_plugin("lockstep-checks"):
        config.pluginmanager.register(_Checks(config), "lockstep-checks")


class _Checks:
    def __init__(self, config: Any) -> None:
        self._config = config
        self._checker: Any = None
        self._verdicts: collections.Counter[str] = collections.Counter()
        self._doubts: list[str] = []
        self._outside: list[Result] = []
        when_imported("torch", self._install)

    def _install(self) -> None:
        from .check.checker import Checker
        from .check.interception import Interception

        self._checker = Checker()
        self._checker.blames_eager = False  # A test may expect a backward pass to raise.
        Interception(self._checker).install()
        self._config.add_cleanup(self._checker.undo.close)

    def _take_result(self) -> Result:
        result: Result = self._checker.ledger.start_afresh() if self._checker else Result()
        return result

    def pytest_collection_finish(self) -> None:
        result = self._take_result()
        if result.findings:
            self._outside.append(result)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        problem = self._checker and self._checker.ledger.machine_problem
        result = self._take_result()
        if result.calls or result.findings or result.doubts:
            # On the report, so that it reaches the controller under pytest-xdist.
            report.lockstep = [result.verdict, repr(result)]
        if result.findings and report.failed:
            report.sections.append(("lockstep", repr(result)))
        elif result.findings and not problem:
            report.outcome, report.longrepr = "failed", f"lockstep: {result!r}"

    def pytest_runtest_logreport(self, report: Any) -> None:
        verdict, text = getattr(report, "lockstep", ("", ""))
        if verdict:
            self._verdicts[verdict] += 1
        if verdict == "inconclusive":
            self._doubts.append(f"{report.nodeid}: {text}")

    def pytest_sessionfinish(self, session: Any) -> None:
        if self._outside and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("lockstep")
        for text in [*self._doubts, *(f"While collecting: {r!r}" for r in self._outside)]:
            terminalreporter.line(text)
        counts = ", ".join(f"{count} {verdict}" for verdict, count in self._verdicts.items())
        terminalreporter.line(
            f"Tests with compiled calls: {counts}" if counts else "No test made a compiled call."
        )
