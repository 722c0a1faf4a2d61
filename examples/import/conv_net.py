"""A small convolutional classifier in training mode, on two batch sizes."""

import torch
from torch import nn

f = nn.Sequential(
    nn.Conv2d(3, 8, kernel_size=3, padding=1),
    nn.BatchNorm2d(8),
    nn.SiLU(),
    nn.AvgPool2d(2),
    nn.Conv2d(8, 16, kernel_size=3, stride=2),
    nn.ReLU(),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(16, 10),
)


def calls() -> list[tuple[torch.Tensor]]:
    return [(torch.randn(batch, 3, 16, 16, requires_grad=True),) for batch in (2, 3)]
