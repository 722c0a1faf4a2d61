# Exits 1 while this shows, else 0.
#
# forward raises BackendCompilerFailed: backend='aot_eager' raised: RuntimeError: cond_fn might be aliasing the input or the output!
import torch
from torch._higher_order_ops.while_loop import while_loop


def f(x0, x1, x2, x3):
    def cond_fn(v0):
        v1 = v0 < 0
        v2 = x0.clone()
        v2.add_(x2)
        return v1

    def body_fn(v3):
        v4 = x0.clone()
        v4.add_(x3)
        v5 = v3.clone()
        return (v5,)

    (v6,) = while_loop(cond_fn, body_fn, (x1,))
    return x1


compiled = torch.compile(f, backend="aot_eager", fullgraph=True)
x0 = torch.tensor(1.0)
x1 = torch.tensor(1.0)
s1 = torch.full((26,), 1.0)
x2 = s1.as_strided((), ())
x3 = s1.as_strided((), (), 25)
outputs = compiled(x0, x1, x2, x3)
