"""What a case is, how its error is measured, and the comparisons that several tables share."""

import json
import math
from collections.abc import Callable
from typing import NamedTuple

import torch

from binding import singa

# Float32 rounds at 6e-8. Sums in another order, and some steps of training, leave this much room.
FLOAT32_TOLERANCE = 2e-5


class Case(NamedTuple):
    group: str  # the catalog of names that `subject` comes from, if any
    subject: str
    options: object
    run: Callable  # yields (what, ours, theirs), and a tolerance where it is not the case's
    tolerance: float = FLOAT32_TOLERANCE

    def title(self):
        options = json.dumps(self.options, default=lambda value: "...") if self.options else ""
        return f"{self.group.lower()} {self.subject} {options}".replace('"', "").strip()


class MismatchError(Exception):
    pass


class SkipError(Exception):
    """Says why a case cannot run here."""


def relative_error(what, ours, theirs):
    """The L2 norm of the difference over that of PyTorch's value. A NaN counts as infinite."""
    if isinstance(ours, float):
        ours = torch.tensor(ours, dtype=torch.float64)
        theirs = torch.tensor(float(theirs), dtype=torch.float64)
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        raise MismatchError(
            f"{what} is {ours.dtype} {list(ours.shape)}, not {theirs.dtype} {list(theirs.shape)}"
        )
    theirs = theirs.detach().double()
    difference = (ours.double() - theirs).norm()
    error = float(difference / theirs.norm()) if difference != 0 else 0.0
    return math.inf if math.isnan(error) else error


def leaf(*shape, scale=1.0):
    return (scale * torch.randn(shape)).requires_grad_()


def backward_both(ours, theirs):
    """Sends one random gradient back from each pair of results."""
    total = singa.scalar(0)
    their_total = 0
    for our_result, their_result in zip(ours, theirs, strict=True):
        gradient = torch.randn(their_result.shape)
        total = singa.add(total, singa.sum(singa.mul(our_result, gradient), (), False))
        their_total = their_total + (their_result * gradient).sum()
    singa.backward(total)
    their_total.backward()


def compare_function(ours, theirs, *inputs):
    """The results of two functions of tensors, and the gradients of the inputs that want one."""
    tensors = [singa.upload(value) for value in inputs]
    results = ours(*tensors)
    expected = theirs(*inputs)
    if isinstance(expected, torch.Tensor):
        results, expected = [results], [expected]
    pairs = list(zip(results, expected, strict=True))
    for index, (result, value) in enumerate(pairs):
        yield f"result {index}", singa.download(result), value
    differentiable = [(result, value) for result, value in pairs if value.requires_grad]
    if differentiable:
        backward_both(*zip(*differentiable, strict=True))
    for index, (tensor, value) in enumerate(zip(tensors, inputs, strict=True)):
        if value.requires_grad:
            yield f"gradient {index}", singa.download(singa.grad(tensor)), value.grad


class Pair:
    """A singa module, or its description, and a PyTorch twin whose tensors it is given."""

    def __init__(self, module, twin):
        is_described = isinstance(module, dict)
        self.module = singa.module_parse(json.dumps(module), None) if is_described else module
        self.twin = twin
        self.tensors = singa.state(self.module)
        self.start = {name: value.clone() for name, value in twin.state_dict().items()}
        if unmatched := self.tensors.keys() ^ self.start.keys():
            raise MismatchError(f"only one side has {', '.join(sorted(unmatched))}")
        for name, value in self.start.items():
            # This raises if the shapes or the dtypes differ.
            relative_error(name, singa.download(self.tensors[name]), value)
            singa.write(self.tensors[name], value, value.nbytes)

    def updates(self):
        """How far each tensor has moved: the tensors themselves would agree without training."""
        for name, value in self.twin.state_dict().items():
            start = self.start[name]
            yield f"update of {name}", singa.download(self.tensors[name]) - start, value - start

    def gradients(self):
        for name, parameter in self.twin.named_parameters():
            ours = singa.download(singa.grad(self.tensors[name]))
            yield f"gradient of {name}", ours, parameter.grad

    def evaluation(self, x):
        ours = singa.predict(self.module, x.detach())
        yield "evaluation", singa.download(ours), self.twin.eval()(x)

    def training_pass(self, x):
        yield from compare_function(
            lambda tensor: singa.forward(self.module, tensor, "TRAINING"), self.twin.train(), x
        )
