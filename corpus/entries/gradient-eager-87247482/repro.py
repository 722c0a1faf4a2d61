# Exits 1 while this shows, else 0.
#
# the gradient of x1 is wrong in 1 of 1 elements: it is 0, expected 2
import torch
from torch._higher_order_ops.while_loop import while_loop


def f(x0, x1, x2):
    x0.lerp_(x1, 2)

    def cond_fn(v0):
        v1 = v0 < 1.0
        return v1

    def body_fn(v2):
        v3 = x2.clone()
        return (v3,)

    (v4,) = while_loop(cond_fn, body_fn, (x0,))
    return v4


x0 = torch.tensor(1.0)
x1 = torch.tensor(1.0).requires_grad_()
x2 = torch.tensor(1.0)
outputs = f(x0, x1, x2)
outputs.backward(outputs.new_ones(outputs.shape))
actual = x1.grad
expected = 2.0
torch.testing.assert_close(actual.tolist(), expected, rtol=0, atol=0, equal_nan=True)
