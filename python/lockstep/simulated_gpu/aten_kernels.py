"""CPU kernels in place of ATen's CUDA ones, which are machine code. So is cuBLAS."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.utils._pytree import tree_leaves, tree_map_only

from .errors import Unsupported
from .host_views import HostArguments, to_gpu

aten = torch.ops.aten

# These launch nothing, and work on the stand-in's memory as they are.
KEPT = {
    *("empty", "empty_strided", "_efficientzerotensor", "resize_", "set_", "is_set_to"),
    *("as_strided", "view", "_reshape_alias", "unfold", "view_as_real", "view_as_complex"),
    *("record_stream", "_fused_sdp_choice"),
}
# These serve every device, and then choose a kernel without the dispatcher.
CHOOSERS = ["aten::copy_", "aten::convolution", "aten::_convolution"]
CONVOLUTIONS = {"convolution", "_convolution", "convolution_backward"}


def replace_with_cpu_kernels() -> None:
    # Without these, composite ops come down to ops that the CPU has too.
    torch.backends.cudnn.enabled = False
    torch.backends.cuda.enable_flash_sdp(False)
    torch.backends.cuda.enable_mem_efficient_sdp(False)
    torch.backends.cuda.enable_cudnn_sdp(False)

    library = torch.library.Library("aten", "IMPL")
    run = torch.compiler.disable(run_on_cpu)
    vars(run)["library"] = library  # Its registrations last as long as it does.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in {*torch._C._dispatch_get_registrations_for_dispatch_key("CUDA"), *CHOOSERS}:
            space, _, overload = name.partition("::")
            if space == "aten" and overload.split(".")[0] not in KEPT:
                library.m.impl(overload, "CUDA", functools.partial(run, overload), False)


def run_on_cpu(overload: str, /, *args: Any, **kwargs: Any) -> Any:
    op = op_named(overload)
    with torch._C.DisableTorchFunction(), torch._C._DisableAutocast():
        return op.run(args, kwargs)


class Op:
    def __init__(self, overload: str) -> None:
        self.name, _, variant = overload.partition(".")
        self.packet = getattr(aten, self.name)
        self.op = getattr(self.packet, variant or "default")
        self.parameters = self.op._schema.arguments
        self.kernel = SUBSTITUTES.get(overload) or self.op
        has_cpu_kernel = torch._C._dispatch_has_computed_kernel_for_dispatch_key
        if self.kernel is self.op and not has_cpu_kernel(f"aten::{overload}", "CPU"):
            self.kernel = decomposition_table.get(self.op)
        if self.kernel is None:
            raise Unsupported(f"sim has no stand-in for {self.op}")

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = [*zip(self.parameters, args)]
        given += [(p, kwargs[p.name]) for p in self.parameters if p.name in kwargs]
        written = tree_leaves(
            [value for p, value in given if p.alias_info and p.alias_info.is_write]
        )
        host = HostArguments([t for t in written if isinstance(t, torch.Tensor) and t.is_cuda])
        # A number that C++ had wrapped in a tensor comes as a number, which another overload takes.
        unwrapped = any(
            isinstance(p.type, torch.TensorType) and isinstance(value, (int, float, complex))
            for p, value in given
        )
        kernel = self.packet if unwrapped else self.kernel
        host_kwargs = {name: host.twin(value) for name, value in kwargs.items()}
        seeded = torch.Tag.nondeterministic_seeded in self.op.tags
        try:
            with (
                drawing_from(host_kwargs.pop("generator", None))
                if seeded
                else contextlib.nullcontext()
            ):
                result = kernel(*host.twin(args), **host_kwargs)
        except NotImplementedError as error:
            raise Unsupported(f"sim has no stand-in for {self.op}: {error}") from None
        host.write_back()
        predicted = iter(() if written else self.predict(args, kwargs))

        def on_gpu(tensor: Any) -> Any:
            model = next(predicted, None)
            if id(tensor) in host.originals:
                return host.originals[id(tensor)]
            if any(tensor is target for target in written):
                return tensor
            if self.name in CONVOLUTIONS:  # Only cuDNN's keep channels last.
                return to_gpu(tensor.contiguous())
            if model is None or model.shape != tensor.shape:
                return to_gpu(tensor)
            return to_gpu(tensor, model.stride())

        return tree_map_only(torch.Tensor, on_gpu, result)

    def predict(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """The results as CUDA would lay them out, which the meta kernels take for granted."""
        if torch.Tag.pointwise in self.op.tags or self.name in CONVOLUTIONS:
            return []

        def on_meta(tensor: Any) -> Any:
            return torch.empty_strided(
                tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta"
            )

        meta_args, meta_kwargs = tree_map_only(torch.Tensor, on_meta, (args, kwargs))
        try:
            results = tree_leaves(self.op(*meta_args, **meta_kwargs))
        except Exception:  # Such as for sizes that depend on data.
            return []
        return [result for result in results if isinstance(result, torch.Tensor)]


op_named = functools.cache(Op)


@contextlib.contextmanager
def drawing_from(generator: Any) -> Iterator[None]:
    """Seeds the CPU by the GPU's state, so that saving and restoring that one repeats a draw."""
    generator = generator or torch.cuda.default_generators[0]
    offset, state = generator.get_offset(), torch.get_rng_state()
    generator.set_offset(offset + 4)
    torch.default_generator.manual_seed(hash((generator.initial_seed(), offset)))
    try:
        yield
    finally:
        torch.set_rng_state(state)


def embedding_bag(
    weight: Any,
    indices: Any,
    offsets: Any,
    scale: bool = False,
    mode: int = 0,
    sparse: bool = False,
    weights: Any = None,
    include_last_offset: bool = False,
    padding_index: int = -1,
) -> tuple[Any, ...]:
    """With the sizes that CUDA gives to what is saved for backward."""
    options = (scale, mode, sparse, weights, include_last_offset, padding_index)
    output, _, sizes, maxima = aten._embedding_bag(weight, indices, offsets, *options)
    positions = torch.arange(len(indices), dtype=offsets.dtype, device="cpu")
    bags = torch.searchsorted(offsets.contiguous(), positions, right=True) - 1
    sizes = torch.cat([sizes, sizes.new_zeros(len(offsets) - len(sizes))])
    return output, bags.to(indices.dtype), sizes, maxima if mode == 2 else maxima.new_empty(0)


def saving_statistics(op: Any) -> Callable[..., Any]:
    """In evaluation CUDA saves the running statistics, where the CPU saves nothing."""

    def normalise(
        x: Any, weight: Any, bias: Any, mean: Any, var: Any, trains: bool, rate: float, eps: float
    ) -> Any:
        results = op(x, weight, bias, mean, var, trains, rate, eps)
        if trains:
            return results
        wide = torch.promote_types(x.dtype, torch.float32)
        return results[0], mean.to(wide, copy=True), torch.rsqrt(var.to(wide) + eps)

    return normalise


def widening(op: Any) -> Callable[..., Any]:
    return lambda x, dim, half_to_float: op(x.float() if half_to_float else x, dim, False)


def narrowing(op: Any) -> Callable[..., Any]:
    return lambda grad, output, dim, dtype: op(grad, output, dim, grad.dtype).to(dtype)


# Where the CPU's kernel has another contract than CUDA's.
SUBSTITUTES: dict[str, Any] = {
    "_embedding_bag": embedding_bag,
    "_embedding_bag_forward_only": embedding_bag,
    "native_batch_norm": saving_statistics(aten.native_batch_norm),
    "_native_batch_norm_legit": saving_statistics(aten._native_batch_norm_legit),
    "_softmax": widening(aten._softmax),
    "_log_softmax": widening(aten._log_softmax),
    "_softmax_backward_data": narrowing(aten._softmax_backward_data),
    "_log_softmax_backward_data": narrowing(aten._log_softmax_backward_data),
}
