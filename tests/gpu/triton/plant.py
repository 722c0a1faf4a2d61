"""A file for --preload, which plants faults in Triton's source or PTX.

PLANT lists them as FAULT or FAULT:WORD, which limits one to the kernels with WORD in their names.
"""

import os
import re

from torch._inductor.async_compile import AsyncCompile
from triton.backends.nvidia.compiler import CUDABackend

IN_SOURCE = {
    "dropped-mask": (r"(tl\.store\(.*), \w+mask( & \w+mask)*\)", r"\1, None)"),
    "short-mask": (r"xmask = xindex < xnumel", "xmask = xindex < xnumel - 1"),
    "wrong-stride": (r"(tl\.load\(.*?)\b(\d+)\*([xyr]\w*\d)", r"\1(\2 - 1)*\3"),
    "half-accumulator": (r"tl\.sum\((\w+), (\d)\)", r"tl.sum(\1.to(tl.float16), \2).to(\1.dtype)"),
    "half-product": (
        r"ACC_TYPE : tl\.constexpr = tl\.float32",
        "ACC_TYPE : tl.constexpr = tl.float16",
    ),
}
IN_PTX = {
    "missing-barrier": (r"\bbar(rier)?\.sync\s+0;", ""),
    "missing-wait": (r"cp\.async\.wait_group\s+\d+;", ""),
    "unknown-instruction": (r"\bret;", "pmevent 1; ret;"),
}
# The worker refuses a compiler that cannot run its canary.
CANARY = "xnumel = 3\n"


def planted(faults, name, text):
    for fault, _, word in (item.partition(":") for item in os.environ["PLANT"].split()):
        if fault in faults and word in name and CANARY not in text:
            text = re.sub(*faults[fault], text)
    return text


def triton(self, name, source, *args, real=AsyncCompile.triton, **kwargs):
    return real(self, name, planted(IN_SOURCE, name, source), *args, **kwargs)


def make_ptx(self, source, metadata, *args, real=CUDABackend.make_ptx):
    ptx = real(self, source, metadata, *args)
    return planted(IN_PTX, metadata["name"], ptx)


AsyncCompile.triton = triton
CUDABackend.make_ptx = make_ptx
