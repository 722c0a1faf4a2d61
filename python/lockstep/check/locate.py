"""Says where a divergence comes from: the stage, the module, the op and the user's line."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any

from . import bisection, errors, recompile, user_code
from .call import Function, Site, Trial
from .comparison import Comparison
from .culprit import WIRING, find_culprit
from .observation import Observation
from .oracle import Judgement
from .probes import first_wrong_module
from .results import Finding

# Each stage, and the backend that stops after it.
_STAGES = {
    "dynamo": "eager",
    "aot_autograd": "aot_eager",
    "decompositions": "aot_eager_decomp_partition",
    "inductor": "inductor",
}


def last_stage(site: Site) -> str:
    names = {backend: stage for stage, backend in _STAGES.items()}
    is_named = isinstance((site.options or {}).get("backend") or "", str)
    if site.stage == "reference":
        return "eager"
    return site.stage or (names.get(site.backend_name, "backend") if is_named else "backend")


class Symptom:
    """Tells whether another run goes wrong in the way that the script's did."""

    def __init__(self, expected: Observation, actual: Observation, judgement: Judgement | None):
        self._expected = expected
        self._actual = actual
        self._judgement = judgement
        self.path = judgement.difference.path if judgement and judgement.difference else ""

    def shows(self, other: Observation | None) -> bool:
        if other is None:
            return False
        if self._expected.error:
            return other.error is None
        if self._actual.error or other.error:
            return _root_type(other.error) is _root_type(self._actual.error)
        assert self._judgement and self._judgement.difference
        judged = self._judgement.comparison
        comparison = Comparison(self._judgement.trial.call, judged.expected, other)
        kind = self._judgement.difference.kind
        exact = [*comparison.mismatches.values(), *comparison.minor]
        if any(found.path == self.path and found.kind == kind for found in exact):
            return True
        spread, before = comparison.spreads.get(self.path), judged.spreads.get(self.path)
        if spread is None or before is None or kind in ("alias", "stride"):
            return False
        spread.noise = before.noise
        if before.unstable is not None:
            spread.set_aside(before.unstable)
        return self.path in comparison.suspects()


def _root_type(error: BaseException | None) -> type:
    inner = getattr(error, "inner_exception", None)
    return _root_type(inner) if inner else type(error)


def _shows_after_history(trial: Trial, backend: Function, symptom: Symptom) -> bool:
    """Some bugs need the graph that an earlier call left."""
    compiled = recompile.compile_again(trial, backend)
    for earlier in trial.call.site.history:
        if earlier.number < trial.call.number:
            recompile.run_compiled(trial.but(call=earlier, backward=None), compiled)
    return symptom.shows(recompile.run_compiled(trial, compiled))


def _first_wrong_stage(trial: Trial, symptom: Symptom) -> tuple[str, Function | None]:
    site = trial.call.site
    last = last_stage(site)
    if (
        site.reference is not None
        and site.options is not None
        and symptom.shows(trial.run(site.original))
    ):
        return "eager", None
    if site.options is None:
        return last, None
    stages = list(_STAGES)
    for stage in stages[: stages.index(last)] if last in stages else stages[:1]:
        backend = recompile.named_backend(_STAGES[stage])
        if _shows_after_history(trial, backend, symptom):
            return stage, backend
    return last, trial.call.backend


def _lines_of(node: Any) -> list[user_code.Line]:
    return user_code.lines_in(node.meta.get("stack_trace") or "")


def _op_that_eager_lacks(trial: Trial) -> Any:
    """The first op on a line that eager never runs, as under `if is_compiling()`."""
    seen = set()

    def trace(frame: FrameType, *_: Any) -> Any:
        if not user_code.is_user_file(frame.f_code.co_filename):
            return None
        seen.add(user_code.spelled((frame.f_code.co_filename, frame.f_lineno)))
        return trace

    outer = sys.gettrace()
    sys.settrace(trace)
    try:
        trial.eager()
    finally:
        sys.settrace(outer)
    partial = bisection.PartialBackend(recompile.named_backend("eager"))
    recompile.run_compiled(trial, recompile.compile_again(trial, partial))
    lines = ((node, user_code.innermost(_lines_of(node))) for node in partial.nodes)
    return next((node for node, line in lines if line and line not in seen), None)


def locate(finding: Finding, trial: Trial, symptom: Symptom) -> None:
    """Fills the finding in as it learns, so that a failure leaves what is known."""
    if trial.probes:  # The difference names its module.
        return
    finding.stage, backend = _first_wrong_stage(trial, symptom)
    if backend is None:
        return
    _find_place(finding, trial, backend, symptom)
    if finding.stage in WIRING:
        find_culprit(finding, trial, backend, symptom.shows)


def _find_place(finding: Finding, trial: Trial, backend: Function, symptom: Symptom) -> None:
    visit = None
    if finding.kind in ("value", "gradient", "mutation") and trial.call.snapshot.modules:
        visit = first_wrong_module(trial, backend, symptom.path, finding.kind != "value")
    if visit:
        cls = type(visit.module).__name__
        finding.module = f"{visit.name} ({cls})" if visit.name else cls
        finding.source = visit.source or finding.source
    if finding.stage == "dynamo":
        node = None if finding.error else _op_that_eager_lacks(trial)
    else:
        node = bisection.first_wrong_op(
            trial, backend, visit.name if visit else None, symptom.shows
        )
    if node is None:
        return
    lines = _lines_of(node)
    finding.op = bisection.op_name(node)
    finding.source = user_code.innermost(lines) or finding.source
    library = [line for line in lines if not user_code.is_framework_file(line[0])]
    if library and not user_code.is_user_file(library[-1][0]):
        place = user_code.spelled(library[-1]).rpartition("-packages/")[2]
        finding.notes.append(f"The op is at {place}.")


def describe_error(finding: Finding, error: BaseException) -> None:
    finding.error = errors.summary(error)
    finding.trace = errors.trace(error)
    finding.source = errors.line_of(error) or finding.source
