"""JAX and XLA on the CPU as a Lockstep target. docs/adding-a-target.md explains the protocol.

lockstep fuzz --target 'exec:python examples/jax/jax_worker.py'
"""

import base64
import json
import os
import sys
import traceback
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax_ops import OPS

Message = dict[str, Any]

STAGES = ["eager", "xla"]
FLOATS = ("FLOAT32", "FLOAT64")
# JSON holds 64-bit integers, infinities and NaN as strings.
LITERALS = {"int": int, "float": float, "bool": bool, "str": str}


class Unsupported(Exception):
    """A limit of this target. The text is a short reason, by which reports count."""


def argument(arg: Message, values: dict[str, Any]) -> Any:
    for kind, convert in LITERALS.items():
        if kind in arg:
            return convert(arg[kind])
    if "ref" in arg:
        return values[arg["ref"]]
    if "dtype" in arg:
        if arg["dtype"] not in FLOATS:
            raise Unsupported("a dtype other than float32 and float64")
        return jnp.dtype(arg["dtype"].lower())
    if "none" in arg:
        return None
    items = [{"int": n} for n in arg.get("ints", [])] + [{"ref": r} for r in arg.get("refs", [])]
    return [argument(item, values) for item in items or arg.get("list", {}).get("items", [])]


def evaluate(program: Message, inputs: dict[str, Any]) -> list[Any]:
    values = dict(inputs)
    for op in program.get("ops", []):
        args = {arg["name"]: argument(arg, values) for arg in op["args"]}
        operands = jax.tree.leaves([value for name, value in args.items() if name != "condition"])
        dtypes = {x.dtype.name for x in operands if isinstance(x, jax.Array)}
        if dtypes not in ({"float32"}, {"float64"}):
            raise Unsupported("operands that are not of one floating dtype")
        values[op["out"][0]] = OPS[op["op"]](**args)
    return [values[name] for name in program.get("outputs", [])]


def input_array(binding: Message, storages: dict[str, Message]) -> Any:
    storage = storages[binding["storage"]]
    if storage["dtype"] not in (*FLOATS, "BOOL"):
        raise Unsupported("a dtype other than float32 and float64")
    raw = base64.b64decode(storage.get("data", {}).get("raw", ""))
    flat = np.frombuffer(raw, storage["dtype"].lower())
    if flat.dtype.kind == "f":
        normal = np.isfinite(flat) & (np.abs(flat) >= np.finfo(flat.dtype).tiny)
        if not (normal | (flat == 0)).all():
            raise Unsupported("subnormal or non-finite data")  # XLA flushes subnormals to zero.
    sizes = [int(size) for size in binding.get("sizes", [])]
    strides = [int(stride) * flat.itemsize for stride in binding.get("strides", [])]
    view = np.lib.stride_tricks.as_strided(flat[int(binding.get("offset", 0)) :], sizes, strides)
    return jnp.array(view)


def tensor_message(array: Any) -> Message:
    raw = base64.b64encode(np.asarray(array).tobytes()).decode()
    return {"dtype": array.dtype.name.upper(), "sizes": list(array.shape), "raw": raw}


def cotangent(output: Any, index: int, pattern: list[float]) -> Any:
    if output.dtype == bool:
        return np.zeros(output.shape, jax.dtypes.float0)
    entries = np.array(pattern, output.dtype)[(np.arange(output.size) + 7 * index) % len(pattern)]
    return entries.reshape(output.shape)


def make_call(function: Any, program: Message, call: Message) -> Message:
    storages = {storage["name"]: storage for storage in call.get("storages", [])}
    bindings = {binding["input"]: binding for binding in call.get("bindings", [])}
    inputs = {name: input_array(binding, storages) for name, binding in bindings.items()}
    no_grad = program.get("options", {}).get("no_grad")
    leaves = {name: x for name, x in inputs.items() if bindings[name].get("requires_grad")}
    outputs, pull_back = jax.vjp(lambda leaves: function({**inputs, **leaves}), leaves)
    pattern = call["cotangent"]["reals"]
    (gradients,) = pull_back([cotangent(output, k, pattern) for k, output in enumerate(outputs)])
    return {
        # Arrays have no strides and no aliases, so those fields stay out and are not compared.
        "outputs": [{"tensor": tensor_message(output)} for output in outputs],
        "gradients": [
            tensor_message(gradients[name]) if name in leaves and not no_grad else {}
            for name in inputs
        ],
        # Nor can they change.
        "storages": [
            {"dtype": s["dtype"], "sizes": [s.get("size", 0)], **s.get("data", {})}
            for s in storages.values()
        ],
    }


def check_supported(program: Message) -> None:
    for op in program.get("ops", []):
        if op["op"] not in OPS:
            raise Unsupported(f"the op {op['op']}")
    for declared in program.get("inputs", []):
        if declared.get("kind", "TENSOR") not in ("TENSOR", "PARAMETER", "BUFFER"):
            raise Unsupported("an input that is not a dense tensor")
        if declared.get("hooks"):
            raise Unsupported("gradient hooks")


def run(program: Message, stage: str) -> Message:
    def function(inputs: dict[str, Any]) -> list[Any]:
        return evaluate(program, inputs)

    compiled = function if stage == "eager" else jax.jit(function)
    calls = []
    try:
        check_supported(program)
        for call in program["calls"]:
            calls.append(make_call(compiled, program, call))
    except Unsupported as limit:
        return {"outcome": "UNSUPPORTED", "detail": str(limit).splitlines()[0]}
    except Exception as error:
        message = " ".join(f"{type(error).__name__}: {error}".split())
        calls.append({"failure": {"message": message, "trace": traceback.format_exc()}})
    return {"calls": calls}


def main() -> None:
    # Whatever else is printed must not get between the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    for line in sys.stdin:
        request = json.loads(line)
        if "run" in request:
            reply = {"observation": run(request["run"]["program"], request["run"].get("stage", ""))}
            jax.clear_caches()
        else:
            reply = {"info": {"version": jax.__version__, "device": "cpu", "stages": STAGES}}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
