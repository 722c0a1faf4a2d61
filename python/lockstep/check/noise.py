"""Runs eager code as another correct implementation might round it."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from .tensor_copies import is_plain, storage_key

HALF_DTYPES = (torch.float16, torch.bfloat16)
# A loud run rounds this many times worse. Sums in another order cost float32 far more than one
# rounding, but kernels for the half dtypes accumulate in float32.
LOUDNESS = 64
_HALF_LOUDNESS = 1.5
_TF32_EPS = 2.0**-10

_NEVER_ROUND = {
    "_unique2", "_unsafe_index", "abs", "amax", "amin", "aminmax", "argmax", "argmin", "as_strided",
    "bernoulli", "cat", "ceil", "clamp", "clamp_max", "clamp_min", "clone", "constant_pad_nd",
    "copysign", "cummax", "cummin", "detach", "diag_embed", "diagonal_backward", "diagonal_scatter",
    "embedding", "eye", "fill", "flip", "floor", "floor_divide", "full", "full_like", "gather",
    "hardtanh", "hardtanh_backward", "histc", "index", "index_copy", "index_fill",
    "index_select", "kthvalue", "lift_fresh_copy", "masked_fill", "masked_scatter",
    "masked_select", "max", "max_pool2d_with_indices", "max_pool3d_with_indices", "maximum",
    "median", "min", "minimum",
    "nan_to_num", "neg", "new_full", "new_ones", "new_zeros", "ones", "ones_like", "randint",
    "reflection_pad1d", "reflection_pad2d", "relu", "repeat", "repeat_interleave", "resize", "roll",
    "round", "scalar_tensor", "scatter", "select_backward", "select_scatter", "set", "sgn", "sign",
    "slice_backward", "slice_scatter", "sort", "squeeze", "stack", "t", "threshold",
    "threshold_backward", "topk", "transpose", "tril", "triu", "trunc", "unfold_copy",
    "unique_consecutive", "unsqueeze", "upsample_nearest1d", "upsample_nearest2d",
    "upsample_nearest3d", "where", "zero", "zeros", "zeros_like",
}  # fmt: skip
_UNINITIALISED = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
_EXACT_ON_INTEGERS = {
    "add", "addmm", "arange", "bmm", "cumsum", "mm", "mul", "rsub", "sub", "sum",
}  # fmt: skip
_SUMS = {"cumsum", "dot", "linalg_vector_norm", "mean", "norm", "std", "sum", "var", "var_mean"}
_PRODUCTS = {"addmm", "baddbmm", "bmm", "mm"}
# PyTorch's decompositions keep the mean and deviation in the input's dtype, and eager in float32.
_SAVE_STATISTICS = {"native_batch_norm", "native_group_norm", "native_layer_norm"}
_TABLE_SIZE = 1_000_003
_SMALL = 4096


@functools.cache
def _table(device: torch.device) -> torch.Tensor:
    """Uniform in [-1, 1]. Drawing afresh for each result would cost more than most ops."""
    generator = torch.Generator().manual_seed(0)
    with torch.inference_mode(False):
        values = torch.rand(2 * _TABLE_SIZE, generator=generator, dtype=torch.float32, device="cpu")
        return (values * 2 - 1).to(device)


def _floats(tree: Any) -> list[torch.Tensor]:
    return [
        leaf
        for leaf in tree_leaves(tree)
        if isinstance(leaf, torch.Tensor)
        and is_plain(leaf)
        and (leaf.is_floating_point() or leaf.is_complex())
        and leaf.element_size() > 1
        and leaf.numel()
    ]


def _are_small_integers(tree: Any) -> bool:
    def is_one(tensor: torch.Tensor) -> bool:
        if tensor.numel() > _SMALL or tensor.is_complex():
            return False
        limit = 1 / torch.finfo(tensor.dtype).eps
        return bool(((tensor == tensor.round()) & (tensor.abs() < limit)).all())

    scalars = [leaf for leaf in tree_leaves(tree) if isinstance(leaf, float)]
    return all(x.is_integer() for x in scalars) and all(map(is_one, _floats(tree)))


def _uses_tf32(name: str, tensor: torch.Tensor) -> bool:
    if tensor.dtype != torch.float32 or not tensor.is_cuda:
        return False
    if name.startswith("convolution"):
        return bool(torch.backends.cudnn.allow_tf32)
    return name in _PRODUCTS and bool(torch.backends.cuda.matmul.allow_tf32)


class DtypeWatch(TorchDispatchMode):  # type: ignore[misc]
    """Adds the dtype of each float result to a set."""

    supports_higher_order_operators = True

    def __init__(self, dtypes: set[torch.dtype]) -> None:
        super().__init__()
        self._dtypes = dtypes

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self._dtypes.update(tensor.dtype for tensor in _floats(result) if tensor.dim())
        return result


class Noise(TorchDispatchMode):  # type: ignore[misc]
    """Multiplies each result that may have been rounded by 1 + eps * U(-1, 1)."""

    supports_higher_order_operators = True

    def __init__(self, seed: int, loud: bool) -> None:
        super().__init__()
        self._position = seed * 7919
        self._loud = loud
        self.dtypes: set[torch.dtype] = set()  # In which something was rounded.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(cls not in (torch.Tensor, torch.nn.Parameter) for cls in types):
            return NotImplemented  # The subclass goes first, and comes back with plain tensors.
        kwargs = kwargs or {}
        name = func.__name__.partition(".")[0].removeprefix("_foreach_").removesuffix("_")
        # Before the op can write to them.
        is_exact = name in _EXACT_ON_INTEGERS and _are_small_integers((args, kwargs))
        result = func(*args, **kwargs)
        if name in _UNINITIALISED:
            for tensor in _floats(result):
                tensor.fill_(math.nan)
        elif name not in _NEVER_ROUND and not (is_exact and _are_small_integers(result)):
            for tensor in self._rounded(func, name, args, kwargs, result):
                self._perturb(tensor, self._size(name, args, tensor))
        return result

    def _rounded(self, func: Any, name: str, args: Any, kwargs: Any, result: Any) -> list[Any]:
        if name in ("_to_copy", "copy"):
            sources, results = _floats(args[-1 if len(args) < 3 else 1]), _floats(result)
            is_cast = sources and results and sources[0].dtype != results[0].dtype
            narrows = is_cast and results[0].element_size() <= sources[0].element_size()
            return results if narrows else []
        if name == "index_put" and not (len(args) > 3 and args[3]):  # It does not accumulate.
            return []
        parameters = getattr(getattr(func, "_schema", None), "arguments", ())
        given = {**dict(zip((parameter.name for parameter in parameters), args)), **kwargs}
        written = [given.get(p.name) for p in parameters if p.alias_info and p.alias_info.is_write]
        if name.endswith("batch_norm") and given.get("training"):  # Its schema does not say so.
            written += [given.get("running_mean"), given.get("running_var")]
        inputs = {storage_key(tensor) for tensor in _floats((args, kwargs))}
        return _floats(written) + [t for t in _floats(result) if storage_key(t) not in inputs]

    def _size(self, name: str, args: Any, tensor: torch.Tensor) -> float:
        if _uses_tf32(name, tensor):
            self.dtypes.add(torch.float16)
            return _TF32_EPS * (_HALF_LOUDNESS if self._loud else 1)
        if name in _SAVE_STATISTICS and args[0].dtype in HALF_DTYPES:
            return self._size_for(args[0].dtype)
        terms = args[0].numel() / tensor.numel() if name in _SUMS and _floats(args[0]) else 1
        return self._size_for(tensor.dtype, terms)

    def _size_for(self, dtype: torch.dtype, terms: float = 1) -> float:
        self.dtypes.add(dtype)
        loudness = _HALF_LOUDNESS if dtype in HALF_DTYPES else max(LOUDNESS, math.sqrt(terms))
        return float(torch.finfo(dtype).eps * (loudness if self._loud else 1))

    def perturb_inputs(self, tensors: list[torch.Tensor]) -> None:
        """Stands in for the mode, where the code cannot run under one."""
        for tensor in _floats(tensors):
            self._perturb(tensor, 4 * self._size_for(tensor.dtype))

    def _perturb(self, tensor: torch.Tensor, size: float) -> None:
        order = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)
        dense = tensor.data.permute(order)
        if 0 in dense.stride() and not dense.is_contiguous():
            return
        flat = dense.reshape(-1)
        for part in flat.split(_TABLE_SIZE):
            self._position = (self._position * 48271 + 11) % _TABLE_SIZE
            draws = _table(tensor.device)[self._position : self._position + len(part)]
            draws = draws.double() if part.element_size() > 4 else draws
            part.mul_(draws.mul(size).add_(1))  # x + x * u would make NaN of an infinity.
        if not dense.is_contiguous():
            dense.copy_(flat.view(dense.shape))
