"""The built-in models against their twins: names, shapes, logits, and one step's update."""

from functools import partial

import torch
from torch import nn

from binding import singa
from case import FLOAT32_TOLERANCE, Case, Pair
from models import MODELS
from workloads import WORKLOADS

BATCH = 12
RATE = 100  # so that the update is far larger than the rounding of the weights

UPDATE_TOLERANCE = 1e-3
# Rounding flips ReLUs and pooling ties, also between two layouts of one PyTorch model.
CONVOLUTIONAL_UPDATE_TOLERANCE = 5e-2

IMAGE_SHAPE = (3, 64, 64)  # leaves 2 x 2 cells for the last stage's batch norms
CLASSES = 10


def one_step(name, sample_shape, classes, tokens):
    twin = MODELS[name](sample_shape, classes)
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
        yield Case("MODELS", name, {}, partial(one_step, name, *sizes), tolerance)
    for name in ("resnet18", "resnet50"):
        run = partial(one_step, name, IMAGE_SHAPE, CLASSES, tokens=False)
        yield Case("MODELS", name, {}, run, CONVOLUTIONAL_UPDATE_TOLERANCE)
