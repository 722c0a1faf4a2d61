"""Turns what the two sides did into a finding, a doubt or a note."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import Any

from ..environment import machine_problem
from ..simulated_gpu.errors import unsupported_reason
from ..simulated_gpu.launches import Simulator
from . import errors, flushing, locate, oracle, recompile, user_code
from .call import Trial
from .comparison import Difference
from .errors import Unrepeatable
from .gradient_seeds import differentiate
from .isolation import isolated
from .ledger import Ledger
from .observation import Observation
from .results import Finding

# Eager may raise these because it was given stand-ins.
_NOT_FROM_PYTORCH = (AttributeError, KeyError, OSError, StopIteration, TypeError)


def _label(trial: Trial) -> str:
    return f"the backward pass of {trial.call.label}" if trial.backward else trial.call.label


def _finding(trial: Trial, difference: Difference) -> Finding:
    call, site = trial.call, trial.call.site
    message = difference.message
    if site.stage == "reference":  # The file's own function is the right side, and eager the other.
        message = message.replace("eager has", "`reference` has").replace(", compiled ", ", eager ")
    return Finding(
        site.name,
        call.number,
        difference.kind,
        message,
        difference.in_backward or site.is_backward,
        stage=locate.last_stage(site),
        source=site.source or call.line,
    )


def _eagers_backward_error(trial: Trial) -> Exception | None:
    """The compiler traces the backward pass with the forward one, and so fails earlier."""

    def both_passes(*args: Any, **kwargs: Any) -> None:
        differentiate(trial.call.site.eager(*args, **kwargs), 0)

    with contextlib.suppress(Unrepeatable):
        error = trial.run(both_passes).error
        if error and not errors.blames_script(error):
            return error
    return None


class Referee:
    def __init__(self, ledger: Ledger, strict: bool) -> None:
        self.simulator: Simulator | None = None  # Set if the GPU is `sim`.
        self._ledger = ledger
        self._strict = strict

    def judge(
        self, trial: Trial, expected: Observation, actual: Observation
    ) -> oracle.Judgement | None:
        """None if either side raised."""
        if expected.error or actual.error:
            self._judge_errors(trial, expected, actual)
            return None
        ledger, site = self._ledger, trial.call.site
        judgement = oracle.judge(trial, expected, actual)
        self._count(judgement)
        minor = judgement.comparison.minor
        if self.simulator:
            self._allow_for_simulator(judgement, locate.Symptom(expected, actual, judgement))
        if self._strict and minor and not judgement.difference:
            judgement.difference = minor[0]
        if judgement.difference:
            finding = _finding(trial, judgement.difference)
            finding.notes = judgement.explanations
            self._report(finding, judgement.trial, locate.Symptom(expected, actual, judgement))
            return judgement
        if judgement.doubt:
            ledger.doubt(_label(trial), site.name, judgement.doubt)
        for found in minor:
            if found.kind == "gradient":
                ledger.lost_gradients.setdefault(site.identity, _finding(trial, found))
        # An absent gradient against zeros is how AOTAutograd treats every unused result.
        remarks = [found.message for found in minor if found.kind != "absent_gradient"]
        for note in judgement.notes + remarks[:1]:
            ledger.note(site.name, note)
        return judgement

    def _allow_for_simulator(self, judgement: oracle.Judgement, symptom: locate.Symptom) -> None:
        minor, difference = judgement.comparison.minor, judgement.difference
        minor[:] = [found for found in minor if found.kind != "stride"]  # Eager's are a stand-in's.
        if difference and symptom.path in judgement.comparison.spreads:
            with contextlib.suppress(Exception):
                if flushing.explains(judgement.trial, symptom):
                    message = f"{difference.message}, as subnormals are flushed to zero"
                    minor.insert(
                        0, dataclasses.replace(difference, kind="subnormal", message=message)
                    )
                    judgement.difference = None

    def _count(self, judgement: oracle.Judgement) -> None:
        result, undecided = self._ledger.result, set(judgement.undecided)
        for path, size in judgement.comparison.sizes.items():
            if judgement.comparison.is_gradient(path):
                result.gradients += size
                result.undecided_gradients += size * (path in undecided)
            else:
                result.values += size
                result.undecided_values += size * (path in undecided)

    def _judge_errors(self, trial: Trial, expected: Observation, actual: Observation) -> None:
        ledger, site = self._ledger, trial.call.site
        error = actual.error or expected.error
        assert error
        summary = errors.summary(error)
        in_backward = trial.backward is not None or site.is_backward

        def doubt(reason: str) -> None:
            ledger.explain(actual.error)
            ledger.doubt(_label(trial), site.name, reason)

        if lack := machine_problem(error) or self._lack_behind(expected.error, actual.error):
            doubt(f"not compared, since {lack}")
        elif expected.error and actual.error:
            ledger.note(
                site.name, f"it raises in eager too, {errors.summary(expected.error)[:160]}"
            )
            self.eager_failed(expected.error, in_backward, trial, actual.error)
        elif expected.error and in_backward and not errors.blames_script(error):
            self.eager_failed(error, True, trial)
        elif expected.error and (in_backward or isinstance(error, _NOT_FROM_PYTORCH)):
            doubt(f"not compared, since eager raises {summary}")
        elif expected.error:
            message = f"it returns when compiled, where eager raises {summary}"
            self._report_error(trial, message, expected, actual)
        elif errors.is_refusal(error):
            doubt(f"the compiler declines it, with {summary}")
        elif self._inductor_is_broken(trial):
            doubt(f"not compared, since {ledger.machine_problem}")
        elif not in_backward and not self.simulator and (own := _eagers_backward_error(trial)):
            self.eager_failed(own, True, trial, error)
        else:
            where = (
                "and `reference` does not" if site.stage == "reference" else "when compiled only"
            )
            self._report_error(trial, f"it raises {where}: {summary}", expected, actual)

    def _report_error(
        self, trial: Trial, message: str, expected: Observation, actual: Observation
    ) -> None:
        error = actual.error or expected.error
        assert error
        finding = _finding(trial, Difference("", "error", message, trial.backward is not None))
        locate.describe_error(finding, error)
        self._ledger.explain(error)
        self._report(finding, trial, locate.Symptom(expected, actual, None))

    def _lack_behind(self, *raised: BaseException | None) -> str:
        """What the simulated GPU lacks, if that caused one of these errors."""
        return unsupported_reason("\n".join(map(str, raised))) if self.simulator else ""

    def _inductor_is_broken(self, trial: Trial) -> bool:
        ledger, gate = self._ledger, trial.call.gate
        if trial.call.site.backend_name == "inductor" and gate.backend_error:
            with gate.held(rehearsing=True), isolated([]):
                ledger.machine_problem = ledger.machine_problem or recompile.inductor_problem()
        return bool(ledger.machine_problem)

    def eager_failed(
        self,
        error: BaseException,
        in_backward: bool,
        trial: Trial | None = None,
        raised: BaseException | None = None,
    ) -> None:
        """PyTorch is at fault if it asserts, or if it cannot differentiate what it computed.

        `raised` is what the script got, if that is another error.
        """
        ledger = self._ledger
        name = trial.call.site.name if trial else ""
        ledger.note_machine(error)
        if lack := self._lack_behind(error):
            ledger.explain(error)
            ledger.doubt(name or "the script", name, f"it cannot go on, since {lack}")
        if self.simulator or ledger.is_explained(error):  # There, eager runs on stand-ins.
            return
        is_bug = errors.is_internal_assertion(error) or (
            in_backward and not errors.blames_script(error) and not errors.is_refusal(error)
        )
        if not is_bug or machine_problem(error):
            return
        ledger.explain(raised or error)
        if errors.summary(error) in [finding.error for finding in ledger.result.findings]:
            return
        number = trial.call.number if trial else 1
        message = f"PyTorch raises with no compiler involved: {errors.summary(error)}"
        finding = Finding(name, number, "error", message, in_backward, stage="eager")
        finding.source = user_code.innermost(user_code.stack())
        locate.describe_error(finding, error)
        ledger.result.findings.append(finding)
        ledger.listener.found(finding, trial)

    def _report(self, finding: Finding, trial: Trial, symptom: locate.Symptom) -> None:
        ledger = self._ledger
        ledger.diverged.add(trial.call.site.identity)
        ledger.result.findings.append(finding)
        if self.simulator and finding.kind != "error":
            finding.notes += [f"{warning}." for warning in self.simulator.warnings][:1]
        ledger.listener.changed()
        try:
            locate.locate(finding, trial, symptom)
        except (Exception, Unrepeatable) as error:
            finding.notes.append(f"It could not be located further: {errors.summary(error)}")
        ledger.listener.found(finding, trial)
