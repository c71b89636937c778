"""Every optimizer and schedule, through the trainer, against torch.optim."""

import fnmatch
import itertools
import math
from functools import partial

import torch
from torch import nn, optim
from torch.optim import lr_scheduler

from binding import singa
from case import Case, Pair
from models import named

STEPS = 12
ROWS, FEATURES, HIDDEN, CLASSES = 12, 7, 19, 5
RATE = 0.05

# Each side rounds to 8 bits or 11, in different places.
PRECISIONS = {"bf16": (torch.bfloat16, 2e-2), "f16": (torch.float16, 3e-3)}

NET = {
    "type": "sequential",
    "layers": [
        {"type": "linear", "name": "body", "inputs": FEATURES, "outputs": HIDDEN},
        {"type": "tanh"},
        {"type": "linear", "name": "head", "inputs": HIDDEN, "outputs": CLASSES},
    ],
}

OPTIMIZERS = {
    "sgd": (optim.SGD, [{"momentum": 0.9}]),
    "nesterov": (partial(optim.SGD, nesterov=True), []),
    "adagrad": (optim.Adagrad, [{"epsilon": 0.01}]),
    "rmsprop": (
        optim.RMSprop,
        [{"alpha": 0.8, "epsilon": 0.01}, {"momentum": 0.6}, {"centered": True, "momentum": 0.6}],
    ),
    "adam": (optim.Adam, [{"beta1": 0.7, "beta2": 0.9, "epsilon": 0.01}]),
    "adamw": (optim.AdamW, [{"beta1": 0.7, "beta2": 0.9, "epsilon": 0.01}]),
}

BASE_OPTIONS = {
    "sgd": {"rate": 10 * RATE},  # or clipped updates would drown in the weights' rounding
    "nesterov": {"momentum": 0.8},  # PyTorch demands one
    "rmsprop": {"rate": RATE / 10},  # its first steps are ten times the rate
}

GROUPS = [
    {"pattern": "*.bias", "rate_factor": 1, "weight_decay": 0},
    {"pattern": "head.*", "rate_factor": 3, "weight_decay": -1},
]

# For every optimizer. The limits are low enough to act.
SHARED_OPTIONS = [
    {},
    {"weight_decay": 0.1},
    {"weight_decay": 0.1, "groups": GROUPS, "group_count": len(GROUPS)},
    {"clip": 0.2, "weight_decay": 0.1},
    {"clip_value": 0.02, "clip": 0.15},
    {"accumulate": 3, "batch_size": 5, "clip": 0.2},
    {"eager": True},
]

# A name and options, and PyTorch's scheduler for the steps that follow the warm-up.
SCHEDULES = [
    ("constant", {}, lambda optimizer, steps: lr_scheduler.ConstantLR(optimizer, 1)),
    ("step", {}, lambda optimizer, steps: lr_scheduler.StepLR(optimizer, math.ceil(steps / 3))),
    (
        "step",
        {"decay": 0.5, "decay_steps": 5},
        lambda optimizer, steps: lr_scheduler.StepLR(optimizer, 5, 0.5),
    ),
    (
        "exponential",
        {"decay": 0.8, "decay_steps": 1},
        lambda optimizer, steps: lr_scheduler.ExponentialLR(optimizer, 0.8),
    ),
    (
        "exponential",
        {"decay": 0.25, "decay_steps": 2},
        lambda optimizer, steps: lr_scheduler.ExponentialLR(optimizer, 0.5),
    ),
    ("cosine", {}, lr_scheduler.CosineAnnealingLR),
]


def their_groups(twin, recipe):
    for name, parameter in twin.named_parameters():
        group = {"params": [parameter]}
        rules = [
            rule for rule in recipe.get("groups", []) if fnmatch.fnmatch(name, rule["pattern"])
        ]
        if rules:
            group["lr"] = recipe["rate"] * rules[0]["rate_factor"]
            if rules[0]["weight_decay"] >= 0:
                group["weight_decay"] = rules[0]["weight_decay"]
        yield group


def their_optimizer(twin, recipe):
    """What the recipe leaves out takes PyTorch's default, but for AdamW's weight decay."""
    options = {key: recipe[key] for key in ("momentum", "alpha", "centered") if key in recipe}
    options["weight_decay"] = recipe.get("weight_decay", 0)
    if "epsilon" in recipe:
        options["eps"] = recipe["epsilon"]
    if "beta1" in recipe:
        options["betas"] = (recipe["beta1"], recipe["beta2"])
    make, _ = OPTIMIZERS[recipe["optimizer"]]
    return make(list(their_groups(twin, recipe)), lr=recipe["rate"], **options)


def their_schedule(optimizer, make_scheduler, warmup):
    steps = round(warmup * STEPS) if warmup < 1 else warmup
    if steps == 0:
        return make_scheduler(optimizer, STEPS)
    rise = lr_scheduler.LinearLR(optimizer, 1 / steps, total_iters=steps - 1)
    return lr_scheduler.SequentialLR(
        optimizer, [rise, make_scheduler(optimizer, STEPS - steps)], [steps]
    )


def their_step(twin, optimizer, recipe, x, labels):
    dtype, _ = PRECISIONS.get(recipe.get("precision"), (None, None))
    with torch.autocast("cpu", dtype, enabled=dtype is not None):
        loss = nn.functional.cross_entropy(twin(x), labels)
    optimizer.zero_grad()
    loss.backward()
    if "clip_value" in recipe:
        nn.utils.clip_grad_value_(twin.parameters(), recipe["clip_value"])
    if "clip" in recipe:
        nn.utils.clip_grad_norm_(twin.parameters(), recipe["clip"])
    optimizer.step()
    return loss.item()


def train(options, make_scheduler=None):
    recipe = {"optimizer": "sgd", "rate": RATE, "steps": STEPS, **options}
    twin = named(body=nn.Linear(FEATURES, HIDDEN), tanh=nn.Tanh(), head=nn.Linear(HIDDEN, CLASSES))
    pair = Pair(NET, twin)
    trainer = singa.trainer_create(pair.module, recipe)
    optimizer = their_optimizer(twin, recipe)
    scheduler = make_scheduler and their_schedule(optimizer, make_scheduler, recipe["warmup"])
    for step in range(STEPS):
        x, labels = torch.randn(ROWS, FEATURES), torch.randint(CLASSES, (ROWS,))
        loss = their_step(twin, optimizer, recipe, x, labels)
        yield f"loss {step}", singa.train_step(trainer, x, labels), loss
        if scheduler:
            yield f"rate {step}", singa.scheduled_rate(recipe, step), scheduler.get_last_lr()[0]
            scheduler.step()
    yield from pair.updates()


def cases():
    for name, (_, own_options) in OPTIMIZERS.items():
        base = BASE_OPTIONS.get(name, {})
        for options in [*own_options, *SHARED_OPTIONS]:
            yield Case(
                "OPTIMIZERS", name, options, partial(train, {"optimizer": name, **base, **options})
            )
    for (name, options, make_scheduler), warmup in itertools.product(SCHEDULES, (0, 4, 0.25)):
        settings = {**options, "warmup": warmup}
        recipe = {"schedule": name, "momentum": 0.5, **settings}
        yield Case("SCHEDULES", name, settings, partial(train, recipe, make_scheduler))
    for name, (_, tolerance) in PRECISIONS.items():
        yield Case(
            "precision", name, {}, partial(train, {"precision": name, "clip": 0.2}), tolerance
        )
