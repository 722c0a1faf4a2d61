"""What an adapter says of its compiler."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Optional

Helper = Callable[..., Any]


class BadTarget(Exception):
    """The command line is at fault."""


@dataclass(frozen=True)
class Stage:
    """One way to run a program, as source. The worker and repro.py get the same text."""

    name: str
    # Statements that turn `f` into `compiled`. They may use `calls()`, and $SHAPES for export's
    # `dynamic_shapes` argument with a comma before it.
    build: Sequence[str]
    # The machinery that runs, as compiled/torch/limits.txtpb names it.
    uses: Sequence[str]
    imports: Sequence[str] = ()
    # Copied as source, so each imports for itself whatever it needs beyond `torch` and `Any`.
    helpers: Sequence[Helper] = ()
    backward_context: str = ""  # An expression for `with`.
    takes_options: bool = False  # `OPTIONS` holds the program's arguments for torch.compile.
    needs_module: bool = False
    forward_only: bool = False
    copies_results: bool = False  # It promises no strides and no aliasing.
    forks: bool = False
    missing: str = ""  # Why this PyTorch cannot run it at all.
    # The `wired` functions of culprits/ that give triage switches in this stage.
    wiring: Sequence[Callable[..., Any]] = ()
    # What the canary was seen to use; see worker/witness.py. None: no fall-back is watched for.
    usual_machinery: Optional[frozenset[str]] = None

    def message(self) -> dict[str, Any]:
        """As the Stage of compiled/torch/stage.proto."""
        return {
            "name": self.name,
            "build": list(self.build),
            "uses": list(self.uses),
            "imports": list(self.imports),
            "helpers": [inspect.getsource(helper) for helper in self.helpers],
            "backward_context": self.backward_context,
            "takes_options": self.takes_options,
            "needs_module": self.needs_module,
            "forward_only": self.forward_only,
            "copies_results": self.copies_results,
            "forks": self.forks,
        }


class Refusal(NamedTuple):
    """An error by which a compiler says, as documented, that it does not take a program."""

    pattern: str
    reason: str  # Reports count programs by it. It may name groups of the pattern.
    source: str


@dataclass(frozen=True)
class Adapter:
    stages: Sequence[Stage]  # The first is eager.
    warm_up: Stage  # Run once before forking, so it must start no threads.
    family: str = "torch"
    upstream_stages: int = 0  # So many of the first stages are PyTorch's, and not under test.
    modules: Sequence[str] = ()  # Slow to import, and safe to import before a fork.
    unsupported: Sequence[str] = ()  # Words of program/unsupported.h.
    refusals: Sequence[Refusal] = ()
    caveats: Sequence[str] = ()
    # The compiler wraps every error in one of its own, which says nothing.
    reports_root_cause: bool = False
    # What differs between errors of one cause, such as node names, and what to put there.
    cleanups: dict[str, str] = field(default_factory=dict)


class CanaryRun(NamedTuple):
    problem: str  # Empty if it ran.
    in_backward: bool = False  # The problem came after a sound forward pass.
    machinery: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Setup:
    """What an adapter is made from."""

    target: str
    argument: str
    device: str
    unsupported: Sequence[str]  # As the user's files state it.
    # Runs a small program in a new process, for an adapter that must find out what its compiler is.
    try_canary: Callable[[Stage], CanaryRun]
