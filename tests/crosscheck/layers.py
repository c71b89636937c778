"""Every layer type, built from its description, against its twin over steps of plain SGD."""

import math
from functools import partial

import torch
from torch import nn
from torch.nn import functional

from binding import singa
from case import Case, Pair, leaf
from models import Position, Transformer, named
from twins import Computed, disturbed, padded, recurrent, self_attention, wrapped

STEPS = 3
RATE = 0.02

# Each side rounds to 8 bits, at 4e-3, and in different places.
BFLOAT16_TOLERANCE = 2e-2

# Odd sizes, which fill no vector. The activations' inputs reach every piece of each function.
ROWS = partial(leaf, 5, 6)
WIDE = partial(leaf, 5, 6, 19, scale=8)
LINES = partial(leaf, 3, 6, 13)
IMAGES = partial(leaf, 3, 6, 11, 9)
SEQUENCES = partial(leaf, 3, 7, 12)
TOKENS = partial(torch.randint, 10, (4, 7))
PIXELS = partial(torch.randint, 256, (2, 3, 5, 4), dtype=torch.uint8)

SIZES = {"inputs": 6, "outputs": 4}
WINDOW = {**SIZES, "kernel": 3}
CELL = {"inputs": 12, "hidden": 9}
HEADS = {"width": 12, "heads": 3}
SQUARE = {"type": "linear", "inputs": 6, "outputs": 6}
TANH = {"type": "tanh"}


def layer(kind, make_input, twin, **options):
    return kind, options, make_input, twin


def squares(function, *names):
    return Computed(function, **{name: nn.Linear(6, 6) for name in names})


def separable(convolution, multiplier, **options):
    return named(
        depthwise=convolution(6, 6 * multiplier, 3, groups=6, bias=False, **options),
        pointwise=convolution(6 * multiplier, 4, 1),
    )


def branching(x, stem, left, right):
    features = stem(x)
    return torch.cat([left(features) * right(features), x], dim=1)


def containers():
    yield layer(
        "sequential",
        ROWS,
        nn.Sequential(nn.Linear(6, 6), nn.Tanh(), nn.Linear(6, 6)),
        layers=[SQUARE, TANH, SQUARE],
    )
    yield layer("residual", ROWS, squares(lambda x, body: x + body(x), "0"), layers=[SQUARE])
    yield layer(
        "residual",
        ROWS,
        squares(lambda x, body, skip: (skip(x) + body(x)).relu(), "0", "shortcut"),
        relu=True,
        layers=[SQUARE, {**SQUARE, "name": "shortcut"}],
    )
    for kind, options, join in [
        ("add", {}, lambda x, first, second: first(x) + second(x)),
        ("multiply", {}, lambda x, first, second: first(x) * second(x)),
        ("concat", {}, lambda x, first, second: torch.cat([first(x), second(x)], 1)),
        ("concat", {"axis": 0}, lambda x, first, second: torch.cat([first(x), second(x)], 0)),
    ]:
        yield layer(kind, ROWS, squares(join, "0", "1"), **options, layers=[SQUARE, SQUARE])
    graph = [
        {**SQUARE, "name": "stem"},
        {**SQUARE, "name": "left"},
        {**SQUARE, "name": "right", "from": "stem"},
        {"type": "multiply", "name": "product", "from": ["left", "right"]},
        {"type": "concat", "from": ["product", "input"]},
    ]
    yield layer("graph", ROWS, squares(branching, "stem", "left", "right"), layers=graph)


def products():
    yield layer("linear", ROWS, nn.Linear(6, 4), **SIZES)
    yield layer("linear", partial(leaf, 2, 5, 6), nn.Linear(6, 4, bias=False), **SIZES, bias=False)
    shared = [{}, {"stride": 2, "padding": 1}, {"dilation": 2, "bias": False}, {"groups": 2}]
    for rank, data, plain, transposed in [
        ("1d", LINES, nn.Conv1d, nn.ConvTranspose1d),
        ("2d", IMAGES, nn.Conv2d, nn.ConvTranspose2d),
    ]:
        for options in shared:
            yield layer(f"conv{rank}", data, plain(6, 4, 3, **options), **options, **WINDOW)
        for options in [*shared, {"stride": 3, "padding": 1, "output_padding": 2}]:
            twin = transposed(6, 4, 3, **options)
            yield layer(f"conv_transpose{rank}", data, twin, **options, **WINDOW)
        yield layer(
            f"conv{rank}", data, plain(6, 4, 4, padding="same"), same=True, kernel=4, **SIZES
        )
        yield layer(f"separable_conv{rank}", data, separable(plain, 1), **WINDOW)
        yield layer(
            f"separable_conv{rank}",
            data,
            separable(plain, 2, stride=2, padding=1),
            multiplier=2,
            stride=2,
            padding=1,
            **WINDOW,
        )
    uneven = {"stride": (2, 1), "padding": (0, 2), "dilation": (1, 2)}
    yield layer(
        "conv2d", IMAGES, nn.Conv2d(6, 4, (2, 3), **uneven), **uneven, kernel=(2, 3), **SIZES
    )
    yield layer(
        "conv2d", IMAGES, padded(nn.Conv2d(6, 4, 3), (0, 2, 0, 1)), extra_padding=(1, 2), **WINDOW
    )
    yield layer("conv1d", LINES, padded(nn.Conv1d(6, 4, 3), (0, 2)), extra_padding=2, **WINDOW)


def pools():
    shared = [{}, {"stride": 2, "padding": 1}, {"stride": 3, "padding": 1, "ceil_mode": True}]
    for rank, data, size in [("1d", LINES, 5), ("2d", IMAGES, (4, 5))]:
        largest = getattr(nn, f"MaxPool{rank}")
        average = getattr(nn, f"AvgPool{rank}")
        for options in [*shared, {"dilation": 2}]:
            yield layer(f"max_pool{rank}", data, largest(3, **options), **options, kernel=3)
        for options in shared:
            yield layer(f"avg_pool{rank}", data, average(3, **options), **options, kernel=3)
        yield layer(f"max_pool{rank}", data, largest(2, ceil_mode=True), ceil_mode=True)
        yield layer(
            f"avg_pool{rank}",
            data,
            average(3, padding=1, count_include_pad=False),
            count_padding=False,
            kernel=3,
            padding=1,
        )
        for kind in ("Max", "Avg"):
            twin = getattr(nn, f"Adaptive{kind}Pool{rank}")(size)
            yield layer(f"adaptive_{kind.lower()}_pool{rank}", data, twin, size=size)
    yield layer(
        "max_pool2d", IMAGES, padded(nn.MaxPool2d(2), (0, 1, 0, 1), -math.inf), extra_padding=1
    )
    yield layer("global_max_pool", IMAGES, nn.Sequential(nn.AdaptiveMaxPool2d(1), nn.Flatten()))
    yield layer("global_avg_pool", IMAGES, nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()))


def norms():
    yield layer("batch_norm", ROWS, nn.BatchNorm1d(6), channels=6)
    yield layer(
        "batch_norm", LINES, nn.BatchNorm1d(6, 0.1, 0.3), channels=6, epsilon=0.1, momentum=0.3
    )
    yield layer("batch_norm", IMAGES, nn.BatchNorm2d(6), channels=6)
    yield layer("layer_norm", LINES, nn.LayerNorm(13), features=13)
    yield layer(
        "layer_norm",
        IMAGES,
        nn.LayerNorm((11, 9), 0.1, bias=False),
        features=(11, 9),
        epsilon=0.1,
        bias=False,
    )
    yield layer(
        "layer_norm", LINES, nn.LayerNorm(13, elementwise_affine=False), features=13, affine=False
    )
    yield layer("rms_norm", LINES, nn.RMSNorm(13), features=13)
    yield layer(
        "rms_norm",
        IMAGES,
        nn.RMSNorm((11, 9), 0.1, elementwise_affine=False),
        features=(11, 9),
        epsilon=0.1,
        affine=False,
    )
    yield layer("group_norm", IMAGES, nn.GroupNorm(3, 6), groups=3, channels=6)
    yield layer(
        "group_norm",
        LINES,
        nn.GroupNorm(2, 6, 0.1, affine=False),
        groups=2,
        channels=6,
        epsilon=0.1,
        affine=False,
    )
    yield layer("local_response_norm", WIDE, nn.LocalResponseNorm(3), size=3)
    yield layer(
        "local_response_norm",
        IMAGES,
        nn.LocalResponseNorm(4, 0.5, 0.6, 2),
        size=4,
        alpha=0.5,
        beta=0.6,
        k=2,
    )
    mean, deviation = [0.1, 0.5, 0.3], [0.2, 0.4, 0.8]
    statistics = torch.tensor([mean, deviation]).view(2, 3, 1, 1)
    yield layer(
        "scaling",
        PIXELS,
        Computed(lambda x: (x / 255 - statistics[0]) / statistics[1]),
        mean=mean,
        deviation=deviation,
    )
    yield layer("scaling", IMAGES, Computed(lambda x: (x - 1) / 3), mean=[1], deviation=[3])


def activations():
    plain = {
        "relu": nn.ReLU(),
        "leaky_relu": nn.LeakyReLU(),
        "prelu": nn.PReLU(),
        "elu": nn.ELU(),
        "selu": nn.SELU(),
        "sigmoid": nn.Sigmoid(),
        "hard_sigmoid": nn.Hardsigmoid(),
        "hard_swish": nn.Hardswish(),
        "tanh": nn.Tanh(),
        "softplus": nn.Softplus(),
        "softsign": nn.Softsign(),
        "silu": nn.SiLU(),
        "gelu": nn.GELU(),
        "gelu_tanh": nn.GELU("tanh"),
        "softmax": nn.Softmax(-1),
        "log_softmax": nn.LogSoftmax(-1),
    }
    for kind, twin in plain.items():
        yield layer(kind, WIDE, twin)
    yield layer("leaky_relu", WIDE, nn.LeakyReLU(0.3), slope=0.3)
    yield layer("prelu", WIDE, nn.PReLU(6), channels=6)
    yield layer("elu", WIDE, nn.ELU(0.4), alpha=0.4)
    yield layer("softmax", IMAGES, nn.Softmax(1), axis=1)
    yield layer("log_softmax", IMAGES, nn.LogSoftmax(1), axis=1)


def shapes():
    yield layer("identity", ROWS, nn.Identity())
    yield layer("flatten", IMAGES, nn.Flatten())
    yield layer("flatten", IMAGES, nn.Flatten(2), axis=2)
    yield layer("reshape", IMAGES, Computed(lambda x: x.reshape(3, 2, -1, 3)), shape=(2, -1, 3))
    yield layer("permute", IMAGES, Computed(lambda x: x.permute(0, 2, 3, 1)), order=(0, 2, 3, 1))
    yield layer(
        "slice", IMAGES, Computed(lambda x: x[:, :, 1:-2:3]), axis=2, start=1, stop=-2, step=3
    )
    yield layer("split", IMAGES, Computed(lambda x: x.chunk(3, 1)[1]), parts=3, part=1)
    yield layer(
        "pad", IMAGES, nn.ConstantPad2d((1, -2, 0, 3), 1.5), padding=(1, -2, 0, 3), value=1.5
    )
    for mode in ("reflect", "replicate", "circular"):
        twin = Computed(partial(functional.pad, pad=(1, 2, 3, 0), mode=mode))
        yield layer("pad", IMAGES, twin, mode=mode, padding=(1, 2, 3, 0))
    yield layer("resize", IMAGES, nn.Upsample(scale_factor=2), scale=2)
    yield layer("resize", IMAGES, nn.Upsample((7, 14)), size=(7, 14))
    for aligned in (False, True):
        for data, size, mode in [(LINES, 20, "linear"), (IMAGES, (7, 14), "bilinear")]:
            twin = nn.Upsample(size, mode=mode, align_corners=aligned)
            yield layer("resize", data, twin, mode="linear", size=size, align_corners=aligned)


def sequences():
    yield layer("embedding", TOKENS, nn.Embedding(10, 5), tokens=10, width=5)
    yield layer("embedding", TOKENS, nn.Embedding(10, 5, 3), tokens=10, width=5, padding=3)
    yield layer("position", SEQUENCES, Position(9, 12), context=9, width=12)
    yield layer("rnn", SEQUENCES, recurrent(nn.RNN(12, 9, nonlinearity="relu")), relu=True, **CELL)
    for kind, cell in [("rnn", nn.RNN), ("lstm", nn.LSTM), ("gru", nn.GRU)]:
        yield layer(kind, SEQUENCES, recurrent(cell(12, 9)), **CELL)
        yield layer(
            kind, SEQUENCES, recurrent(cell(12, 9, 3, bias=False)), depth=3, bias=False, **CELL
        )
        for last_only in (False, True):
            twin = recurrent(cell(12, 9, 2, bidirectional=True), last_only)
            yield layer(
                kind, SEQUENCES, twin, depth=2, bidirectional=True, last_only=last_only, **CELL
            )
    for options in [{}, {"causal": True, "bias": False}]:
        yield layer("multihead", SEQUENCES, self_attention(12, 3, **options), **options, **HEADS)
    yield layer("transformer", SEQUENCES, Transformer(12, 3, 48, False), **HEADS)
    yield layer(
        "transformer", SEQUENCES, Transformer(12, 3, 20, True), hidden=20, causal=True, **HEADS
    )


def with_dropout():
    """The random streams differ, so these are compared in evaluation."""
    yield layer("dropout", ROWS, nn.Dropout())
    yield layer(
        "lstm", SEQUENCES, recurrent(nn.LSTM(12, 9, 2, dropout=0.5)), dropout=0.5, depth=2, **CELL
    )
    yield layer("multihead", SEQUENCES, self_attention(12, 3, dropout=0.5), dropout=0.5, **HEADS)
    yield layer("transformer", SEQUENCES, Transformer(12, 3, 48, False), dropout=0.5, **HEADS)


def under_autocast():
    yield layer("linear", ROWS, nn.Linear(6, 4), **SIZES)
    yield layer("conv2d", IMAGES, nn.Conv2d(6, 4, 3), **WINDOW)
    # On the CPU, PyTorch's GRU rounds its products but returns float32.
    gru = wrapped(recurrent(nn.GRU(12, 9)), lambda forward, x: forward(x).bfloat16())
    yield layer("gru", SEQUENCES, gru, **CELL)
    yield layer("multihead", SEQUENCES, self_attention(12, 3), **HEADS)
    yield layer("transformer", SEQUENCES, Transformer(12, 3, 48, False), **HEADS)


def train(description, make_input, twin):
    pair = Pair(description, disturbed(twin))
    parameters = list(twin.parameters())
    if parameters:
        ours = singa.optimizer_create(pair.module, {"rate": RATE})
        theirs = torch.optim.SGD(parameters, RATE)
    for _ in range(STEPS):
        yield from pair.training_pass(make_input())
        if parameters:
            yield from pair.gradients()
            singa.optimizer_step(ours)
            theirs.step()
            theirs.zero_grad()
    yield from pair.updates()
    yield from pair.evaluation(make_input())


def evaluate(description, make_input, twin):
    yield from Pair(description, disturbed(twin)).evaluation(make_input())


def autocast(description, make_input, twin):
    pair = Pair(description, disturbed(twin))
    singa.set_autocast("BFLOAT16")
    with torch.autocast("cpu", torch.bfloat16):
        yield from pair.training_pass(make_input())
    yield from pair.gradients()


def drop(probability):
    """PyTorch's share of zeros, and its scale on whatever singa kept."""
    pair = Pair({"type": "dropout", "probability": probability}, nn.Dropout(probability))
    x = leaf(1000, 1000)
    tensor = singa.upload(x)
    output = singa.forward(pair.module, tensor, "TRAINING")
    singa.backward(singa.sum(output, (), False))
    kept = singa.download(output) != 0
    their_factors = pair.twin(torch.ones_like(x))
    yield "output", singa.download(output), x * kept * their_factors.max()
    yield "gradient", singa.download(singa.grad(tensor)), kept * their_factors.max()
    five_deviations = 5 * math.sqrt(2 * probability / (1 - probability) / x.numel())
    yield "share kept", kept.double().mean(), (their_factors != 0).double().mean(), five_deviations


def cases():
    for table in (containers, products, pools, norms, activations, shapes, sequences):
        for kind, options, *rest in table():
            yield Case("LAYERS", kind, options, partial(train, {"type": kind, **options}, *rest))
    for kind, options, *rest in with_dropout():
        yield Case("evaluation", kind, options, partial(evaluate, {"type": kind, **options}, *rest))
    yield Case("LAYERS", "dropout", {"probability": 0.3}, partial(drop, 0.3))
    for kind, options, *rest in under_autocast():
        run = partial(autocast, {"type": kind, **options}, *rest)
        yield Case("bfloat16", kind, options, run, BFLOAT16_TOLERANCE)
