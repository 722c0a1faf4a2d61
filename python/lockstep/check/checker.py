"""Pairs each compiled call, and each backward pass through one, with eager's."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ..environment import machine_problem
from ..simulated_gpu.errors import unsupported_reason
from ..simulated_gpu.launches import Simulator
from . import ambient, distributed, errors, flushing, locate, oracle, recompile, user_code
from .autograd_graph import next_node_number
from .call import Call, Site, Trial
from .comparison import Difference
from .errors import Unrepeatable
from .gate import Gate
from .gradients import Regions, Tap
from .isolation import isolated
from .observation import Observation, observe
from .results import Finding, Result
from .tensor_copies import Vault

_HISTORY_CALLS = 8
_HISTORY_BYTES = 1 << 23
# Eager may raise these because it was given stand-ins.
_NOT_FROM_PYTORCH = (AttributeError, KeyError, OSError, StopIteration, TypeError)


class EnoughCalls(BaseException):
    """Ends the script at --max-calls."""


class Listener:
    """What the checker tells its owner as it goes."""

    def entering(self, what: str, site: Site) -> None:
        """Compiled code is about to run, and may take the process down."""

    def left(self) -> None:
        """It did not."""

    def found(self, finding: Finding, trial: Trial | None) -> None:
        """The finding is in the result, and has been located."""

    def changed(self) -> None:
        """The result has."""


class Checker:
    def __init__(
        self, listener: Listener | None = None, max_calls: int | None = None, strict: bool = False
    ) -> None:
        self.result = Result()
        self.gate = Gate()
        self.listener = listener or Listener()
        self.backends: dict[str, None] = {}
        self.devices: dict[str, None] = {}
        self.machine_problem = ""
        self.simulator: Simulator | None = None  # Set if the GPU is `sim`.
        self.explained: list[BaseException] = []  # Errors that the result accounts for.
        self.blames_eager = True  # For an error outside any compiled call.
        self.undo = contextlib.ExitStack()
        self._max_calls = max_calls
        self._strict = strict
        self._vault = Vault()
        self._regions = Regions()
        self._said: set[tuple[str, str]] = set()
        self._lost_gradients: dict[tuple[str, ...], Finding] = {}
        self._diverged: set[tuple[str, ...]] = set()  # Their later calls run unchecked.

    def start_afresh(self) -> Result:
        """Gives the result so far."""
        result, self.result = self.result, Result()
        self._said, self._diverged, self.explained = set(), set(), []
        self._lost_gradients = {}
        return result

    def doubt(self, label: str, name: str, reason: str) -> None:
        """Each reason is given once for a function."""
        if (name, reason[:30]) not in self._said:
            self._said.add((name, reason[:30]))
            self.result.doubts.append(f"{label[0].upper()}{label[1:]}: {reason}.")

    def note(self, name: str, text: str) -> None:
        if (name, text[:30]) not in self._said:
            self._said.add((name, text[:30]))
            self.result.notes.append(f"{name}: {text}." if name else text)

    @contextlib.contextmanager
    def _doubting(self, label: str, site: Site) -> Iterator[None]:
        """Our own trouble must not become the script's."""
        try:
            yield
        except Unrepeatable as obstacle:
            self.doubt(label, site.name, f"not compared, since {obstacle}")
        except Exception as error:
            where = user_code.spelled(user_code.raising_lines(error)[-1])
            reason = machine_problem(error) or f"Lockstep failed at {where}"
            self.doubt(label, site.name, f"not compared, since {reason}: {errors.summary(error)}")
        finally:
            self.listener.changed()

    def call(self, site: Site, args: Any, kwargs: Any) -> Any:
        """Gives what the compiled function gives, and has its effects and no others."""
        if _is_replayed_or_traced():
            return site.compiled(*args, **kwargs)
        with self.gate.held():
            if self._max_calls is not None and self.result.calls >= self._max_calls:
                raise EnoughCalls
            site.calls += 1
            self.result.calls += 1
            self.backends[site.backend_name] = None
            if site.identity in self._diverged:
                return site.compiled(*args, **kwargs)
            return self._pair(site, args, kwargs)

    def _pair(self, site: Site, args: Any, kwargs: Any) -> Any:
        label = f"call {site.calls} of {site.name}"
        expected = None
        with self._doubting(label, site):
            if torch._C._functorch.peek_interpreter_stack() is not None:
                raise Unrepeatable("it is called under vmap or grad; compile the outer function")
            torch.clear_autocast_cache()  # A cast that is kept would tie two calls together.
            distributed.share_buffers(site.original)
            call = Call(site, self.gate, self._vault, args, kwargs)
            for saved in call.snapshot.tensors.values():
                self.devices[saved.real.device.type] = None
            world = call.snapshot.real_world()
            expected = Trial(call).eager()
            if Trial(call).draws(expected):
                self._draw_as_eager_does(site)
        self.gate.forget_graphs()
        first_node = next_node_number()
        self.listener.entering(label, site)
        try:
            result = site.compiled(*args, **kwargs)
        except Exception as error:
            self.listener.left()
            self._note_machine(error)
            if expected is not None:
                with self._doubting(label, site):
                    call.backend = self.gate.backend
                    self.result.compared += bool(self.gate.graphs and expected.error)
                    self._judge(Trial(call), expected, Observation(error=error))
            raise
        self.listener.left()
        torch.clear_autocast_cache()
        if expected is not None:
            with self._doubting(label, site):
                if site.obstacle:
                    raise Unrepeatable(site.obstacle)
                actual = observe(call.snapshot, world, result)
                self._after_call(call, expected, actual, first_node)
        return result

    def _draw_as_eager_does(self, site: Site) -> None:
        if site.backend_name in ("eager", "aot_eager") or site.options is None:
            return
        config = importlib.import_module("torch._inductor.config")
        if not config.fallback_random:
            config.fallback_random = True  # type: ignore[attr-defined]
            self.undo.callback(setattr, config, "fallback_random", False)
            self.note(
                site.name,
                "it draws random numbers, so Inductor was told to draw eager's (fallback_random), "
                "which keeps some fusions from running",
            )

    def _note_machine(self, error: BaseException) -> None:
        self.machine_problem = self.machine_problem or machine_problem(error) or ""

    def _after_call(
        self, call: Call, expected: Observation, actual: Observation, first: int
    ) -> None:
        site, gate = call.site, self.gate
        label = f"call {call.number} of {site.name}"
        if gate.backend_error and errors.is_backend_failure(gate.backend_error):
            self._note_machine(gate.backend_error)
            summary = errors.summary(gate.backend_error)
            self.doubt(label, site.name, f"it fell back to eager, after {summary}")
        # Dynamo can get Python wrong without making a graph, so such a call is still compared.
        is_compiled = bool(gate.graphs) or site.options is None
        call.graphs, call.backend = frozenset(gate.graphs), next(iter(gate.graphs.values()), None)
        if site.options is None:
            call.backend = None
        judgement = self._judge(Trial(call), expected, actual)
        if not is_compiled:
            self.note(site.name, f"call {call.number} ran no compiled graph, so it does not count")
        elif (
            judgement
            and all(value is None for value in expected.values.values())
            and not judgement.difference
        ):
            self.note(site.name, f"call {call.number} returns and changes nothing that can be seen")
        elif judgement:
            self.result.compared += 1
            if not judgement.difference and not judgement.draws_differ:
                self._regions.mark(call, actual, first)
        if len(site.history) < _HISTORY_CALLS and call.snapshot.bytes <= _HISTORY_BYTES:
            site.history.append(call)

    def _judge(
        self, trial: Trial, expected: Observation, actual: Observation
    ) -> oracle.Judgement | None:
        if expected.error or actual.error:
            self._judge_errors(trial, expected, actual)
            return None
        site = trial.call.site
        judgement = oracle.judge(trial, expected, actual)
        self._count(judgement)
        minor = judgement.comparison.minor
        if self.simulator:
            self._allow_for_simulator(judgement, locate.Symptom(expected, actual, judgement))
        if self._strict and minor and not judgement.difference:
            judgement.difference = minor[0]
        if judgement.difference:
            finding = self._finding(trial, judgement.difference)
            finding.notes = [note for note in judgement.notes if note[0].isupper()]
            self._report(finding, judgement.trial, locate.Symptom(expected, actual, judgement))
            return judgement
        if minor and minor[0].kind == "gradient":
            self._lost_gradients.setdefault(site.identity, self._finding(trial, minor[0]))
        if judgement.doubt:
            self.doubt(_label(trial), site.name, judgement.doubt)
        # An absent gradient against zeros is how AOTAutograd treats every unused result.
        remarks = [found.message for found in minor if found.kind != "absent_gradient"]
        for note in judgement.notes + remarks[:1]:
            self.note(site.name, note)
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
        result, undecided = self.result, set(judgement.undecided)
        for path, size in judgement.comparison.sizes.items():
            if judgement.comparison.is_gradient(path):
                result.gradients += size
                result.undecided_gradients += size * (path in undecided)
            else:
                result.values += size
                result.undecided_values += size * (path in undecided)

    def _judge_errors(self, trial: Trial, expected: Observation, actual: Observation) -> None:
        site = trial.call.site
        error = actual.error or expected.error
        assert error
        summary = errors.summary(error)
        in_backward = trial.backward is not None or site.is_backward
        if machine_problem(error):
            self.doubt(_label(trial), site.name, f"not compared, since {machine_problem(error)}")
        elif lack := self.lack_behind(expected.error, actual.error):
            self.explained += [actual.error] if actual.error else []
            self.doubt(_label(trial), site.name, f"not compared, since {lack}")
        elif expected.error and actual.error:
            self.note(site.name, f"call {trial.call.number} raises in eager too, {summary[:120]}")
            self.eager_failed(expected.error, in_backward, site.name, trial, actual.error)
        elif actual.error and errors.is_refusal(error):
            self.explained.append(error)
            self.doubt(_label(trial), site.name, f"the compiler declines it, with {summary}")
        elif actual.error and self._inductor_is_broken(site):
            self.doubt(_label(trial), site.name, f"not compared, since {self.machine_problem}")
        elif expected.error and in_backward and not errors.blames_script(error):
            self.eager_failed(error, True, site.name, trial)
        elif expected.error and (in_backward or isinstance(error, _NOT_FROM_PYTORCH)):
            self.doubt(_label(trial), site.name, f"not compared, since eager raises {summary}")
        else:
            message = (
                f"it raises when compiled, and not in eager: {summary}"
                if actual.error
                else f"it returns when compiled, where eager raises {summary}"
            )
            if site.stage == "reference":
                message = f"{'`f`' if actual.error else '`reference`'} alone raises {summary}"
            finding = self._finding(trial, Difference("", "error", message, in_backward))
            locate.describe_error(finding, error)
            self.explained.append(error)
            self._report(finding, trial, locate.Symptom(expected, actual, None))

    def lack_behind(self, *raised: BaseException | None) -> str:
        """What the simulated GPU lacks, if that caused one of these errors."""
        return unsupported_reason("\n".join(map(str, raised))) if self.simulator else ""

    def _inductor_is_broken(self, site: Site) -> bool:
        if site.backend_name == "inductor" and self.gate.backend_error:
            with self.gate.held(rehearsing=True), isolated([]):
                self.machine_problem = self.machine_problem or recompile.inductor_problem()
        return bool(self.machine_problem)

    def eager_failed(
        self,
        error: BaseException,
        in_backward: bool,
        name: str = "the script",
        trial: Trial | None = None,
        raised: BaseException | None = None,
    ) -> None:
        """PyTorch is at fault if it asserts, or if it cannot differentiate what it computed."""
        self._note_machine(error)
        if lack := self.lack_behind(error):
            self.explained.append(error)
            self.doubt(name, name, f"it cannot go on, since {lack}")
        if self.simulator:  # Eager runs on stand-ins.
            return
        is_bug = errors.is_internal_assertion(error) or (
            in_backward and not errors.blames_script(error) and not errors.is_refusal(error)
        )
        seen = [finding.error for finding in self.result.findings]
        if not is_bug or machine_problem(error) or errors.summary(error) in seen:
            return
        number = trial.call.number if trial else 1
        message = f"PyTorch raises with no compiler involved: {errors.summary(error)}"
        finding = Finding(name, number, "error", message, in_backward, stage="eager")
        finding.source = user_code.innermost(user_code.stack())
        locate.describe_error(finding, error)
        self.explained.append(raised or error)
        self.result.findings.append(finding)
        self.listener.found(finding, trial)

    def _finding(self, trial: Trial, difference: Difference) -> Finding:
        call, site = trial.call, trial.call.site
        return Finding(
            site.name,
            call.number,
            difference.kind,
            difference.message,
            difference.in_backward or site.is_backward,
            stage=locate.last_stage(site),
            source=site.source or call.line,
        )

    def _report(self, finding: Finding, trial: Trial, symptom: locate.Symptom) -> None:
        self._diverged.add(trial.call.site.identity)
        self.result.findings.append(finding)
        if self.simulator and finding.kind != "error":
            finding.notes += [f"{warning}." for warning in self.simulator.warnings][:1]
        self.listener.changed()
        try:
            locate.locate(finding, trial, symptom)
        except (Exception, Unrepeatable) as error:
            finding.notes.append(f"It could not be located further: {errors.summary(error)}")
        self.listener.found(finding, trial)

    def backward(self, engine: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Runs autograd's engine, and compares each compiled call that it passes through."""
        roots, _, keeps_graph, _, inputs = args[:5]
        self.report_lost_gradients()
        taps = self._regions.taps(roots, inputs)
        if taps:
            self.listener.entering(
                f"the backward pass of {taps[0].region.label}", taps[0].region.site
            )
        try:
            result = engine(*args, **kwargs)
        except Exception as error:
            self._close(taps)
            self._backward_raised(taps, error)
            raise
        self._close(taps)
        for tap in taps:
            self._compare_gradients(tap)
            if tap.region.call and tap.used_every_exit and not keeps_graph:
                tap.region.give_up("it has been differentiated before")
        return result

    def report_lost_gradients(self) -> None:
        """A result that is cut off from autograd is harmless until a backward pass runs."""
        while self._lost_gradients:
            identity, finding = self._lost_gradients.popitem()
            self._diverged.add(identity)
            self.result.findings.append(finding)
            self.listener.found(finding, None)

    def _close(self, taps: list[Tap]) -> None:
        self.listener.left()
        for tap in taps:
            tap.close()

    def _compare_gradients(self, tap: Tap, error: Exception | None = None) -> None:
        region = tap.region
        if region.site.identity in self._diverged or not tap.was_entered:
            return
        with self.gate.held(), self._doubting(f"the backward pass of {region.label}", region.site):
            if region.call is None:
                raise Unrepeatable(region.obstacle)
            backward = tap.backward()
            trial = Trial(region.call, backward)
            expected = trial.eager()
            if expected.error and not expected.is_backward:
                raise Unrepeatable(f"eager now raises {errors.summary(expected.error)}")
            actual = Observation(error=error) if error else tap.observation(backward)
            if self._judge(trial, expected, actual):
                self.result.backward_passes += 1

    def _backward_raised(self, taps: list[Tap], error: Exception) -> None:
        self._note_machine(error)
        if errors.is_misuse_of_autograd(error) or any(error is e for e in self.explained):
            return
        inside = [tap for tap in taps if tap.running]
        for tap in inside:
            self._compare_gradients(tap, error)
        if errors.is_refusal(error) and not inside:
            self.explained.append(error)
            reason = f"the compiler declines it, with {errors.summary(error)}"
            self.doubt("a backward pass", "", reason)
        elif not inside and self.blames_eager:
            self.eager_failed(error, in_backward=True)
        self.listener.changed()


def _label(trial: Trial) -> str:
    label = f"call {trial.call.number} of {trial.call.site.name}"
    return f"the backward pass of {label}" if trial.backward else label


def _is_replayed_or_traced() -> bool:
    """A `checkpoint` repeats a call that has been compared, and a tracer passes no real data."""
    if torch._C._current_graph_task_id() != -1 and ambient.has_saved_tensor_hooks():
        return True
    guards = sys.modules.get("torch._guards")
    return bool(torch.jit.is_tracing() or (guards and guards.detect_fake_mode()))
