"""Every loss: its value and gradient under each reduction, and steps through the trainer."""

from functools import partial

import torch
from torch import nn
from torch.nn import functional

from binding import singa
from case import Case, Pair, compare_function, leaf
from twins import wrapped

ROWS, FEATURES, CLASSES = 12, 7, 5
STEPS = 6
RATE = 0.3

CLASS_WEIGHTS = torch.linspace(0.3, 2.5, CLASSES)
THEIR_OPTION_NAMES = {"ignored_label": "ignore_index", "positive_weight": "pos_weight"}

# A recipe's name: singa's function, if it has one, and PyTorch's.
FUNCTIONS = {
    "cross-entropy": (singa.cross_entropy_loss, functional.cross_entropy),
    "mse": (singa.mse_loss, functional.mse_loss),
    "l1": (singa.l1_loss, functional.l1_loss),
    "huber": (singa.huber_loss, functional.huber_loss),
    "bce-with-logits": (singa.bce_with_logits_loss, functional.binary_cross_entropy_with_logits),
    "bce": (singa.bce_loss, functional.binary_cross_entropy),
    "log-loss": (
        None,
        lambda x, *rest, **options: functional.cross_entropy(x.log(), *rest, **options),
    ),
    "margin-ranking": (singa.margin_ranking_loss, functional.margin_ranking_loss),
}


def labels():
    return torch.randperm(ROWS) % CLASSES


def some_ignored():
    return labels().index_fill(0, torch.tensor([0, 1, 7]), -100)


def probabilities():
    return torch.randn(ROWS, CLASSES).softmax(1)


def reals():
    return torch.randn(ROWS, CLASSES)


def bits():
    return (reals() > 0).float()


TABLE = [
    ("cross-entropy", labels, {}),
    ("cross-entropy", some_ignored, {}),
    ("cross-entropy", labels, {"ignored_label": 2}),
    ("cross-entropy", labels, {"weight": CLASS_WEIGHTS}),
    ("cross-entropy", labels, {"label_smoothing": 0.2}),
    ("cross-entropy", some_ignored, {"weight": CLASS_WEIGHTS, "label_smoothing": 0.2}),
    ("cross-entropy", probabilities, {}),
    ("cross-entropy", probabilities, {"weight": CLASS_WEIGHTS, "label_smoothing": 0.2}),
    ("mse", reals, {}),
    ("l1", reals, {}),
    ("huber", reals, {}),
    ("huber", reals, {"delta": 0.4}),
    ("bce-with-logits", bits, {}),
    ("bce-with-logits", probabilities, {"weight": CLASS_WEIGHTS}),
    ("bce-with-logits", bits, {"positive_weight": CLASS_WEIGHTS}),
    ("bce", bits, {}),
    ("bce", probabilities, {"weight": CLASS_WEIGHTS}),
    ("log-loss", some_ignored, {"weight": CLASS_WEIGHTS, "label_smoothing": 0.2}),
    ("log-loss", probabilities, {}),
]

# The last layer of a model for a loss that takes probabilities, and its twin.
LAST_LAYERS = {"bce": ("sigmoid", torch.sigmoid), "log-loss": ("softmax", nn.Softmax(1))}


def their_loss(name, options):
    renamed = {THEIR_OPTION_NAMES.get(key, key): value for key, value in options.items()}
    return partial(FUNCTIONS[name][1], **renamed)


def reduced(name, options, reduction, *inputs):
    our_options = {**options, "reduction": f"LOSS_{reduction.upper()}"}
    yield from compare_function(
        lambda *tensors: FUNCTIONS[name][0](*tensors, our_options),
        their_loss(name, {**options, "reduction": reduction}),
        *inputs,
    )


def values(name, make_targets, options):
    for reduction in ("mean", "sum", "none"):
        output = 3 * reals()
        output = output.sigmoid() if name == "bce" else output
        yield from reduced(name, options, reduction, output.requires_grad_(), make_targets())


def training(name, make_targets, options, accumulate):
    """An accumulated step must equal PyTorch's step on the whole batch."""
    last, their_last = LAST_LAYERS.get(name, ("identity", nn.Identity()))
    layers = [{"type": "linear", "inputs": FEATURES, "outputs": CLASSES}, {"type": last}]
    twin = nn.Sequential(nn.Linear(FEATURES, CLASSES))
    twin = wrapped(twin, lambda forward, x: their_last(forward(x)))
    pair = Pair({"type": "sequential", "layers": layers}, twin)
    recipe = {"rate": RATE, "loss": name, "loss_options": options}
    if accumulate:
        recipe |= {"accumulate": 3, "batch_size": 5}  # the last batch is short
    trainer = singa.trainer_create(pair.module, recipe)
    optimizer = torch.optim.SGD(twin.parameters(), RATE)
    for step in range(STEPS):
        x, targets = torch.randn(ROWS, FEATURES), make_targets()
        loss = their_loss(name, options)(twin(x), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield f"loss {step}", singa.train_step(trainer, x, targets), loss.item()
    yield from pair.updates()


def whole_check(name, *rest):
    if FUNCTIONS[name][0]:
        yield from values(name, *rest)
    yield from training(name, *rest, accumulate=False)
    yield from training(name, *rest, accumulate=True)


def ranking(options):
    for reduction in ("mean", "sum", "none"):
        inputs = leaf(ROWS), leaf(ROWS), torch.randn(ROWS).sign()
        yield from reduced("margin-ranking", options, reduction, *inputs)


def cases():
    for name, make_targets, options in TABLE:
        shown = {"targets": make_targets.__name__, **options}
        yield Case("LOSSES", name, shown, partial(whole_check, name, make_targets, options))
    for options in [{}, {"margin": 0.7}]:
        yield Case("LOSSES", "margin-ranking", options, partial(ranking, options))
