"""What a check found. Imports no PyTorch."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field


@dataclass
class Finding:
    """One compiled function's first divergence."""

    function: str
    call: int  # Among that function's calls, from 1.
    kind: str  # error, shape, dtype, value, mutation, gradient, alias, or a minor kind.
    message: str
    in_backward: bool = False
    stage: str = ""
    module: str = ""
    op: str = ""
    source: str = ""  # FILE:LINE in the user's code.
    culprit: str = ""
    culprit_source: str = ""  # FILE:LINE in the compiler.
    workaround: str = ""
    error: str = ""
    trace: str = ""
    program: str = ""  # The file of its transcription, if one was made.
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        direction = "backward" if self.in_backward else "forward"
        call = f"Call {self.call} of {self.function}" if self.function else "The script"
        lines = [f"{call}, {direction}: {self.message}"]
        facts = {"stage": self.stage, "module": self.module, "op": self.op, "source": self.source}
        facts.update(culprit=f"{self.culprit} {self.culprit_source}".strip(), avoid=self.workaround)
        lines += [f"  {name:<6} {value}" for name, value in facts.items() if value]
        return "\n".join(lines + [f"  {note}" for note in self.notes])


@dataclass
class Result:
    """The verdict on some compiled calls. It is true only if they agree."""

    calls: int = 0
    compared: int = 0  # Calls that ran a compiled graph, and were held against eager.
    backward_passes: int = 0  # Those that were compared.
    values: int = 0  # Elements, like the next three.
    gradients: int = 0
    undecided_values: int = 0
    undecided_gradients: int = 0
    findings: list[Finding] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # Each keeps the verdict from `agree`.
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        """One of "agree", "diverged" and "inconclusive"."""
        if self.findings:
            return "diverged"
        return "agree" if self.compared and not self.doubts else "inconclusive"

    def __bool__(self) -> bool:
        return self.verdict == "agree"

    def __repr__(self) -> str:
        head = (
            f"{self.verdict}: compared {self.compared} of {self.calls} compiled calls, "
            f"and {self.backward_passes} backward passes"
        )
        remarks = [f"Note: {note}" for note in self.notes]
        return "\n".join([head, *map(str, self.findings), *self.doubts, *remarks])

    def as_json(self) -> dict[str, object]:
        return dataclasses.asdict(self)
