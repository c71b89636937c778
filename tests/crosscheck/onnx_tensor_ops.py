"""ONNX's elementwise, reducing and arranging ops, on random nodes of every opset: results against
ONNX Runtime and ONNX's reference, replays, gradients against differences, and damaged nodes."""

import ctypes
import math
import os
import types
import zlib
from functools import partial

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, defs, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from binding import SingaError, singa
from case import Case, MismatchError
from onnx_tensor_nodes import BUILDERS, Node, type_number

DRAWS = int(os.environ.get("ONNX_DRAWS", "30"))
FIRST_OPSET = 6
TOLERANCES = {"float16": 4e-3, "float32": 2e-5, "float64": 1e-6}  # the peers use float32 constants
NEVER_RECORDED = ("NonZero", "Unique", "BitCast")
NOT_SMOOTH = ("Cast", "CastLike", "BitCast", "EyeLike", "OneHot", "Unique")
# Far past any limit, or small: a size between those would only fill the machine's memory.
BAD_INTEGERS = (-(2**63), -(2**45), -7, -2, -1, 0, 1, 2, 7, 13, 2**45, 2**63 - 1)


class Model:
    """A node as a model. The inputs at `constants` are initializers, and the others are fed."""

    def __init__(self, node, constants):
        self.node = node
        given = {f"x{index}": x for index, x in enumerate(node.inputs) if x is not None}
        self.feeds = {name: x for name, x in given.items() if int(name[1:]) not in constants}
        names = ["" if x is None else f"x{index}" for index, x in enumerate(node.inputs)]
        outputs = [f"y{index}" for index in range(node.output_count)]
        graph = helper.make_graph(
            [helper.make_node(node.op, names, outputs, **node.attributes)],
            "case",
            [
                helper.make_tensor_value_info(name, type_number(x.dtype), x.shape)
                for name, x in self.feeds.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            [numpy_helper.from_array(given[name], name) for name in given.keys() - self.feeds],
        )
        opsets = [helper.make_opsetid("", node.opset)]
        self.proto = helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def __str__(self):
        node = self.node
        inputs = [
            x if x is None or x.size < 9 else f"{x.dtype}{list(x.shape)}" for x in node.inputs[:5]
        ]
        attributes = {
            name: "..." if isinstance(value, TensorProto) else value
            for name, value in node.attributes.items()
        }
        return " ".join(f"opset {node.opset} {attributes} {inputs}".split())

    def load(self):
        data = self.proto.SerializeToString()
        return singa.load_model_memory(data, len(data), None)

    def upload(self):
        return [singa.upload(torch.tensor(x)) for x in self.feeds.values()]

    def forward(self, module, inputs):
        outputs = (ctypes.c_void_p * self.node.output_count)()
        singa.forward_all(module, inputs, len(inputs), outputs, len(outputs), "EVALUATION")
        return list(outputs)

    def results(self):
        return download(self.forward(self.load(), self.upload()))

    def replayed_results(self):
        module, inputs = self.load(), self.upload()
        singa.recording_begin()
        try:
            outputs = [singa.retain(y) for y in self.forward(module, inputs)]
        finally:
            plan = singa.recording_end(None)
        for y in outputs:
            singa.cleanup.callback(singa.release, y)
        singa.cleanup.callback(singa.plan_destroy, plan)
        singa.replay(plan)
        return download(outputs)

    def expectations(self):
        """Neither peer has every op for every type and opset, or is right in every corner."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        peers = (
            lambda: onnxruntime.InferenceSession(self.proto.SerializeToString(), options),
            lambda: ReferenceEvaluator(self.proto),
        )
        for peer in peers:
            try:
                with np.errstate(all="ignore"):
                    results = peer().run(None, self.feeds)
            except Exception:  # they share no narrower class
                continue
            yield [np.asarray(y) for y in results]


def download(tensors):
    return [singa.download(tensor).numpy() for tensor in tensors]


def agree(ours, theirs):
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    if ours.dtype.kind != "f":
        return np.array_equal(ours, theirs)
    tolerance = TOLERANCES[ours.dtype.name]
    scale = max(float(np.abs(theirs[np.isfinite(theirs)]).max(initial=0)), 1)
    return np.allclose(ours, theirs, tolerance, tolerance * scale, equal_nan=True)


def all_agree(ours, theirs):
    return all(agree(*pair) for pair in zip(ours, theirs, strict=True))


def as_tensor(arrays):
    """The finite values in a row, and a 1, so that the norm is never 0."""
    values = np.concatenate([*(array.astype(np.float64).ravel() for array in arrays), [1]])
    return torch.tensor(np.nan_to_num(values, posinf=0, neginf=0))


def draws(op, count, smooth=False):
    random = np.random.default_rng(zlib.crc32(op.encode()))
    schemas = defs.get_all_schemas_with_history()
    opsets = sorted({max(s.since_version, FIRST_OPSET) for s in schemas if s.name == op})
    # ONNX Runtime starts at opset 7.
    opsets += [FIRST_OPSET + 1] * (opsets[0] == FIRST_OPSET)
    for index in range(count):
        yield Node(op, opsets[index % len(opsets)], random, smooth)
        singa.end_case()


def some_inputs(node):
    return {index for index in range(len(node.inputs)) if node.coin(0.3)}


def check_results(op):
    for node in draws(op, DRAWS):
        is_fixed = node.coin()
        model = Model(node, some_inputs(node) | (node.settings if is_fixed else set()))
        try:
            ours = model.results()
            if is_fixed and op not in NEVER_RECORDED:
                yield f"replay of {model}", as_tensor(model.replayed_results()), as_tensor(ours), 0
        except SingaError as error:
            raise MismatchError(f"{model}: {error}") from error
        wrong = None
        for theirs in model.expectations():
            if all_agree(ours, theirs):
                # Only for the report: each element has been judged.
                yield str(model), as_tensor(ours), as_tensor(theirs), math.inf
                break
            wrong = theirs
        else:
            if wrong:
                raise MismatchError(f"{model} gives {ours!r:.300}, not {wrong!r:.300}")


def check_gradients(op):
    """The slope along one random direction, in float64."""
    step = 1e-7
    for node in draws(op, DRAWS // 5, smooth=True):
        model = Model(node, node.settings)
        module, inputs = model.load(), model.upload()
        values = list(model.feeds.values())
        moved = {
            index: node.random.standard_normal(x.shape)
            for index, x in enumerate(values)
            if x.dtype == np.float64 and x.size
        }
        for index in moved:
            singa.set_requires_grad(inputs[index], True)
        y = model.forward(module, inputs)[0]
        result = singa.download(y)
        if result.dtype != torch.float64 or not result.numel() or not result.isfinite().all():
            continue
        weights = torch.randn_like(result)
        if singa.requires_grad(y):
            singa.backward(singa.sum(singa.mul(y, weights), (), False))
        slope = sum(
            float((singa.download(gradient).numpy() * direction).sum())
            for index, direction in moved.items()
            if (gradient := singa.grad(inputs[index]))
        )
        ends = []
        for distance in (step, -step):
            shifted = [
                torch.tensor(np.asarray(x + distance * moved[index] if index in moved else x))
                for index, x in enumerate(values)
            ]
            ends.append(float((singa.download(model.forward(module, shifted)[0]) * weights).sum()))
        expected = (ends[0] - ends[1]) / (2 * step)
        # The offset keeps a slope near 0 from magnifying the difference's own error.
        offset = 1 + 2 * abs(expected)
        yield f"slope of {model}", slope + offset, expected + offset, 1e-5


def damage(node):
    numbers = [name for name, value in node.attributes.items() if isinstance(value, int | list)]
    if numbers and node.coin(0.4):
        name = node.choice(*numbers)
        bad = [node.choice(*BAD_INTEGERS) for _ in range(node.choice(1, 2, 3, 14))]
        node.attributes[name] = bad if isinstance(node.attributes[name], list) else bad[0]
        return
    index = node.between(0, len(node.inputs) - 1)
    x = node.inputs[index]
    if x is not None and x.dtype == np.int64 and x.size and node.coin(0.7):
        x.flat[node.between(0, x.size - 1)] = node.choice(*BAD_INTEGERS)
    else:
        shape = node.choice(node.shape(), [], [0], [1] * 12, [0, 2**45])
        node.inputs[index] = node.values(shape, node.choice(np.int64, np.float32, np.bool_))


def check_damage(op):
    """Any error will do, or a result; the test is that the process lives. Run it under ASan."""
    for node in draws(op, DRAWS):
        damage(node)
        model = Model(node, some_inputs(node))
        try:
            model.forward(model.load(), model.upload())
            singa.sync()
        except SingaError:
            continue


def check_law(op, attributes, inputs, statistics, expected):
    """Statistics of a random op's samples. A second call must give other samples."""
    node = types.SimpleNamespace(
        op=op, opset=22, inputs=inputs, attributes=attributes, output_count=1
    )
    model = Model(node, set(range(len(inputs))))
    module = model.load()
    first, second = (singa.download(model.forward(module, [])[0]).double() for _ in range(2))
    if first.equal(second):
        raise MismatchError("two calls gave the same samples")
    yield "statistics", statistics(first), torch.tensor(expected, dtype=torch.float64)


def moments(samples):
    return torch.stack([samples.mean(), samples.std()])


def shares(samples):
    return samples.long().flatten().bincount().double() / samples.numel()


SAMPLES = np.full(200_000, 0.25, np.float32)
LAW_TOLERANCE = 1e-2  # about five standard errors of that many samples
LOGITS = np.log([[1, 2, 5, 2]], dtype=np.float32)
LAWS = (
    ("RandomNormal", {"shape": SAMPLES.shape, "mean": 3.0, "scale": 2.0}, [], moments, [3, 2]),
    ("RandomNormalLike", {"mean": -2.0}, [SAMPLES], moments, [-2, 1]),
    ("RandomUniform", {"shape": SAMPLES.shape, "high": 6.0}, [], moments, [3, 3**0.5]),
    ("RandomUniformLike", {"low": -5.0}, [SAMPLES], moments, [-2, 3**0.5]),
    ("Bernoulli", {}, [SAMPLES], shares, [0.75, 0.25]),
    ("Multinomial", {"sample_size": SAMPLES.size}, [LOGITS], shares, [0.1, 0.2, 0.5, 0.2]),
)


def check(op):
    yield from check_results(op)
    if op not in NOT_SMOOTH:
        yield from check_gradients(op)
    check_damage(op)


def cases():
    yield from (Case("ONNX", op, None, partial(check, op)) for op in BUILDERS if defs.has(op))
    yield from (Case("ONNX", law[0], None, partial(check_law, *law), LAW_TOLERANCE) for law in LAWS)
