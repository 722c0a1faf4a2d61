"""One encoder layer of a transformer, on two batches of different shapes."""

import torch
from torch import nn

f = nn.TransformerEncoderLayer(
    d_model=32, nhead=4, dim_feedforward=64, dropout=0.0, activation="gelu", batch_first=True
)


def calls() -> list[tuple[torch.Tensor]]:
    shapes = [(2, 10, 32), (3, 7, 32)]
    return [(torch.randn(shape, requires_grad=True),) for shape in shapes]
