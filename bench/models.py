"""singa's built-in models in PyTorch, with the same tensor names.

The data gives their sizes, and `scale` multiplies the width of every hidden layer.
"""

import math
from collections import OrderedDict
from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional

Shape = tuple[int, ...]
Convolutions = list[tuple[int, int, int]]  # the outputs, kernel and stride of each


def classifier(features: int, hidden_widths: list[int], classes: int) -> list[nn.Module]:
    layers: list[nn.Module] = [nn.Flatten()]
    for width in hidden_widths:
        layers += [nn.Linear(features, width), nn.ReLU(inplace=True)]
        features = width
    return [*layers, nn.Linear(features, classes)]


def scaled(scale: float, *widths: int) -> list[int]:
    return [round(scale * width) for width in widths]


def mlp(sample_shape: Shape, classes: int, scale: float = 1) -> nn.Module:
    return nn.Sequential(*classifier(math.prod(sample_shape), scaled(scale, 256, 128), classes))


def cnn(sample_shape: Shape, classes: int, scale: float = 1) -> nn.Module:
    channels, height, width = sample_shape
    layers: list[nn.Module] = []
    for filters in scaled(scale, 32, 64):
        layers += [
            nn.Conv2d(channels, filters, kernel_size=3, padding=1, bias=False),
            nn.BatchNorm2d(filters),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(kernel_size=2),
        ]
        channels, height, width = filters, height // 2, width // 2
    head = classifier(channels * height * width, scaled(scale, 128), classes)
    return nn.Sequential(*layers, *head)


def named(**layers: nn.Module) -> nn.Module:
    return nn.Sequential(OrderedDict(layers))


def normalized_convolution(inputs: int, outputs: int, kernel: int, stride: int) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    return [convolution, nn.BatchNorm2d(outputs)]


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs  # the image shrinks as the channels grow
        self.body = nn.Sequential(
            *normalized_convolution(inputs, outputs, 3, stride),
            nn.ReLU(inplace=True),
            *normalized_convolution(outputs, outputs, 3, 1),
        )
        projection = normalized_convolution(inputs, outputs, 1, stride) if stride > 1 else []
        self.skip = nn.Sequential(*projection)

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x).add_(self.skip(x)).relu_()


def resnet20(sample_shape: Shape, classes: int, scale: float = 1) -> nn.Module:
    widths = scaled(scale, 16, 32, 64)
    channels = widths[0]
    layers = [*normalized_convolution(sample_shape[0], channels, 3, 1), nn.ReLU(inplace=True)]
    for filters in widths:
        for _ in range(3):
            layers.append(ResidualBlock(channels, filters))
            channels = filters
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), *classifier(channels, [], classes))


class Block(nn.Module):
    """Convolutions and a shortcut. Names are torchvision's."""

    def __init__(self, inputs: int, convolutions: Convolutions) -> None:
        super().__init__()
        self.stages = []
        channels = inputs
        for number, (outputs, kernel, stride) in enumerate(convolutions, start=1):
            convolution, norm = normalized_convolution(channels, outputs, kernel, stride)
            self.add_module(f"conv{number}", convolution)
            self.add_module(f"bn{number}", norm)
            self.stages.append((convolution, norm))
            channels = outputs
        stride = max(stride for _, _, stride in convolutions)
        projection = normalized_convolution(inputs, channels, 1, stride)
        self.downsample = nn.Sequential(*(projection if inputs != channels else []))

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for index, (convolution, norm) in enumerate(self.stages):
            y = norm(convolution(y.relu_() if index else y))
        return y.add_(self.downsample(x)).relu_()


def basic(width: int, stride: int) -> Convolutions:
    return [(width, 3, stride), (width, 3, 1)]


def bottleneck(width: int, stride: int) -> Convolutions:
    return [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]


def resnet(
    design: Callable[[int, int], Convolutions],
    depths: Shape,
    sample_shape: Shape,
    classes: int,
    scale: float,
) -> nn.Module:
    widths = scaled(scale, 64, 128, 256, 512)
    channels = widths[0]
    convolution, norm = normalized_convolution(sample_shape[0], channels, 7, 2)
    layers = {"conv1": convolution, "bn1": norm}
    layers |= {"relu": nn.ReLU(inplace=True), "pool": nn.MaxPool2d(3, 2, 1)}
    for stage, depth in enumerate(depths):
        blocks = nn.Sequential()
        for index in range(depth):
            convolutions = design(widths[stage], 2 if stage and not index else 1)
            blocks.append(Block(channels, convolutions))
            channels = convolutions[-1][0]
        layers[f"layer{stage + 1}"] = blocks
    return named(
        **layers,
        mean=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
        fc=nn.Linear(channels, classes),
    )


def resnet18(sample_shape: Shape, classes: int, scale: float = 1) -> nn.Module:
    return resnet(basic, (2, 2, 2, 2), sample_shape, classes, scale)


def resnet50(sample_shape: Shape, classes: int, scale: float = 1) -> nn.Module:
    return resnet(bottleneck, (3, 4, 6, 3), sample_shape, classes, scale)


class LstmOutputs(nn.LSTM):
    """Leaves out the last states, so that it fits in a Sequential."""

    def forward(self, x: Tensor) -> Tensor:
        outputs, _ = super().forward(x)
        return outputs


def lstm(sample_shape: Shape, classes: int, scale: float = 1) -> nn.Module:
    embedding, width = scaled(scale, 64, 256)
    return named(
        embed=nn.Embedding(classes, embedding),
        rnn=LstmOutputs(embedding, width, num_layers=2, batch_first=True),
        head=nn.Linear(width, classes),
    )


class Position(nn.Embedding):
    def forward(self, x: Tensor) -> Tensor:
        return x + self.weight[: x.size(1)]


class Transformer(nn.Module):
    """One pre-norm block."""

    def __init__(self, width: int, heads: int, hidden: int, causal: bool) -> None:
        super().__init__()
        self.head_shape = (heads, width // heads)
        self.causal = causal
        self.norm1 = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width)
        self.up = nn.Linear(width, hidden)
        self.down = nn.Linear(hidden, width)

    def attend(self, x: Tensor) -> Tensor:
        parts = self.qkv(x).chunk(3, dim=-1)
        by_head = [part.unflatten(-1, self.head_shape).transpose(1, 2) for part in parts]
        values = functional.scaled_dot_product_attention(*by_head, is_causal=self.causal)
        return self.out(values.transpose(1, 2).flatten(2))

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attend(self.norm1(x))
        hidden = functional.gelu(self.up(self.norm2(x)), approximate="tanh")
        return x + self.down(hidden)


def gpt(sample_shape: Shape, classes: int, scale: float = 1) -> nn.Module:
    (context,) = sample_shape
    (width,) = scaled(scale, 128)
    blocks = [Transformer(width, heads=4, hidden=4 * width, causal=True) for _ in range(4)]
    return named(
        token=nn.Embedding(classes, width),
        position=Position(context, width),
        blocks=nn.Sequential(*blocks),
        norm=nn.LayerNorm(width),
        head=nn.Linear(width, classes, bias=False),
    )


MODELS: dict[str, Callable[[Shape, int, float], nn.Module]] = {
    model.__name__: model for model in (mlp, cnn, resnet20, resnet18, resnet50, lstm, gpt)
}
