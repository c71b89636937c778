"""Random nodes of ONNX's network ops: results against ONNX Runtime or onnx.reference, at once and
in a plan; gradients against differences; and damaged nodes, which must fail without a crash."""

import contextlib
import ctypes
import random
import resource
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnx.reference import ReferenceEvaluator

from binding import SingaError, singa
from case import Case, MismatchError
from onnx_network_nodes import FAMILIES, Fixed, Node, floats, generator, integers
from onnx_tensor_ops import DRAWS, Model

STEP = 1e-7  # of a central difference in float64: it hardly ever crosses a kink
HIDDEN = -1000.0  # stands for minus infinity, which a relative error cannot compare
HALF_TOLERANCE = 1e-2  # ten of its roundings
SAMPLES = 100_000
SHARE_TOLERANCE = 2e-2  # over five standard errors of that many samples
SPARE_BYTES = 1 << 30
EXTREMES = (0, -1, -2, 1, 2, 7, 2**31 - 1, 2**31, 2**62, 2**63 - 1, -(2**63))

onnxruntime.set_default_logger_severity(4)  # fatal errors only


def model_of(node):
    fixed = {index for index, x in enumerate(node.inputs) if isinstance(x, Fixed)}
    arrays = [x.array if isinstance(x, Fixed) else x for x in node.inputs]
    return Model(node._replace(inputs=arrays), fixed)


def expected(node):
    model = model_of(node)
    feeds = {name: x.copy() for name, x in model.feeds.items()}
    if node.judge == "reference":
        return ReferenceEvaluator(model.proto).run(None, feeds)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.proto.SerializeToString(), options).run(None, feeds)


def compare_results(node, theirs):
    model = model_of(node)
    for way in (model.results, model.replayed_results) if node.records else (model.results,):
        for index, pair in enumerate(zip(way(), theirs[: node.output_count], strict=True)):
            tensors = (torch.tensor(np.array(y)).nan_to_num(np.nan, neginf=HIDDEN) for y in pair)
            yield f"{way.__name__} {index}", *tensors


def is_float(x):
    return isinstance(x, np.ndarray) and x.dtype.kind == "f"


def compare_half(node):
    """In float16, on values that it holds exactly, against our own float32."""
    halves = [x.astype(np.float16) if is_float(x) else x for x in node.inputs]
    singles = [x.astype(np.float32) if is_float(x) else x for x in halves]
    ours, wide = (
        model_of(node._replace(inputs=inputs)).results()[0] for inputs in (halves, singles)
    )
    wide = wide.astype(np.float16) if is_float(wide) else wide
    yield "float16", torch.tensor(ours), torch.tensor(wide), HALF_TOLERANCE


def compare_slope(node):
    """The slope of the first output's weighted sum, along a random direction of the inputs."""
    node = node._replace(inputs=[x.astype(float) if is_float(x) else x for x in node.inputs])
    model = model_of(node)
    module, inputs = model.load(), model.upload()
    arrays = [torch.tensor(x) for x in model.feeds.values()]
    directions = [torch.randn_like(x) if x.is_floating_point() else None for x in arrays]
    if node.op == "BatchNormalization":
        directions[3:] = [None, None]  # running statistics get no gradient
    moving = [n for n, direction in enumerate(directions) if direction is not None]
    for index in moving:
        singa.set_requires_grad(inputs[index], True)
    y = model.forward(module, inputs)[0]
    weights = torch.randn_like(singa.download(y))
    singa.backward(singa.sum(singa.mul(y, weights), (), False))
    gradients = {n: singa.download(singa.grad(inputs[n])) for n in moving if singa.grad(inputs[n])}
    slope = sum(float((gradient * directions[n]).sum()) for n, gradient in gradients.items())

    def value(step):
        moved = [x + step * directions[n] if n in moving else x for n, x in enumerate(arrays)]
        return float((singa.download(model.forward(module, moved)[0]) * weights).sum())

    # The 1 keeps a slope near 0 from magnifying the difference's own error.
    yield "slope", 1 + abs(slope - (value(STEP) - value(-STEP)) / (2 * STEP)) / (1 + abs(slope)), 1


def with_batch_first(node, theirs):
    """ONNX Runtime lacks the recurrent ops' other layout, which only moves axes."""
    inputs = [
        x.swapaxes(0, 1) if index in (0, 5, 6) and x is not None else x
        for index, x in enumerate(node.inputs)
    ]
    moved = [theirs[0].transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in theirs[1:])]
    return node._replace(inputs=inputs, attributes=node.attributes | {"layout": 1}), moved


def compare(draw):
    for seed in range(DRAWS):
        random.seed(seed)
        node = draw()
        theirs = expected(node)
        if "hidden_size" in node.attributes and seed % 2:
            node, theirs = with_batch_first(node, theirs)
        try:
            comparisons = [*compare_results(node, theirs), *compare_half(node)]
            if node.op not in ("Hardmax", "NonMaxSuppression"):
                comparisons += compare_slope(node)
        except SingaError as error:
            raise MismatchError(f"{node.op}, {model_of(node)}: {error}") from error
        for what, *pair in comparisons:
            yield f"{what} of {node.op}, {model_of(node)}", *pair
        singa.end_case()


def damage_array(x):
    shape = list(x.shape)
    change = random.choice(["drop", "add", "resize", "values", "dtype"])
    if change == "dtype":
        return x.astype(random.choice([np.int64, np.uint8, np.float16, np.float32, bool]))
    if change == "values":
        wild = EXTREMES if x.dtype == np.int64 else (np.nan, np.inf, -np.inf, 1e30, -1e30, 0)
        values = generator().choice(np.array(wild), shape).astype(x.dtype)
        return np.where(generator().random(shape) < 0.5, x, values)
    if change == "add" or not shape:
        shape += [1] * random.choice([1, 12 - len(shape)])
    elif change == "drop":
        shape = shape[random.randint(1, len(shape)) :]
    else:
        shape[random.randrange(len(shape))] = random.choice([0, 0, 1, 5])
    return (floats(*shape) if is_float(x) else integers(0, 3, *shape)).astype(x.dtype)


def damage_attribute(value):
    if isinstance(value, list):
        index = random.randrange(len(value))
        items = random.choice([[], [value[index]] * 2, [damage_attribute(value[index])]])
        return value[:index] + items + value[index + 1 :] or None
    if isinstance(value, float):
        return random.choice([np.nan, np.inf, -1.0, 0.0, 1e30, 1e-30])
    return "Other" if isinstance(value, str) else random.choice(EXTREMES)


def damage(node):
    inputs, attributes = list(node.inputs), dict(node.attributes)
    if attributes and random.random() < 0.4:
        name = random.choice(list(attributes))
        attributes[name] = damage_attribute(attributes[name])
    else:
        index = random.choice([n for n, x in enumerate(inputs) if x is not None])
        x = inputs[index]
        inputs[index] = Fixed(damage_array(x.array)) if isinstance(x, Fixed) else damage_array(x)
    return node._replace(inputs=inputs, attributes=attributes)


@contextlib.contextmanager
def little_memory():
    """A huge size must meet a failed allocation, and not the system's killer."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def survive_damage():
    """A damaged node may still be valid. One that is not must get an error that names its op."""
    for seed in range(DRAWS * len(FAMILIES)):
        random.seed(seed)
        with np.errstate(all="ignore"):
            node = damage(FAMILIES[seed % len(FAMILIES)]())
        try:
            model = model_of(node)
            with little_memory():
                model.forward(model.load(), model.upload())
        except SingaError as error:
            yield (
                f"naming the op in '{error}' for {node.op}, {model_of(node)}",
                float(node.op in str(error)),
                1,
            )
        singa.end_case()


def drop(opset, inputs, attributes, mode):
    """The output and the mask, for an input of ones."""
    model = model_of(Node("Dropout", opset, [np.ones(SAMPLES, np.float32), *inputs], attributes, 2))
    outputs = (ctypes.c_void_p * 2)()
    singa.forward_all(model.load(), model.upload(), len(model.feeds), outputs, 2, mode)
    return (singa.download(tensor).float() for tensor in outputs)


def compare_dropout():
    ratio, on, off = np.array(0.25, np.float32), np.array(True), np.array(False)
    for opset, inputs, attributes, in_training, in_evaluation in (
        (6, [], {"ratio": 0.25, "is_test": 1}, 0, 0),
        (10, [], {"ratio": 0.25}, 0.25, 0),
        (13, [Fixed(ratio)], {}, 0, 0),
        (13, [Fixed(ratio), Fixed(off)], {}, 0, 0),
        (13, [Fixed(ratio), Fixed(on)], {}, 0.25, 0),
        (13, [None, Fixed(on)], {}, 0.5, 0),
        (13, [ratio, on], {}, 0.25, 0.25),
        (13, [ratio, off], {}, 0, 0),
    ):
        for mode, share in (("TRAINING", in_training), ("EVALUATION", in_evaluation)):
            y, mask = drop(opset, inputs, attributes, mode)
            what = f"{mode} in opset {opset} with {inputs} {attributes}"
            yield f"kept share for {what}", float(mask.mean()), 1 - share, SHARE_TOLERANCE
            yield f"values for {what}", y, mask / (1 - share)


def cases():
    yield Case("ONNX", "dropout", {}, compare_dropout)
    for draw in FAMILIES:
        yield Case("ONNX", draw.__name__, {}, partial(compare, draw))
    yield Case("ONNX", "damaged nodes", {}, survive_damage)
