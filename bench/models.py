"""singa's built-in models, written in PyTorch. Each takes its sizes from the data."""

import math
from collections.abc import Callable

from torch import nn

Shape = tuple[int, ...]


def classifier(features: int, hidden_widths: list[int], classes: int) -> list[nn.Module]:
    layers: list[nn.Module] = [nn.Flatten()]
    for width in hidden_widths:
        layers += [nn.Linear(features, width), nn.ReLU(inplace=True)]
        features = width
    return [*layers, nn.Linear(features, classes)]


def mlp(sample_shape: Shape, classes: int) -> nn.Module:
    return nn.Sequential(*classifier(math.prod(sample_shape), [256, 128], classes))


def cnn(sample_shape: Shape, classes: int) -> nn.Module:
    channels, height, width = sample_shape
    layers: list[nn.Module] = []
    for filters in (32, 64):
        layers += [
            nn.Conv2d(channels, filters, kernel_size=3, padding=1, bias=False),
            nn.BatchNorm2d(filters),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(kernel_size=2),
        ]
        channels, height, width = filters, height // 2, width // 2
    return nn.Sequential(*layers, *classifier(channels * height * width, [128], classes))


MODELS: dict[str, Callable[[Shape, int], nn.Module]] = {"mlp": mlp, "cnn": cnn}
