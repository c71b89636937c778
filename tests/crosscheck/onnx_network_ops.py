"""Random nodes of ONNX's network ops: results against ONNX Runtime or onnx.reference, at once and
in a plan; gradients against differences; and damaged nodes, which must fail without a crash."""

import contextlib
import ctypes
import os
import random
import resource
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnx import ValueInfoProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from binding import SingaError, singa
from case import Case, MismatchError
from onnx_network_nodes import DRAWS, Fixed, floats, generator, integers

ROUNDS = int(os.environ.get("CROSSCHECK_ROUNDS", "25"))
IR_VERSION = 10
STEP = 1e-7  # of a central difference in float64: it hardly ever crosses a kink
HIDDEN = -1000.0  # stands for minus infinity, which a relative error cannot compare
SPARE_BYTES = 1 << 30
EXTREMES = (0, -1, -2, 1, 2, 7, 2**31 - 1, 2**31, 2**62, 2**63 - 1, -(2**63))

onnxruntime.set_default_logger_severity(4)


def feeds(node):
    return {f"x{n}": x.copy() for n, x in enumerate(node.inputs) if isinstance(x, np.ndarray)}


def build(node):
    names = ["" if x is None else f"x{n}" for n, x in enumerate(node.inputs)]
    results = [f"y{n}" for n in range(node.outputs)]
    graph = helper.make_graph(
        [helper.make_node(node.op, names, results, **node.attributes)],
        "drawn",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds(node).items()
        ],
        [ValueInfoProto(name=name) for name in results],
        [
            numpy_helper.from_array(x.array, name)
            for name, x in zip(names, node.inputs, strict=True)
            if isinstance(x, Fixed)
        ],
    )
    opsets = [helper.make_opsetid("", node.opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def expected(node):
    if node.judge == "reference":
        return ReferenceEvaluator(build(node)).run(None, feeds(node))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(build(node).SerializeToString(), options)
    return session.run(None, feeds(node))


def load(node):
    """The module, and its inputs on the device."""
    data = build(node).SerializeToString()
    module = singa.load_model_memory(data, len(data), None)
    return module, [singa.upload(torch.from_numpy(x)) for x in feeds(node).values()]


def forward(module, inputs, count):
    outputs = (ctypes.c_void_p * count)()
    singa.forward_all(module, inputs, len(inputs), outputs, count, "EVALUATION")
    return list(outputs)


def replayed(module, inputs, count):
    singa.record_begin()
    outputs = [singa.retain(tensor) for tensor in forward(module, inputs, count)]
    for tensor in outputs:
        singa.cleanup.callback(singa.release, tensor)
    plan = singa.record_end({"poison": True})
    singa.cleanup.callback(singa.plan_destroy, plan)
    singa.replay(plan)
    return outputs


def compare_results(node, theirs):
    module, inputs = load(node)
    for way in (forward, replayed) if node.records else (forward,):
        ours = way(module, inputs, node.outputs)
        for index in range(node.outputs):
            pair = (singa.download(ours[index]), torch.from_numpy(np.array(theirs[index])))
            yield (
                f"{way.__name__} output {index}",
                *(x.nan_to_num(np.nan, neginf=HIDDEN) for x in pair),
            )


def is_float(x):
    return isinstance(x, np.ndarray) and x.dtype.kind == "f"


def compare_slope(node):
    """The slope of the first output's weighted sum, along a random direction of the inputs."""
    node = node._replace(inputs=[x.astype(float) if is_float(x) else x for x in node.inputs])
    module, inputs = load(node)
    arrays = [torch.from_numpy(x) for x in feeds(node).values()]
    directions = [torch.randn_like(x) if x.is_floating_point() else None for x in arrays]
    if node.op == "BatchNormalization":
        directions[3:] = [None, None]  # running statistics get no gradient
    moving = [n for n, direction in enumerate(directions) if direction is not None]
    for index in moving:
        singa.set_requires_grad(inputs[index], True)
    (y,) = forward(module, inputs, 1)
    weights = torch.randn_like(singa.download(y))
    singa.backward(singa.sum(singa.mul(y, weights), (), False))
    gradients = {n: singa.download(singa.grad(inputs[n])) for n in moving if singa.grad(inputs[n])}
    slope = sum(float((gradient * directions[n]).sum()) for n, gradient in gradients.items())

    def value(step):
        moved = [x + step * directions[n] if n in moving else x for n, x in enumerate(arrays)]
        return float((singa.download(forward(module, moved, 1)[0]) * weights).sum())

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


def describe(node):
    shapes = [x.array.tolist() if isinstance(x, Fixed) else np.shape(x) for x in node.inputs]
    attributes = {name: value for name, value in node.attributes.items() if value is not None}
    return f"{node.op}-{node.opset} {shapes} {attributes}"


def compare(draw):
    for seed in range(ROUNDS):
        random.seed(seed)
        node = draw()
        theirs = expected(node)
        if "hidden_size" in node.attributes and seed % 2:
            node, theirs = with_batch_first(node, theirs)
        try:
            comparisons = list(compare_results(node, theirs))
            if node.op not in ("Hardmax", "NonMaxSuppression"):
                comparisons += compare_slope(node)
        except SingaError as error:
            raise MismatchError(f"{describe(node)}: {error}") from error
        for what, *pair in comparisons:
            yield f"{what} of {describe(node)}", *pair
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
    for seed in range(ROUNDS * len(DRAWS)):
        random.seed(seed)
        with np.errstate(all="ignore"):
            node = damage(DRAWS[seed % len(DRAWS)]())
        try:
            with little_memory():
                forward(*load(node), node.outputs)
        except SingaError as error:
            yield (
                f"naming the op in '{error}' for {describe(node)}",
                float(node.op in str(error)),
                1,
            )
        singa.end_case()


def cases():
    for draw in DRAWS:
        yield Case("ONNX", draw.__name__, {}, partial(compare, draw))
    yield Case("ONNX", "damaged nodes", {}, survive_damage)
