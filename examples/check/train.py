"""Trains a small transformer. Its custom Inductor pass has a mistake that only gradients show.

lockstep check examples/check/train.py                # diverged
lockstep check examples/check/train.py -- --no-pass   # agree
"""

import sys

import torch
import torch._inductor.config
from torch import nn


class FeedForward(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        hidden = torch.tanh(self.up(x))
        return self.down(hidden)


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(width, 2, batch_first=True)
        self.feed_forward = FeedForward(width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x + self.attention(x, x, x, need_weights=False)[0]
        return x + self.feed_forward(x)


def skip_squares(graph: torch.fx.Graph) -> None:
    """Meant for masks, where x * x is x. It forgets to ask whether x is one."""
    for node in graph.nodes:
        if node.target is torch.ops.aten.mul.Tensor and node.args[0] is node.args[1]:
            node.replace_all_uses_with(node.args[0])


if "--no-pass" not in sys.argv:
    torch._inductor.config.post_grad_custom_post_pass = skip_squares

torch.manual_seed(0)
model = torch.compile(nn.Sequential(nn.Embedding(50, 16), Block(16), nn.Linear(16, 50)))
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
tokens = torch.randint(50, (8, 13))
for step in range(3):
    loss = nn.functional.cross_entropy(model(tokens[:, :-1]).mT, tokens[:, 1:])
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(f"step {step}: loss {loss.item():.3f}")
