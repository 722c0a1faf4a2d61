"""Pairs each compiled call, and each backward pass through one, with eager's."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Callable
from typing import Any

import torch

from . import ambient, distributed, errors
from .autograd_graph import next_node_number
from .call import Call, Site, Trial
from .errors import EnoughCalls, Unrepeatable
from .gate import Gate
from .gradients import Regions, Tap
from .ledger import Ledger, Listener
from .observation import Observation, observe
from .referee import Referee
from .results import Result
from .tensor_copies import Vault

_HISTORY_CALLS = 8
_HISTORY_BYTES = 1 << 23


def _is_replayed_or_traced() -> bool:
    """A `checkpoint` repeats a call that has been compared, and a tracer passes no real data."""
    if torch._C._current_graph_task_id() != -1 and ambient.has_saved_tensor_hooks():
        return True
    guards = sys.modules.get("torch._guards")
    return bool(torch.jit.is_tracing() or (guards and guards.detect_fake_mode()))


class Checker:
    def __init__(
        self, listener: Listener | None = None, max_calls: int | None = None, strict: bool = False
    ) -> None:
        self.gate = Gate()
        self.ledger = Ledger(listener or Listener())
        self.referee = Referee(self.ledger, strict)
        self.blames_eager = True  # For an error outside any compiled call.
        self.undo = contextlib.ExitStack()
        self._max_calls = max_calls
        self._vault = Vault()
        self._regions = Regions()

    @property
    def result(self) -> Result:
        return self.ledger.result

    def call(self, site: Site, args: Any, kwargs: Any) -> Any:
        """Gives what the compiled function gives, and has its effects and no others."""
        if _is_replayed_or_traced():
            return site.compiled(*args, **kwargs)
        with self.gate.held():
            if self._max_calls is not None and self.result.calls >= self._max_calls:
                raise EnoughCalls
            site.calls += 1
            self.result.calls += 1
            self.ledger.backends[site.backend_name] = None
            if site.identity in self.ledger.diverged:
                return site.compiled(*args, **kwargs)
            return self._pair(site, args, kwargs)

    def _pair(self, site: Site, args: Any, kwargs: Any) -> Any:
        ledger = self.ledger
        label = f"call {site.calls} of {site.name}"
        expected = None
        with ledger.doubting(label, site.name):
            call = self._snapshot(site, args, kwargs)
            world = call.snapshot.real_world()
            expected = Trial(call).eager()
            if Trial(call).draws(expected):
                self._draw_as_eager_does(site)
        self.gate.forget_graphs()
        first_node = next_node_number()
        ledger.listener.entering(label, site)
        try:
            try:
                result = site.compiled(*args, **kwargs)
            finally:
                ledger.listener.left()
        except Exception as error:
            ledger.note_machine(error)
            if expected is not None:
                with ledger.doubting(label, site.name):
                    call.backend = self.gate.backend
                    self.result.compared += bool(self.gate.graphs and expected.error)
                    self.referee.judge(Trial(call), expected, Observation(error=error))
            raise
        torch.clear_autocast_cache()
        if expected is not None:
            with ledger.doubting(label, site.name):
                if site.obstacle:
                    raise Unrepeatable(site.obstacle)
                self._after_call(call, expected, observe(call.snapshot, world, result), first_node)
        return result

    def _snapshot(self, site: Site, args: Any, kwargs: Any) -> Call:
        if torch._C._functorch.peek_interpreter_stack() is not None:
            raise Unrepeatable("it is called under vmap or grad; compile the outer function")
        torch.clear_autocast_cache()  # A cast that is kept would tie two calls together.
        distributed.share_buffers(site.original)
        call = Call(site, self.gate, self._vault, args, kwargs)
        for saved in call.snapshot.tensors.values():
            self.ledger.devices[saved.real.device.type] = None
        return call

    def _draw_as_eager_does(self, site: Site) -> None:
        if site.backend_name in ("eager", "aot_eager") or site.options is None:
            return
        config: Any = importlib.import_module("torch._inductor.config")
        if not config.fallback_random:
            config.fallback_random = True
            self.undo.callback(setattr, config, "fallback_random", False)
            self.ledger.note(
                site.name,
                "it draws random numbers, so Inductor is set to draw eager's (fallback_random), "
                "which keeps some fusions from running",
            )

    def _after_call(
        self, call: Call, expected: Observation, actual: Observation, first_node: int
    ) -> None:
        site, gate, ledger = call.site, self.gate, self.ledger
        if gate.backend_error and errors.is_backend_failure(gate.backend_error):
            ledger.note_machine(gate.backend_error)
            summary = errors.summary(gate.backend_error)
            ledger.doubt(call.label, site.name, f"it fell back to eager, after {summary}")
        is_compiled = bool(gate.graphs) or site.options is None
        if site.options is not None:
            call.graphs = frozenset(gate.graphs)
            call.backend = next(iter(gate.graphs.values()), None)
        # Dynamo can get Python wrong without making a graph, so such a call is still judged.
        judgement = self.referee.judge(Trial(call), expected, actual)
        if judgement is None or judgement.difference:
            self.result.compared += is_compiled
        elif not is_compiled:
            ledger.note(site.name, "a call ran no compiled graph, and does not count")
        elif all(value is None for value in expected.values.values()):
            ledger.note(site.name, "a call returned and changed nothing, and does not count")
        else:
            self.result.compared += 1
            if not judgement.draws_differ:
                self._regions.mark(call, actual, first_node)
        if len(site.history) < _HISTORY_CALLS and call.snapshot.bytes <= _HISTORY_BYTES:
            site.history.append(call)

    def backward(self, engine: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Runs autograd's engine, and compares each compiled call that it passes through."""
        roots, _, keeps_graph, _, inputs = args[:5]
        ledger = self.ledger
        ledger.report_lost_gradients()
        taps: list[Tap] = []
        if self._regions.any_marked:
            with ledger.doubting("a backward pass", ""):
                taps = self._regions.taps(roots, inputs)
        for tap in taps[:1]:
            ledger.listener.entering(f"the backward pass of {tap.region.label}", tap.region.site)
        try:
            try:
                result = engine(*args, **kwargs)
            finally:
                ledger.listener.left()
                for tap in taps:
                    tap.close()
        except Exception as error:
            self._backward_raised(taps, error)
            raise
        for tap in taps:
            self._compare_gradients(tap)
            if tap.region.call and tap.used_every_exit and not keeps_graph:
                tap.region.give_up("it has been differentiated before")
        return result

    def _compare_gradients(self, tap: Tap, error: Exception | None = None) -> None:
        region = tap.region
        if region.site.identity in self.ledger.diverged or not tap.was_entered:
            return
        label = f"the backward pass of {region.label}"
        with self.gate.held(), self.ledger.doubting(label, region.site.name):
            if region.call is None:
                raise Unrepeatable(region.obstacle)
            backward = tap.backward()
            trial = Trial(region.call, backward)
            expected = trial.eager()
            if expected.error and not expected.is_backward:
                raise Unrepeatable(f"eager now raises {errors.summary(expected.error)}")
            actual = Observation(error=error) if error else tap.observation(backward)
            if self.referee.judge(trial, expected, actual):
                self.result.backward_passes += 1

    def _backward_raised(self, taps: list[Tap], error: Exception) -> None:
        ledger = self.ledger
        ledger.note_machine(error)
        if errors.is_misuse_of_autograd(error) or ledger.is_explained(error):
            return
        inside = [tap for tap in taps if tap.running]
        for tap in inside:
            self._compare_gradients(tap, error)
        if errors.is_refusal(error) and not inside:
            ledger.explain(error)
            reason = f"the compiler declines it, with {errors.summary(error)}"
            ledger.doubt("a backward pass", "", reason)
        elif not inside and self.blames_eager:
            self.referee.eager_failed(error, in_backward=True)
        ledger.listener.changed()
