"""Random valid nodes of ONNX's elementwise, reducing and arranging ops, for any of their opsets."""

import math

import numpy as np
from onnx import defs, helper, numpy_helper

DTYPES = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(float16)": np.float16,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
    "tensor(uint8)": np.uint8,
    "tensor(bool)": np.bool_,
}
BUILDERS = {}


class Node:
    """One draw. `inputs` has None where one is absent; `settings` are those that the host reads."""

    def __init__(self, op, opset, random, smooth=False):
        self.op = op
        self.opset = opset
        self.random = random
        self.smooth = smooth  # float64 without ties or infinities, for finite differences
        self.schema = defs.get_schema(op, opset)
        self.inputs = []
        self.settings = set()
        self.attributes = {}
        self.output_count = 1
        self.dtype = self.dtype_of(0) if self.schema.inputs else np.float32
        BUILDERS[op](self)

    def choice(self, *options):
        return options[self.random.integers(len(options))]

    def coin(self, chance=0.5):
        return self.random.random() < chance

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def dtype_of(self, index):
        allowed = [DTYPES[name] for name in DTYPES if name in self.schema.inputs[index].types]
        if self.smooth and np.float64 in allowed:
            return np.float64
        return allowed[0] if self.coin(0.3) else self.choice(*allowed)

    def shape(self, least_rank=0, most_rank=4, empty=True):
        rank = self.between(least_rank, most_rank)
        return [0 if empty and self.coin(0.04) else self.between(1, 5) for _ in range(rank)]

    def partner(self, shape):
        """A shape that broadcasts to this one."""
        return [1 if self.coin(0.3) else size for size in shape[self.between(0, len(shape)) :]]

    def values(self, shape, dtype=None, special=False):
        dtype = np.dtype(dtype or self.dtype)
        if dtype.kind != "f":
            low = 0 if dtype.kind in "ub" else -9
            return self.random.integers(low, 2 if dtype.kind == "b" else 10, shape).astype(dtype)
        values = 2 * self.random.standard_normal(shape)
        if not self.smooth and self.coin(0.3):
            values = np.round(2 * values) / 2  # ties, and zeros
        if special and not self.smooth:
            odd = self.random.choice([np.nan, np.inf, -np.inf, 0], shape)
            values = np.where(self.random.random(shape) < 0.1, odd, values)
        return np.asarray(values, dtype)

    def add(self, values):
        self.inputs.append(None if values is None else np.asarray(values))
        return self.inputs[-1]

    def data(self, *ranks, empty=True, special=False):
        return self.add(self.values(self.shape(*ranks, empty=empty), special=special))

    def setting(self, name, value, dtype=np.int64):
        """An attribute, or else the next input. None leaves it out."""
        if name in self.schema.attributes:
            if value is not None:
                self.attributes[name] = value
        elif len(self.inputs) < self.schema.max_input:
            self.settings.add(len(self.inputs))
            self.add(None if value is None else np.array(value, dtype))

    def perhaps(self, name, *options):
        """Sets an attribute that this opset has, most of the time. Returns it, or None."""
        if name in self.schema.attributes and self.coin(0.75):
            self.attributes[name] = self.choice(*options)
        return self.attributes.get(name)

    def spelling(self, axis, rank):
        return axis - rank if self.opset >= 11 and self.coin() else axis

    def axis(self, rank):
        axis = self.between(0, rank - 1)
        self.attributes["axis"] = self.spelling(axis, rank)
        return axis

    def axes(self, rank, least=1):
        chosen = self.random.permutation(rank)[: self.between(least, rank)]
        return [self.spelling(int(axis), rank) for axis in chosen]

    def positions(self, size, shape, dtype=np.int64):
        return self.random.integers(-size if self.opset >= 11 else 0, size, shape).astype(dtype)


def builds(names):
    def register(builder):
        BUILDERS.update(dict.fromkeys(names.split(), builder))
        return builder

    return register


# ---- Elementwise ----


@builds(
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor IsInf IsNaN Log Log1p "
    "Neg Not Reciprocal Relu Round Sigmoid Sin Sinh Sqrt Tan Tanh BitwiseNot Celu Elu Gelu "
    "HardSigmoid HardSwish LeakyRelu Mish Selu Shrink Sign Softplus Softsign Swish ThresholdedRelu "
    "GeGLU SwiGLU"
)
def unary(node):
    x = node.data(special=node.op in ("IsInf", "IsNaN", "Exp", "Log", "Sqrt", "Tanh", "Round"))
    if node.op.endswith("GLU"):
        node.add(node.values(x.shape))
    for name in ("alpha", "beta", "gamma", "lambd", "bias"):
        node.perhaps(name, 0.25, 1.0, 1.5)
    node.perhaps("approximate", "none", "tanh")
    node.perhaps("detect_negative", 0, 1)
    node.perhaps("detect_positive", 0, 1)


@builds("Add Sub Mul Div Mod Pow And Or Xor Equal Greater Less GreaterOrEqual LessOrEqual")
def binary(node):
    shape = node.shape()
    is_mixed = node.op == "Pow" and node.opset >= 12
    node.add(node.values(shape if node.opset < 7 else node.partner(shape)))
    b = node.values(
        shape if node.opset < 7 else node.partner(shape), node.dtype_of(1) if is_mixed else None
    )
    if node.op == "Pow":
        b = np.minimum(abs(b), 3).astype(b.dtype)
        if node.smooth or node.inputs[0].dtype.kind != "f":
            node.inputs[0] = np.asarray(abs(node.inputs[0]))
    if node.op in ("Div", "Mod") and b.dtype.kind != "f":
        b = np.where(b == 0, 3, b).astype(b.dtype)
    node.add(b)
    if node.op == "Mod":
        node.attributes["fmod"] = int((b.dtype.kind == "f" and node.opset < 28) or node.coin())


@builds("BitwiseAnd BitwiseOr BitwiseXor BitShift")
def bitwise(node):
    shape = node.shape()
    limits = np.iinfo(node.dtype)
    for _ in range(2):
        node.add(node.random.integers(limits.min, limits.max, node.partner(shape), node.dtype))
    if node.op == "BitShift":
        node.attributes["direction"] = node.choice("LEFT", "RIGHT")
        low, high = (-3, 70) if node.opset >= 28 else (0, limits.bits)
        node.inputs[1] = node.random.integers(low, high, node.partner(shape)).astype(node.dtype)


@builds("Max Min Sum Mean")
def variadic(node):
    shape = node.shape()
    node.add(node.values(shape))
    for _ in range(node.between(0, 3)):
        node.add(node.values(shape if node.opset < 8 else node.partner(shape)))


@builds("PRelu")
def prelu(node):
    x = node.data(2, 4)
    node.add(node.values(node.partner(x.shape) if node.opset >= 7 else [1]))


@builds("Clip")
def clip(node):
    node.data()
    for name in ("min", "max"):
        node.setting(name, node.values([]).item() if node.coin(0.7) else None, node.dtype)


@builds("Where")
def where(node):
    shape = node.shape()
    node.add(node.values(node.partner(shape)))
    dtype = node.dtype_of(1)
    for _ in range(2):
        node.add(node.values(node.partner(shape), dtype))


def type_number(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@builds("Cast CastLike BitCast")
def cast(node):
    x = node.data()
    target = np.dtype(node.dtype_of(0))
    if node.op == "BitCast":
        twins = [kind for kind in DTYPES.values() if np.dtype(kind).itemsize == x.itemsize]
        target = node.choice(*(kind for kind in twins if kind != np.bool_))
    elif target == np.uint8:
        node.inputs[0] = np.asarray(abs(x))  # the others have no defined result
    if node.op == "CastLike":
        node.add(node.values([2], target))
    else:
        node.attributes["to"] = type_number(target)


# ---- Along axes ----


@builds(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare"
)
def reduce(node):
    is_logarithm = "Log" in node.op
    if is_logarithm or (node.op == "ReduceProd" and node.dtype == np.float16):
        node.dtype = np.float64 if node.smooth else np.float32
    most_rank = 1 if node.op == "ReduceProd" and np.dtype(node.dtype).kind != "f" else 3
    x = node.data(0, most_rank, empty=node.op != "ReduceMean")
    node.setting("axes", node.axes(x.ndim) if x.ndim and node.coin(0.7) else None)
    node.perhaps("keepdims", 0, 1)
    node.perhaps("noop_with_empty_axes", 0, 1)


@builds("ArgMax ArgMin LogCumSumExp")
def along_axis(node):
    node.axis(node.data(1, 4, empty=False).ndim)
    node.perhaps("keepdims", 0, 1)
    node.perhaps("select_last_index", 0, 1)


@builds("CumSum CumProd")
def scan(node):
    x = node.data(1, 3)
    if node.smooth and x.size:
        x[node.random.random(x.shape) < 0.2] = 0  # a product's gradient must not divide by these
    node.setting("axis", node.between(-x.ndim, x.ndim - 1), node.dtype_of(1))
    node.perhaps("exclusive", 0, 1)
    node.perhaps("reverse", 0, 1)


@builds("TopK")
def top(node):
    x = node.data(1, 3, empty=False)
    count = node.between(1, x.shape[node.axis(x.ndim)])
    node.setting("k", count if node.opset < 10 else [count])
    node.perhaps("largest", 0, 1)
    node.output_count = 2


# ---- Views ----


@builds("Reshape")
def reshape(node):
    x = node.data()
    allows_zero = node.perhaps("allowzero", 0, 1)
    shape = [int(size) for size in node.random.permutation([*x.shape, 1])]
    if x.size == 0 and not allows_zero:
        shape = list(x.shape)
    elif x.size:
        if not allows_zero and x.shape[:1] == (shape[0],):
            shape[0] = 0
        if node.coin():
            shape[-1] = -1
    node.setting("shape", shape)


@builds("Flatten")
def flatten(node):
    rank = node.data(1, 4).ndim
    node.perhaps("axis", node.spelling(node.between(0, rank - 1), rank), rank)


@builds("Squeeze")
def squeeze(node):
    x = node.add(node.values(node.partner(node.shape(3, 5))))
    ones = [axis for axis, size in enumerate(x.shape) if size == 1 and node.coin(0.7)]
    node.setting("axes", [node.spelling(axis, x.ndim) for axis in ones] or None)


@builds("Unsqueeze")
def unsqueeze(node):
    count = node.between(1, 3)
    node.setting("axes", node.axes(rank := node.data().ndim + count, rank)[:count])


@builds("Transpose")
def transpose(node):
    node.perhaps("perm", node.random.permutation(node.data(1, 5).ndim).tolist())


@builds("Expand")
def expand(node):
    shape = node.shape()
    node.add(node.values(node.partner(shape)))
    node.setting("shape", node.partner(shape))


@builds("Tile")
def tile(node):
    node.setting("repeats", node.random.integers(0, 4, node.data().ndim))


@builds("DepthToSpace SpaceToDepth")
def blocks(node):
    block = node.attributes["blocksize"] = node.between(1, 3)
    factors = [1, block**2, 1, 1] if node.op == "DepthToSpace" else [1, 1, block, block]
    node.add(node.values(np.multiply(node.shape(4, 4), factors)))
    node.perhaps("mode", "DCR", "CRD")


# ---- Cutting ----


def resized(shape, axis, size):
    return [*shape[:axis], size, *shape[axis + 1 :]]


@builds("Concat")
def concat(node):
    shape = node.shape(1, 4)
    axis = node.axis(len(shape))
    for _ in range(node.choice(1, 2, 3, 40)):
        node.add(node.values(resized(shape, axis, node.between(0, 3))))


@builds("Split")
def split(node):
    shape = node.shape(1, 4)
    count = node.output_count = node.between(1, 4)
    sizes = node.random.integers(0, 4, count).tolist() if node.coin() else None
    total = sum(sizes) if sizes else count * node.between(2, 3)
    if not sizes and node.opset >= 18:
        node.attributes["num_outputs"] = count
        total -= node.between(0, min(1, count - 1))
    node.add(node.values(resized(shape, node.axis(len(shape)), total)))
    node.setting("split", sizes)


@builds("Slice")
def cut(node):
    rank = node.data(1, 4).ndim
    axes = node.axes(rank)
    dtype = node.dtype_of(1) if node.opset >= 10 else np.int64
    far = int(np.iinfo(dtype).max)
    steps = [node.choice(1, 2, 3, -1, -1, -2, 1000, -1000) for _ in axes]
    # Backwards, ONNX Runtime takes the greatest integer for the other end, against the standard.
    for name, limits in (("starts", (far, -far - 1)), ("ends", (far - 1, -far - 1))):
        ends = [node.choice(*limits) if node.coin(0.2) else node.between(-6, 6) for _ in axes]
        node.setting(name, ends, dtype)
    node.setting("axes", axes if node.coin(0.8) else None, dtype)
    node.setting("steps", steps if node.coin(0.8) else None, dtype)


@builds("Pad")
def pad(node):
    mode = node.perhaps("mode", "constant", "reflect", "edge", *["wrap"] * (node.opset >= 19))
    x = node.data(1, 4, empty=mode in (None, "constant"))
    axes = node.axes(x.ndim) if node.opset >= 18 and node.coin() else None
    pairs = []
    for axis in axes or range(x.ndim):
        cropped = node.between(0, max(x.shape[axis] - 1, 0)) if node.coin(0.2) else 0
        most = x.shape[axis] - cropped - 1 if mode == "reflect" else 6
        pair = [-cropped or node.between(0, most), node.between(0, most)]
        pairs.append(pair[:: node.choice(1, -1)])
    node.setting("pads", np.transpose(pairs).ravel().tolist())
    node.setting("value", node.values([]).item() if node.coin() else None, node.dtype)
    node.setting("axes", axes)


@builds("CenterCropPad")
def center(node):
    rank = node.data(1, 4, empty=False).ndim
    axes = node.perhaps("axes", node.axes(rank)) or range(rank)
    node.setting("shape", [node.between(1, 8) for _ in axes])


@builds("Trilu")
def triangle(node):
    node.data(2, 4)
    node.setting("k", node.between(-6, 6) if node.coin(0.8) else None)
    node.perhaps("upper", 0, 1)


# ---- Indexing ----


@builds("Gather")
def gather(node):
    x = node.data(1, 4, empty=False)
    node.add(node.positions(x.shape[node.axis(x.ndim)], node.shape(0, 2), node.dtype_of(1)))


def reduction(node):
    names = ["none", "add", "mul", *["max", "min"] * (node.opset >= 18)]
    return node.perhaps("reduction", *names, *["mean"] * (node.opset >= 29)) or "none"


def usable_dtype(node):
    """Sums of float16 depend on their order, and bools have no mean."""
    if node.dtype in (np.float16, np.bool_):
        node.dtype = np.float32


@builds("GatherElements ScatterElements Scatter")
def elements(node):
    usable_dtype(node)
    x = node.data(1, 3, empty=False)
    axis = node.axis(x.ndim)
    size = x.shape[axis]
    shape = [node.between(1, other) if node.coin(0.3) else other for other in x.shape]
    if node.op == "GatherElements" or reduction(node) != "none":
        index = node.positions(size, resized(shape, axis, node.between(1, 7)))
    else:
        order = np.argsort(node.random.random(resized(shape, axis, size)), axis)
        index = order.take(range(shape[axis]), axis) - size * (node.opset >= 11 and node.coin())
    node.add(index.astype(node.dtype_of(1)))
    if node.op != "GatherElements":
        node.add(node.values(index.shape))


@builds("GatherND ScatterND")
def tuples(node):
    usable_dtype(node)
    x = node.data(1, 4, empty=False)
    batch = node.perhaps("batch_dims", node.between(0, x.ndim - 1)) or 0
    sizes = x.shape[batch : node.between(batch + 1, x.ndim)]
    shape = [*x.shape[:batch], *node.shape(1, 2, empty=False)]
    if node.op == "GatherND" or reduction(node) != "none":
        parts = [node.positions(size, shape) for size in sizes]
    else:
        parts = np.unravel_index(node.random.permutation(math.prod(sizes))[:6], sizes)
    index = node.add(np.stack(parts, -1))
    if node.op == "ScatterND":
        node.add(node.values(index.shape[:-1] + x.shape[len(sizes) :]))


@builds("TensorScatter")
def cache(node):
    x = node.data(2, 4, empty=False)
    axis = node.between(1, x.ndim - 1)
    node.attributes["axis"] = node.spelling(axis, x.ndim)
    length = node.between(1, x.shape[axis])
    node.add(node.values(resized(x.shape, axis, length)))
    last = 9 if node.perhaps("mode", "linear", "circular") == "circular" else x.shape[axis] - length
    node.add(node.random.integers(0, last + 1, x.shape[0]) if node.coin(0.8) else None)


@builds("ReverseSequence")
def reverse(node):
    x = node.data(2, 4, empty=False)
    time = node.between(0, 1)
    node.attributes.update(time_axis=time, batch_axis=1 - time)
    node.add(node.random.integers(0, x.shape[time] + 1, x.shape[1 - time]))


@builds("NonZero")
def nonzero(node):
    node.data(1, 3)


@builds("Compress")
def compress(node):
    x = node.data(1, 3)
    size = x.shape[node.axis(x.ndim)] if node.coin() else x.size
    node.setting("condition", node.random.random(node.between(0, size)) < 0.5, np.bool_)


@builds("Unique")
def unique(node):
    x = node.add(node.random.integers(0, 3, node.shape(1, 3, empty=False)).astype(node.dtype))
    if node.coin():
        node.axis(x.ndim)
    node.perhaps("sorted", 0, 1)
    node.output_count = 4


# ---- Creating ----


@builds("ConstantOfShape")
def fill(node):
    node.setting("input", node.shape())
    value = node.values([1], node.choice(*DTYPES.values()))
    node.perhaps("value", numpy_helper.from_array(value))


@builds("Range")
def count(node):
    for value in (node.between(-9, 9), node.between(-9, 9), node.choice(1, 2, 3, -1, -4)):
        node.setting("", value / 4 if np.dtype(node.dtype).kind == "f" else value, node.dtype)


@builds("EyeLike")
def eye(node):
    node.data(2, 2)
    node.perhaps("k", *range(-6, 7))
    node.perhaps("dtype", *map(type_number, DTYPES.values()))


@builds("OneHot")
def one_hot(node):
    labels = node.add(node.positions(8, node.shape(1, 3), node.choice(np.int64, np.float32)))
    node.setting("depth", node.between(1, 6), node.choice(np.int64, np.float32))
    node.add(node.values([2], node.dtype_of(2)))
    node.axis(labels.ndim + 1)


# ---- Algebra and signals ----


def floats_only(node):
    node.dtype = np.float64 if node.smooth or node.coin(0.3) else np.float32


@builds("Einsum")
def einsum(node):
    floats_only(node)
    sizes = dict(zip("ijkl", node.shape(4, 4, empty=False), strict=True))
    terms = ["".join(node.random.choice(list(sizes), node.between(1, 3))) for _ in range(3)]
    terms = terms[: node.between(1, 3)]
    for term in terms:
        node.add(node.values([2] + [sizes[label] for label in term]))
    kept = "".join(label for label in sorted(set("".join(terms)), reverse=True) if node.coin())
    equation = ",".join(f"...{term}" for term in terms)
    node.attributes["equation"] = equation + node.choice("", f"->...{kept}")


@builds("Det")
def determinant(node):
    floats_only(node)
    node.add(node.values(node.shape(0, 2) + [node.between(1, 6)] * 2))


@builds("HannWindow HammingWindow BlackmanWindow")
def window(node):
    node.setting("size", node.between(2, 40), node.dtype)
    node.perhaps("periodic", 0, 1)
    node.perhaps("output_datatype", type_number(np.float32), type_number(np.float64))
    node.perhaps("alpha", 0.6)


@builds("MelWeightMatrix")
def mel(node):
    for value in (node.between(1, 20), node.choice(16, 64, 400), 16000):
        node.setting("", value, node.dtype)
    for value in (node.between(0, 300), node.between(3000, 8000)):
        node.setting("", value, np.float32)


@builds("DFT")
def transform(node):
    floats_only(node)
    inverse = node.perhaps("inverse", 0, 1)
    parts = 1 + bool(inverse) if node.perhaps("onesided", 0, 1) else node.between(1, 2)
    x = node.add(node.values([size + 1 for size in node.shape(2, 3)] + [parts]))
    axis = node.between(1, x.ndim - 2)
    node.setting("dft_length", node.between(1, 9) if x.shape[axis] < 2 or node.coin() else None)
    node.setting("axis", node.spelling(axis, x.ndim))


@builds("STFT")
def short_transforms(node):
    floats_only(node)
    parts = node.between(1, 2) if node.perhaps("onesided", 0, 1) == 0 else 1
    node.add(node.values([node.between(1, 3), node.between(12, 40), parts]))
    length = node.between(2, 12)
    node.setting("frame_step", node.between(1, 9))
    window = node.add(node.values([length]) if node.coin() else None)
    node.setting("frame_length", length if window is None or node.coin() else None)
