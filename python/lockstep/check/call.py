"""A compiled function, one call of it, and rehearsals of that call."""

from __future__ import annotations

import contextlib
import functools
import inspect
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any
from unittest import mock

import torch

from . import ambient, autograd_graph, user_code
from .ambient import Ambient
from .distributed import alone, without_replicas
from .errors import Unrepeatable
from .gate import Gate
from .isolation import isolated
from .noise import HALF_DTYPES, Noise
from .observation import Observation, initial_values, observe
from .snapshot import Snapshot, World
from .tensor_copies import HOOK_ATTRIBUTES, Vault, Widening

Function = Callable[..., Any]

TO_FLOAT32: Widening = dict.fromkeys(HALF_DTYPES, torch.float32)
TO_FLOAT64: Widening = {
    **dict.fromkeys((*HALF_DTYPES, torch.float32), torch.float64),
    torch.complex64: torch.complex128,
}
_DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout")


@dataclass(eq=False)
class Site:
    """Something that the script compiled."""

    original: Function  # What was given to the compiler.
    compiled: Function
    options: dict[str, Any] | None = None  # The keywords of torch.compile, if that made it.
    stage: str = ""  # Otherwise the stage that did.
    reference: Function | None = None  # What to run in place of `original`.
    plain: Function | None = None  # `original`, with whatever keeps it from being compiled.
    state: Any = None  # Whatever else the two can reach.
    name: str = ""
    source: str = ""
    calls: int = 0
    is_backward: bool = False  # It is a backward pass that is compiled.
    obstacle: str = ""  # Why only an error can be told from eager.
    history: list[Call] = field(default_factory=list)  # Its first calls, if they are small.
    cleared: set[Any] = field(default_factory=set)  # What has agreed in float32 too.
    # In which its backend computed when it was given wider ones, by the dtype that it was given.
    dtypes_used: dict[Any, set[torch.dtype]] = field(default_factory=dict)
    variants: dict[Any, Function] = field(default_factory=dict)

    def __post_init__(self) -> None:
        named: Any = getattr(self.original, "func", self.original)
        if getattr(named, "__name__", "") == "_call_impl":
            named = named.__self__
        is_module = isinstance(named, torch.nn.Module)
        name = type(named).__name__
        self.name = self.name or (name if is_module else getattr(named, "__name__", name))
        self.source = self.source or user_code.definition(self.original)

    @property
    def eager(self) -> Function:
        given = self.plain if self.reference is None else self.reference
        return without_replicas(self.original) if given is None else given

    @property
    def identity(self) -> tuple[str, ...]:
        """The same for a function that is compiled anew for each call."""
        return self.name, self.source, self.backend_name

    @property
    def backend_name(self) -> str:
        if self.options is None:
            return self.stage
        backend = self.options.get("backend") or "inductor"
        name = getattr(backend, "__name__", type(backend).__name__)
        return backend if isinstance(backend, str) else str(name)


def _argument_names(function: Function, count: int) -> list[str]:
    code = user_code.code_of(function)
    names = list(code.co_varnames[: code.co_argcount]) if code else []
    if inspect.ismethod(getattr(function, "forward", function)):
        names = names[1:]
    return [names[i] if i < len(names) else f"args[{i}]" for i in range(count)]


class Call:
    def __init__(self, site: Site, gate: Gate, vault: Vault, args: Any, kwargs: Any) -> None:
        self.site = site
        self.gate = gate
        self.number = site.calls
        self.label = f"call {self.number} of {site.name}"
        self.line = user_code.innermost(user_code.stack())
        self._keywords = list(kwargs)
        # Distinct from the keywords' names, whatever a decorator did to the signature.
        names = _argument_names(without_replicas(site.original), len(args))
        self._positional = [f"{name}'" if name in kwargs else name for name in names]
        self._arguments = types.SimpleNamespace(**dict(zip(self._positional, args)), **kwargs)
        roots = [self._arguments, site.original, site.reference, site.state]
        self.snapshot = Snapshot(roots, vault)
        self.ambient = Ambient()
        self.graphs: frozenset[object] = frozenset()  # Those that the script's own call ran.
        self.backend: Any = None  # What made them.

    def arguments(self) -> tuple[list[Any], dict[str, Any]]:
        """With stand-ins, while the snapshot is rewound."""
        values = vars(self._arguments)
        return [values[n] for n in self._positional], {n: values[n] for n in self._keywords}

    @functools.cached_property
    def initial_values(self) -> dict[str, Any]:
        return initial_values(self.snapshot)


@dataclass
class Backward:
    """What the script's backward pass gave to a call."""

    cotangents: dict[str, torch.Tensor]  # By the path of the tensor that the call made.
    wanted: set[str]  # The paths of the tensors whose gradients it worked out.
    ambient: Ambient


@dataclass(frozen=True)
class Trial:
    """A call as it was made, or with something changed on both sides."""

    call: Call
    backward: Backward | None = None  # If there is one, only gradients are observed.
    widening: Widening = field(default_factory=dict)  # It also turns autocast off.
    has_dropout: bool = True
    probes: Any = None  # Probes or Cuts.

    def but(self, **changes: Any) -> Trial:
        return replace(self, **changes)

    def eager(self, mode: Any = None, seed: int | None = None) -> Observation:
        return self.run(self.call.site.eager, mode, seed=seed)

    def with_noisy_inputs(self, noise: Noise) -> Observation:
        return self.run(self.call.site.eager, prepare=lambda w: noise.perturb_inputs(w.tensors))

    @contextlib.contextmanager
    def stage(self) -> Iterator[World]:
        """Everything as it was before the call, for a run that leaves no trace."""
        call = self.call
        dtype = self.widening.get(call.ambient.dtype, call.ambient.dtype)
        with contextlib.ExitStack() as stack:
            stack.enter_context(call.gate.held(rehearsing=True))
            stack.enter_context(isolated(call.snapshot.files))
            world = stack.enter_context(call.snapshot.rewound(self.widening))
            stack.enter_context(call.ambient.again(dtype, autocast=not self.widening))
            if not self.has_dropout:
                _drop_dropout(call.snapshot, stack)
            yield world

    def run(
        self,
        function: Function,
        mode: Any = None,
        seed: int | None = None,
        prepare: Callable[[World], None] | None = None,
        is_compiled: bool = False,
    ) -> Observation:
        call = self.call
        mode = mode or contextlib.nullcontext()
        with self.stage() as world:
            if seed is not None:
                ambient.reseed(seed)
            if prepare:
                prepare(world)
            probing = self.probes.attach(call.snapshot) if self.probes else None
            args, kwargs = call.arguments()
            first_node = autograd_graph.next_node_number()
            # A compiled graph has its own regions rewritten.
            casts = _autocast_off() if self.widening and not is_compiled else None
            try:
                with alone(is_compiled), mode, casts or contextlib.nullcontext():
                    result = function(*args, **kwargs)
            except Exception as error:
                return Observation(error=error)
            observation = observe(call.snapshot, world, result)
            if any(leaf.grad is not None for leaf in _inner_leaves(call.snapshot, world)):
                raise Unrepeatable("a backward pass inside it goes on into what came before it")
            if self.backward:
                observation = self._differentiate(world, observation, first_node, mode, is_compiled)
            if probing:
                observation.values.update(probing.values())
            return observation

    def _differentiate(
        self, world: World, forward: Observation, first_node: int, mode: Any, is_compiled: bool
    ) -> Observation:
        assert self.backward
        outputs, cotangents = [], []
        for path, cotangent in self.backward.cotangents.items():
            output = forward.values.get(path)
            if isinstance(output, torch.Tensor) and output.requires_grad:
                outputs.append(output)
                cotangents.append(_like(cotangent, output))
        for output, cotangent in self.probes.seeds() if self.probes else ():
            outputs.append(output)
            cotangents.append(_like(cotangent, output))
        known = [*world.leaves.values(), *(self.probes.leaves if self.probes else ())]
        autograd_graph.require_closed(outputs, known, world.histories.values(), first_node)
        # The compiled side's gradients were read before any hook of a leaf.
        for leaf in world.leaves.values():
            leaf.grad = None
            for name in HOOK_ATTRIBUTES:
                (getattr(leaf, name) or {}).clear()
        dtype = torch.get_default_dtype()
        if not outputs:
            return Observation(dict.fromkeys(sorted(self.backward.wanted)), is_backward=True)
        try:
            as_then = self.backward.ambient.again(dtype, autocast=not self.widening)
            with as_then, alone(is_compiled), mode:
                torch.autograd.backward(outputs, cotangents)
        except Exception as error:
            return Observation(error=error, is_backward=True)
        gradients = {path: world.leaves[path].grad for path in self.backward.wanted}
        return Observation(dict(sorted(gradients.items())), is_backward=True)

    def draws(self, observation: Observation) -> bool:
        """Whether the run that gave it drew from a global generator."""
        state = observation.random_state
        return bool(state and not state.matches(self.call.ambient.random))


def _like(cotangent: torch.Tensor, output: torch.Tensor) -> torch.Tensor:
    if output.is_nested and output.layout == torch.jagged:  # It needs the output's own offsets.
        like = torch.zeros_like(output.detach())
        like._values.copy_(cotangent._values)
        return like
    return cotangent.to(output.dtype, copy=True)


def _inner_leaves(snapshot: Snapshot, world: World) -> Iterator[torch.Tensor]:
    """Those that stand for a history from before the call."""
    for saved in snapshot.tensors.values():
        if saved.requires_grad and not saved.is_leaf:
            yield world.leaves[saved.path]


def _autocast_off() -> Any:
    real = torch.autocast.__init__

    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        real(self, *args, **kwargs)
        self._enabled = False

    return mock.patch.object(torch.autocast, "__init__", init)


def _keep_all(input: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
    return input


def _drop_dropout(snapshot: Snapshot, stack: contextlib.ExitStack) -> None:
    for module in snapshot.modules:
        if not isinstance(module, torch.nn.modules.batchnorm._NormBase):
            vars(module)["training"] = False
    for name in _DROPOUTS:
        stack.enter_context(mock.patch.object(torch.nn.functional, name, _keep_all))
