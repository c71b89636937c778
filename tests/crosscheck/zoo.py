"""The built-in models against their twins: names, shapes, logits, and one step's update."""

from functools import partial

import torch
from torch import nn

from binding import singa
from case import FLOAT32_TOLERANCE, Case, Pair
from models import MODELS, named, normalized_convolution
from workloads import WORKLOADS

BATCH = 12
RATE = 100  # so that the update is far larger than the rounding of the weights

UPDATE_TOLERANCE = 1e-3
# Rounding flips ReLUs and pooling ties, also between two layouts of one PyTorch model.
CONVOLUTIONAL_UPDATE_TOLERANCE = 5e-2

IMAGE_SHAPE = (3, 64, 64)  # leaves 2 x 2 cells for the last stage's batch norms
CLASSES = 10


class Block(nn.Module):
    """Convolutions, given as (outputs, kernel, stride), and a shortcut. Names are torchvision's."""

    def __init__(self, inputs, convolutions):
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

    def forward(self, x):
        y = x
        for index, (convolution, norm) in enumerate(self.stages):
            y = norm(convolution(y.relu() if index else y))
        return (y + self.downsample(x)).relu()


def basic(width, stride):
    return [(width, 3, stride), (width, 3, 1)]


def bottleneck(width, stride):
    return [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]


def resnet(design, depths, sample_shape, classes):
    channels = 64
    convolution, norm = normalized_convolution(sample_shape[0], channels, 7, 2)
    layers = {"conv1": convolution, "bn1": norm, "relu": nn.ReLU(), "pool": nn.MaxPool2d(3, 2, 1)}
    for stage, depth in enumerate(depths):
        blocks = nn.Sequential()
        for index in range(depth):
            convolutions = design(64 * 2**stage, 2 if stage and not index else 1)
            blocks.append(Block(channels, convolutions))
            channels = convolutions[-1][0]
        layers[f"layer{stage + 1}"] = blocks
    return named(
        **layers,
        mean=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
        fc=nn.Linear(channels, classes),
    )


RESNETS = {
    "resnet18": partial(resnet, basic, (2, 2, 2, 2)),
    "resnet50": partial(resnet, bottleneck, (3, 4, 6, 3)),
}


def one_step(name, make_twin, sample_shape, classes, tokens):
    twin = make_twin(sample_shape, classes)
    pair = Pair(singa.zoo_model(name, sample_shape, classes, None), twin)
    shape = (BATCH, *sample_shape)
    x = torch.randint(classes, shape) if tokens else torch.randn(shape)
    labels = torch.randint(classes, shape if tokens else (BATCH,))
    with torch.no_grad():
        for comparison in pair.evaluation(x):
            yield *comparison, FLOAT32_TOLERANCE

    loss = nn.functional.cross_entropy(twin.train()(x).flatten(end_dim=-2), labels.flatten())
    loss.backward()
    torch.optim.SGD(twin.parameters(), RATE).step()
    trainer = singa.trainer_create(pair.module, {"rate": RATE})
    yield "loss", singa.train_step(trainer, x, labels), loss.item(), FLOAT32_TOLERANCE
    yield from pair.updates()


def cases():
    for name, workload in WORKLOADS.items():
        sizes = (workload.sample_shape, workload.classes, workload.tokens)
        tolerance = CONVOLUTIONAL_UPDATE_TOLERANCE if workload.convolutional else UPDATE_TOLERANCE
        yield Case("MODELS", name, {}, partial(one_step, name, MODELS[name], *sizes), tolerance)
    for name, make_twin in RESNETS.items():
        run = partial(one_step, name, make_twin, IMAGE_SHAPE, CLASSES, tokens=False)
        yield Case("MODELS", name, {}, run, CONVOLUTIONAL_UPDATE_TOLERANCE)
