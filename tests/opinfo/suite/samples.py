"""Turns the samples of PyTorch's OpInfo database into programs; suite.cc runs it.

It reads one request, then writes a line with the Core ATen ops, a line for each sample, and `{}`.
"""

from __future__ import annotations

import base64
import itertools
import json
import random
import re
import sys
import types
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db

from python.lockstep.importer import ir, signatures
from python.lockstep.importer.catalogue import Catalogue, Match

MAX_STORAGE_ELEMENTS = 20_000
MAX_SAMPLES = 150  # Of one op and dtype; pooling has thousands.
# Wrappers in Python pass these on, though they have already chosen the function or do nothing.
SPENT_KEYWORDS = ("return_indices", "inplace")
DTYPES = [dtype for dtype in ir.DTYPES if not dtype.is_complex]


class Skip(Exception):
    """The sample cannot be a program; the text is a countable reason."""


class LastCall(torch.overrides.TorchFunctionMode):
    """Finds the call behind an OpInfo, which may wrap it in a lambda."""

    def __init__(self, names: set[str]) -> None:
        super().__init__()
        self._names = names
        self.call = None

    def __torch_function__(self, func, _types, args=(), kwargs=None):
        if getattr(func, "__name__", "").partition(".")[0] in self._names:
            # Tensors are copied now, since the call may write to them.
            self.call = (func, args, kwargs or {}, Inputs(args, kwargs))
        return func(*args, **(kwargs or {}))


class Inputs:
    """The tensors among a call's arguments, as the inputs of a program."""

    def __init__(self, *arguments: Any) -> None:
        self.refs: dict[int, ir.Ref] = {}
        self.storages: dict[int, ir.Json] = {}
        self.bindings: list[ir.Json] = []
        self.problem = ""
        for value in torch.utils._pytree.tree_leaves(arguments):
            if isinstance(value, torch.Tensor) and id(value) not in self.refs:
                self._add(value)

    def _add(self, tensor: torch.Tensor) -> None:
        if tensor.dtype not in DTYPES or tensor.layout != torch.strided:
            self.problem = "a tensor's dtype or layout is not in the format"
            return
        storage = tensor.untyped_storage()
        size = storage.nbytes() // tensor.element_size()
        if size > MAX_STORAGE_ELEMENTS:
            self.problem = f"a tensor has over {MAX_STORAGE_ELEMENTS} elements"
            return
        raw = torch.empty(0, dtype=torch.uint8).set_(storage).numpy().tobytes()
        entry = {
            "name": f"s{len(self.storages)}",
            "dtype": ir.DTYPES[tensor.dtype],
            "size": size,
            "data": {"raw": base64.b64encode(raw).decode()},
        }
        self.refs[id(tensor)] = ir.Ref(f"x{len(self.refs)}")
        self.bindings.append(
            {
                "input": self.refs[id(tensor)],
                "storage": self.storages.setdefault(storage._cdata, entry)["name"],
                "sizes": tensor.shape,
                "strides": tensor.stride(),
                "offset": tensor.storage_offset(),
                "requires_grad": tensor.requires_grad,
            }
        )

    def referring(self, value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [self.referring(item) for item in value]
        return self.refs[id(value)] if isinstance(value, torch.Tensor) else value


def subscripts(index: Any) -> list[Any]:
    items = list(index) if isinstance(index, tuple) else [index]
    if any(isinstance(item, (list, tuple, bool)) for item in items):
        raise Skip("a subscript is a Python list or bool")
    return items


class Converter:
    def __init__(self, specs: list[ir.Json]) -> None:
        self._catalogue = Catalogue(specs)
        self._getitem = next(spec for spec in specs if spec["name"] == "getitem")
        self.names = {spec["python"].rpartition(".")[2] for spec in specs} - {""}
        self.names |= {spec["name"] for spec in specs} | {"__getitem__"}
        self.names |= {"linalg_vector_norm", "log_sigmoid"}

    def _match(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Match:
        name = func.__name__.partition(".")[0]
        kwargs = {key: value for key, value in kwargs.items() if key not in SPENT_KEYWORDS}
        if name in ("max", "min") and len(args) == 2 and isinstance(args[1], torch.Tensor):
            name += "imum"
        if name == "__getitem__":
            return Match(self._getitem, {"input": args[0], "indices": subscripts(args[1])})
        if name == "einsum":
            operands = args[1] if isinstance(args[1], (list, tuple)) else args[1:]
            args = (args[0], list(operands))
        spellings = [(name, signatures.aten_bindings(func, name, args, kwargs))]
        if isinstance(func, types.FunctionType):
            spellings.insert(0, (func, signatures.python_bindings(func, args, kwargs)))
        for any_dtype, (key, bindings) in itertools.product((False, True), spellings):
            if match := self._catalogue.match(key, bindings, any_tensors=any_dtype):
                if any_dtype:
                    raise Skip("the op's spec leaves out the dtype")
                return match
        raise Skip("the op's spec lacks a parameter, a choice or an overload")

    def program(self, info: Any, sample: Any) -> ir.Json:
        try:
            with LastCall(self.names) as mode:
                result = info(sample.input, *sample.args, **sample.kwargs)
        except (RuntimeError, TypeError, IndexError, ValueError) as error:
            raise Skip("PyTorch raises on it") from error
        if mode.call is None:
            raise Skip("it calls no op of the catalogue")
        func, args, kwargs, inputs = mode.call
        if inputs.problem:
            raise Skip(inputs.problem)
        match = self._match(func, args, kwargs)
        named = {name: inputs.referring(value) for name, value in match.args.items()}
        if match.spec["results"] == 0:
            outputs = ["y"]
            copy = ir.Op("clone", {"input": named["input"]}, outputs)
            ops = [copy, ir.Op(match.spec["name"], {**named, "input": ir.Ref("y")})]
        else:
            count = len(result) if isinstance(result, (list, tuple)) else 1
            outputs = [f"y{i}" for i in range(count)]
            ops = [ir.Op(match.spec["name"], named, outputs)]
        call = {"storages": list(inputs.storages.values()), "bindings": inputs.bindings}
        return {
            "format_version": 1,
            "inputs": [{"name": name} for name in inputs.refs.values()],
            "ops": [ir.op_json(op) for op in ops],
            "outputs": outputs,
            "calls": [call],
        }


def samples_of(info: Any, dtype: torch.dtype) -> Iterator[tuple[str, Any]]:
    differentiable = info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
    requires_grad = dtype.is_floating_point and differentiable
    for index, sample in enumerate(info.sample_inputs("cpu", dtype, requires_grad=requires_grad)):
        yield str(index), sample
        if dtype is torch.float32:
            yield f"{index}-strided", sample.noncontiguous()


def converted_samples(request: ir.Json) -> Iterator[ir.Json]:
    converter = Converter(request["catalogue"])
    for info, dtype in itertools.product(op_db, DTYPES):
        group = f"{info.full_name}/{ir.DTYPES[dtype].lower()}"
        if (
            info.name.rpartition(".")[2] not in converter.names
            or info.name.startswith(("masked.", "sparse.", "special."))
            or (info.name.startswith("linalg.") and info.name != "linalg.vector_norm")
            or not info.supports_dtype(dtype, "cpu")
            or not re.search(request["filter"], group)
            or random.Random(f"{request['seed']} {group}").random() >= request["share"]
        ):
            continue
        samples = list(samples_of(info, dtype))
        random.Random(request["seed"]).shuffle(samples)
        for position, (label, sample) in enumerate(samples):
            try:
                if position >= MAX_SAMPLES:
                    raise Skip(f"past the {MAX_SAMPLES} drawn for its op and dtype")
                outcome = {"program": json.dumps(converter.program(info, sample))}
            except Skip as reason:
                outcome = {"skipped": str(reason)}
            yield {"name": f"{group}/{label}", **outcome}


def core_aten_ops() -> Iterator[str]:
    """The deterministic ones, as NAME.OVERLOAD."""
    for qualified in torch._C._dispatch_get_all_op_names():
        namespace, _, name = qualified.partition("::")
        if namespace == "aten":
            packet, _, overload = name.partition(".")
            tags = getattr(getattr(torch.ops.aten, packet), overload or "default").tags
            if torch.Tag.core in tags and torch.Tag.nondeterministic_seeded not in tags:
                yield name


def main() -> None:
    warnings.simplefilter("ignore")
    request = json.loads(sys.stdin.readline())
    print(json.dumps({"version": torch.__version__, "core_aten": sorted(core_aten_ops())}))
    for line in converted_samples(request):
        print(json.dumps(line))
    print("{}", flush=True)


if __name__ == "__main__":
    main()
