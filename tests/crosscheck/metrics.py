"""The metrics, added up over uneven batches, against their definitions on all the rows at once."""

import torch
from torch.nn import functional

from binding import singa
from case import Case
from headers import CONSTANTS

ROWS, COLUMNS = 200, 6
BATCH = 64
MACRO, MICRO = CONSTANTS["SINGA_AVERAGE_MACRO"], CONSTANTS["SINGA_AVERAGE_MICRO"]


def add_in_batches(metrics, output, targets):
    for batch in zip(output.split(BATCH), targets.split(BATCH), strict=True):
        singa.metrics_add(metrics, *batch)
    return metrics


def each_and_mean(name, metrics, expected):
    for which, value in [*enumerate(expected), (MACRO, expected.mean())]:
        yield f"{name} {which}", getattr(singa, f"metrics_{name}")(metrics, which), value


def share_of_ordered_pairs(scores, is_member):
    differences = scores[is_member, None] - scores[~is_member]
    return (differences.sign().mean() + 1) / 2


def classification():
    labels = torch.randint(COLUMNS, (ROWS,))
    truth = functional.one_hot(labels)
    logits = torch.randn(ROWS, COLUMNS) + truth
    metrics = add_in_batches(singa.metrics_for_classes(COLUMNS, {"auc_rows": ROWS}), logits, labels)

    for k in (1, 3):
        hits = (logits.topk(k).indices == labels[:, None]).sum()
        yield f"top {k}", singa.metrics_accuracy(metrics, k), hits / ROWS
    confusion = truth.T @ functional.one_hot(logits.argmax(1))
    yield "confusion", singa.download(singa.metrics_confusion(metrics)), confusion
    precision = confusion.diag() / confusion.sum(0)
    recall = confusion.diag() / confusion.sum(1)
    yield from each_and_mean("precision", metrics, precision)
    yield from each_and_mean("recall", metrics, recall)
    yield from each_and_mean("f1", metrics, 2 / (1 / precision + 1 / recall))
    yield "micro f1", singa.metrics_f1(metrics, MICRO), confusion.trace() / ROWS
    areas = map(share_of_ordered_pairs, logits.softmax(1).T, truth.T.bool())
    yield from each_and_mean("auc", metrics, torch.stack(list(areas)))
    perplexity = functional.cross_entropy(logits, labels).exp()
    yield "perplexity", singa.metrics_perplexity(metrics), perplexity


def regression():
    targets = 3 + torch.randn(ROWS, COLUMNS)
    output = targets + torch.randn(ROWS, COLUMNS) * torch.linspace(0.1, 0.7, COLUMNS)
    metrics = add_in_batches(singa.metrics_for_regression(COLUMNS), output, targets)
    squared_error = (output - targets).square().mean(0)
    yield from each_and_mean("rmse", metrics, squared_error.sqrt())
    yield "micro rmse", singa.metrics_rmse(metrics, MICRO), squared_error.mean().sqrt()
    yield from each_and_mean("r2", metrics, 1 - squared_error / targets.var(0, correction=0))


def cases():
    yield Case("metrics", "classification", {}, classification)
    yield Case("metrics", "regression", {}, regression)
