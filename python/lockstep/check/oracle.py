"""Rounding or bug? docs/check.md gives the rules and the measurements behind them."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

import torch

from . import recompile
from .call import TO_FLOAT32, TO_FLOAT64, Trial
from .comparison import ROUNDING_SCORE, Comparison, Difference
from .cuts import Cuts
from .measures import Spread, as_numbers
from .noise import HALF_DTYPES, Noise
from .observation import RESULT, Observation
from .steps import Steps

_QUIET_RUNS = 4
_LOUD_RUNS = 12
_RESEEDED_RUNS = 4
# A tensor that rounding alone has moved by more than this share of its norm says nothing.
_UNDECIDED_SHARE = 0.1
# And a call says nothing if that goes for a result, or for more than this share of its tensors.
_UNDECIDED_TENSORS = 0.1


@dataclass
class Judgement:
    comparison: Comparison
    trial: Trial  # The one that shows the difference.
    difference: Difference | None = None
    doubt: str = ""
    notes: list[str] = field(default_factory=list)
    explanations: list[str] = field(default_factory=list)  # Of the difference.
    undecided: list[str] = field(default_factory=list)
    draws_differ: bool = False


def judge(trial: Trial, expected: Observation, actual: Observation) -> Judgement:
    """Neither observation may hold an error."""
    return _Judge(trial, expected, actual).decide()


def _some(paths: list[str]) -> str:
    return paths[0] + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")


class _Judge:
    def __init__(self, trial: Trial, expected: Observation, actual: Observation) -> None:
        self._trial = trial
        self._actual = actual
        self._comparison = Comparison(trial.call, expected, actual)
        self._judgement = Judgement(self._comparison, trial)
        self._dtypes: set[torch.dtype] = set()
        self._runs = 0
        self._wide_eager: Observation | None = None

    def decide(self) -> Judgement:
        comparison, judgement = self._comparison, self._judgement
        if not comparison.spreads and not comparison.mismatches:
            return judgement
        # Each further run can only lower a score, so one that is low enough ends the runs.
        self._add_noise(_QUIET_RUNS, loud=False, until=ROUNDING_SCORE)
        if comparison.suspects():
            self._discount_unrepeatable()
        unclear = comparison.suspects()
        if unclear:
            self._add_noise(_LOUD_RUNS, loud=True, until=1)
            self._acquit_the_more_exact()
            if not all(map(self._float64_can_decide, comparison.suspects())):
                return self._convict()
        unclear = [path for path in unclear if path in comparison.spreads]
        if self._is_half:
            self._try_in_float32(always=bool(unclear))
        elif unclear and self._trial.widening != TO_FLOAT64 and not self._trial.probes:
            self._try_in_float64(unclear)
        if not judgement.difference and not judgement.doubt:
            self._weigh(unclear)
        return judgement

    @property
    def _is_half(self) -> bool:
        return not self._trial.widening and bool(self._dtypes & set(HALF_DTYPES))

    def _float64_can_decide(self, path: str) -> bool:
        spread = self._comparison.spreads.get(path)
        is_widest = self._trial.widening == TO_FLOAT64 or torch.float32 not in self._dtypes
        return spread is not None and spread.is_slight and not is_widest

    def _add_noise(self, runs: int, loud: bool, until: float) -> None:
        for _ in range(runs):
            self._runs += 1
            noise = Noise(self._runs, loud)
            noisy = self._trial.eager(noise)
            if noisy.error:
                noisy = self._trial.with_noisy_inputs(noise)
            self._dtypes |= noise.dtypes
            if not noisy.error:
                self._comparison.add_noise(noisy)
            if not self._comparison.suspects(until):
                return

    def _discount_unrepeatable(self) -> None:
        again = self._trial.eager()
        if again.error:
            return
        dropped = self._comparison.drop_unrepeatable(again)
        if dropped:
            note = f"{_some(dropped)} differs between two eager runs, and was not compared"
            self._judgement.notes.append(note)
        self._comparison.add_noise(again)

    def _wide_trial(self) -> Trial:
        return self._trial.but(widening=TO_FLOAT32 if self._is_half else TO_FLOAT64)

    def _wide_value(self, path: str) -> torch.Tensor | None:
        """What eager gives at the next higher precision."""
        if self._wide_eager is None:
            self._wide_eager = self._wide_trial().eager()
        value = self._comparison.value(self._wide_eager, path)
        if self._wide_eager.error or not isinstance(value, (torch.Tensor, float)):
            return None
        value = as_numbers(value)
        return value if value.shape == self._comparison.spreads[path].expected.shape else None

    def _acquit_the_more_exact(self) -> None:
        """Eager rounds and overflows too, and the compiler need not copy it in that."""
        comparison = self._comparison
        for path in comparison.suspects():
            spread = comparison.spreads.get(path)
            exact = self._wide_value(path) if spread else None
            if spread is None or exact is None:
                continue
            eager, compiled = Spread(exact, spread.expected), Spread(exact, spread.actual)
            if compiled.non_finite:
                continue
            if eager.non_finite and spread.non_finite:
                spread.set_aside(spread.expected.isfinite() != exact.isfinite())
            is_nearer = not spread.non_finite and compiled.distance.norm <= eager.distance.norm
            if is_nearer and self._is_one_function_when_wide:
                comparison.forget(path)

    @functools.cached_property
    def _is_one_function_when_wide(self) -> bool:
        """Code that branches on a dtype computes something else there, not the same better."""
        narrow, wide = Steps(), Steps()
        self._trial.eager(narrow)
        self._wide_trial().eager(wide)
        return narrow.names == wide.names

    def _convict(self) -> Judgement:
        comparison, judgement = self._comparison, self._judgement
        suspects = comparison.suspects()
        if self._trial.draws(comparison.expected):
            suspects = self._beyond_other_draws(suspects)
        if suspects:
            judgement.difference = comparison.difference(suspects[0])
            if len(suspects) > 1:
                others = [path.strip() for path in suspects[1:]]
                judgement.explanations.append(f"Also wrong: {_some(others)}.")
            return judgement
        if self._trial.has_dropout:
            plain = self._both_sides(self._trial.but(has_dropout=False))
            if plain and plain.difference:
                plain.explanations.append("It was judged with dropout off on both sides.")
                return plain
        judgement.draws_differ = True
        judgement.doubt = (
            "it differs from eager no more than another seed would, so the compiler may only have "
            "drawn other random numbers; pass the random numbers in, or turn dropout off"
        )
        return judgement

    def _beyond_other_draws(self, suspects: list[str]) -> list[str]:
        """The suspects that other random numbers do not explain."""
        comparison = self._comparison
        runs = [self._trial.eager(seed=seed) for seed in range(1, _RESEEDED_RUNS + 1)]
        runs = [run for run in runs if not run.error]
        state, other = comparison.expected.random_state, self._actual.random_state
        drew_as_many = bool(state and other and state.matches(other))

        def is_explained(path: str) -> bool:
            spread = comparison.spreads.get(path)
            if spread is None:
                return any(path in comparison.varying(run) for run in runs)
            values = [as_numbers(comparison.value(run, path)) for run in runs]
            moves = [spread.measure(x)[0].norm for x in values if x.shape == spread.actual.shape]
            if spread.non_finite or not any(moves):
                return False
            is_large = spread.actual.numel() >= 16
            if drew_as_many and is_large and spread.distance.norm < min(moves) / 8:
                return False
            return spread.distance.norm <= (2 if is_large else 16) * max(moves)

        return [path for path in suspects if not is_explained(path)]

    def _both_sides(self, trial: Trial) -> Judgement | None:
        """None if either side cannot run that way."""
        if trial.call.backend is None:
            return None
        expected = trial.eager()
        if expected.error:
            return None
        actual = recompile.run_compiled(trial, recompile.variant_of(trial))
        if actual is None or actual.error:
            return None
        judge = _Judge(trial, expected, actual)
        # A graph has its casts built in, which says nothing about the compiler.
        for path, mismatch in list(judge._comparison.mismatches.items()):
            if mismatch.kind == "dtype":
                judge._comparison.forget(path)
        judgement = judge.decide()
        # Nor does a backend that was written for one dtype, and casts to it.
        used = trial.call.site.dtypes_used.get(trial.widening.get(torch.float16), set())
        narrows = (used & trial.widening.keys()) - judge._dtypes
        return None if narrows and judgement.difference else judgement

    def _try_in_float32(self, always: bool) -> None:
        """Half precision hides errors of some percent, and most exist in float32 too."""
        trial, judgement = self._trial, self._judgement
        cleared = trial.call.site.cleared
        key = (trial.call.graphs, trial.backward is None)
        if trial.probes or (key in cleared and not always):
            return
        cleared.add(key)
        wide = self._both_sides(self._wide_trial())
        if wide is None or wide.draws_differ:
            judgement.notes.append(
                "it does not run in float32, so an error as small as half precision's noise "
                "would be missed"
            )
        elif wide.difference:
            self._adopt(wide, "It shows with both sides in float32; half precision hides it.")
        elif wide.doubt:
            judgement.doubt = f"in float32, {wide.doubt}"

    def _try_in_float64(self, unclear: list[str]) -> None:
        """Rounding goes away with more digits, and a bug stays."""
        spreads = self._comparison.spreads
        wide = self._both_sides(self._wide_trial())
        if wide is None or wide.draws_differ:
            open_ = [p for p in unclear if spreads[p].score > 1 or not spreads[p].is_slight]
            if open_:
                self._judgement.doubt = (
                    f"{_some(open_)} may be rounding or a small error, and the function does not "
                    "run in float64, which would decide it"
                )
            return
        stays = [
            path
            for path in wide.comparison.suspects()
            if path in unclear
            and path in wide.comparison.spreads
            and wide.comparison.spreads[path].distance.norm > spreads[path].distance.norm / 8
        ]
        if stays and wide.difference:
            wide.difference = wide.comparison.difference(stays[0])
            self._adopt(wide, "It is small, but it stays with both sides in float64.")

    def _adopt(self, other: Judgement, note: str) -> None:
        judgement = self._judgement
        judgement.difference, judgement.trial = other.difference, other.trial
        judgement.comparison = other.comparison
        judgement.explanations += [*other.explanations, note]

    def _is_pure_noise(self, path: str) -> bool:
        """Such as the gradient of a bias before batch norm, which is zero but for rounding."""
        exact, spread = self._wide_value(path), self._comparison.spreads[path]
        limit = max(spread.size.norm, spread.distance.norm) * _UNDECIDED_SHARE
        return exact is not None and spread.unstable is None and float(exact.norm()) < limit

    def _is_drowned(self, spread: Spread) -> bool:
        """Noise that is so gross would hide an error that is plain in full precision."""
        is_gross = spread.share_of(spread.noise) > _UNDECIDED_SHARE >= spread.share
        return is_gross and not self._is_half and not spread.is_slight

    def _weigh(self, unclear: list[str]) -> None:
        """Nothing is wrong; is enough right?"""
        comparison, judgement = self._comparison, self._judgement
        spreads = comparison.spreads
        between = [p for p in unclear if spreads[p].score > 1 and not spreads[p].is_slight]
        if between:
            judgement.doubt = (
                f"{_some(between)} differs by more than rounding usually does, but by too little "
                "to call it a bug; check a smaller part of the function"
            )
            return
        drowned = [p for p in spreads if p not in unclear and self._is_drowned(spreads[p])]
        if drowned:
            judgement.doubt = (
                f"{_some(drowned)} differs by more than float32 usually does, but the least "
                "rounding moves it far more, as at a jump; check a smaller part of the function"
            )
            return
        judgement.undecided = sorted(comparison.unstable) + [
            path
            for path, spread in comparison.spreads.items()
            if spread.share > _UNDECIDED_SHARE and not self._is_pure_noise(path)
        ]
        undecided = judgement.undecided
        if not undecided:
            return
        words = f"rounding alone moves {_some(undecided)} by over {_UNDECIDED_SHARE:.0%}"
        first = spreads.get(undecided[0])
        if first and not first.distance.norm:
            words = f"{_some(undecided)} is NaN or uninitialised in eager itself"
        is_many = len(undecided) > _UNDECIDED_TENSORS * len(comparison.sizes)
        if not is_many and not any(path.startswith(RESULT) for path in undecided):
            judgement.notes.append(f"{words}, so only a gross error would show there")
        elif self._agrees_in_pieces():
            judgement.notes.append(f"{words}, so it was also compared module by module")
        elif not judgement.difference:
            remedy = "run it in float32" if self._is_half else "use better conditioned inputs"
            judgement.doubt = f"{words}; {remedy}, or compile its parts one by one"

    def _agrees_in_pieces(self) -> bool:
        trial = self._trial
        if not self._is_half or trial.probes or len(trial.call.snapshot.modules) < 2:
            return False
        trial = trial.but(probes=Cuts())
        if trial.eager().error:
            return False
        pieces = self._both_sides(trial)
        if pieces and pieces.difference:
            self._adopt(pieces, "It shows when each module is given eager's inputs.")
        return bool(pieces and not pieces.difference and not pieces.doubt)
