"""Random, valid nodes of ONNX's network ops. Each function draws one from the `random` module."""

import math
from random import choice, getrandbits, randint, random, sample, uniform
from typing import NamedTuple

import numpy as np


class Node(NamedTuple):
    op: str
    opset: int
    inputs: list  # an array is fed, a Fixed is an initializer, and None is absent
    attributes: dict  # None is absent
    output_count: int = 1
    # "reference" is onnx.reference, for what ONNX Runtime lacks or does against the specification.
    judge: str = "runtime"
    records: bool = True  # false if shapes depend on the data


class Fixed(NamedTuple):
    array: np.ndarray


def generator():
    return np.random.default_rng(getrandbits(32))


def floats(*shape):
    return generator().standard_normal(shape, np.float32)


def between(low, high, *shape):
    return generator().uniform(low, high, shape).astype(np.float32)


def integers(low, high, *shape):
    return generator().integers(low, high, shape)


def sizes(count, low=1, high=4):
    return [randint(low, high) for _ in range(count)]


def maybe(value, chance=0.5):
    return value if random() < chance else None


def flag():
    return randint(0, 1)


def matmul():
    depth, batch = randint(1, 5), sizes(2)
    a = choice([[], [3], [batch[1], 2], [batch[0], 1, 3]])
    b = choice([[depth], [depth, 2], [batch[1], depth, 3], [*batch, depth, 1]])
    return Node("MatMul", choice([9, 13]), [floats(*a, depth), floats(*b)], {})


def gemm():
    rows, depth, columns = sizes(3)
    turns_a, turns_b = flag(), flag()
    a, b = floats(rows, depth), floats(depth, columns)
    c = floats(*choice([[], [1], [columns], [rows, 1], [1, columns], [rows, columns]]))
    attributes = {"transA": turns_a, "transB": turns_b}
    attributes |= {"alpha": maybe(uniform(-2, 2)), "beta": maybe(choice([0.0, -0.7]))}
    return Node("Gemm", 13, [a.T if turns_a else a, b.T if turns_b else b, maybe(c)], attributes)


def softmax():
    rank = randint(2, 4)
    op = choice(["Softmax", "LogSoftmax", "Hardmax"])
    axis = maybe(randint(-rank, rank - 1), 0.8)
    return Node(op, choice([11, 13]), [floats(*sizes(rank, 2))], {"axis": axis})


def loss():
    batch, classes, rest = randint(2, 4), randint(2, 5), sizes(randint(0, 2))
    labels = integers(0, classes, batch, *rest)
    ignored = maybe(choice([-1, classes]))
    if ignored is not None:
        labels.flat[0] = ignored
    inputs = [floats(batch, classes, *rest), labels, maybe(between(0.5, 2, classes))]
    attributes = {"ignore_index": ignored, "reduction": maybe(choice(["none", "sum", "mean"]))}
    if flag():
        return Node("NegativeLogLikelihoodLoss", 13, inputs, attributes, judge="reference")
    return Node("SoftmaxCrossEntropyLoss", 13, inputs, attributes, 2, "reference")


def window(rank, automatic=("VALID", "SAME_UPPER", "SAME_LOWER")):
    """An image's sides, and a window of which every position meets the image."""
    kernel = sizes(rank, 1, 3)
    attributes = {"kernel_shape": kernel, "strides": maybe(sizes(rank, 1, 3), 0.8)}
    dilations = [1] * rank
    if automatic and random() < 0.3:
        attributes["auto_pad"] = choice(automatic)
        attributes["strides"] = [randint(1, size) for size in kernel]
    else:
        attributes["dilations"] = dilations = sizes(rank, 1, 2)
        attributes["pads"] = [randint(0, size - 1) for size in kernel * 2]
    image = [(k - 1) * d + randint(1, 4) for k, d in zip(kernel, dilations, strict=True)]
    return image, attributes


def conv():
    image, attributes = window(randint(1, 3))
    groups, inputs, outputs = sizes(3, 1, 3)
    x = floats(randint(1, 2), groups * inputs, *image)
    weight = floats(groups * outputs, inputs, *attributes["kernel_shape"])
    inputs = [x, weight, maybe(floats(groups * outputs))]
    return Node("Conv", choice([10, 11, 22]), inputs, attributes | {"group": groups})


def conv_transpose():
    rank = randint(1, 3)
    image, attributes = window(rank)
    kernel, strides = attributes["kernel_shape"], attributes["strides"] or [1] * rank
    if "pads" in attributes:
        attributes["output_padding"] = maybe([randint(0, stride - 1) for stride in strides])
        if random() < 0.3:
            del attributes["pads"]
            sides = zip(image, strides, kernel, attributes["dilations"], strict=True)
            reach = [(size - 1) * s + (k - 1) * d + 1 for size, s, k, d in sides]
            attributes["output_shape"] = [
                max(size + randint(-2, stride - 1), 1)
                for size, stride in zip(reach, strides, strict=True)
            ]
    groups, inputs, outputs = sizes(3, 1, 3)
    x = floats(randint(1, 2), groups * inputs, *image)
    inputs = [x, floats(groups * inputs, outputs, *kernel), maybe(floats(groups * outputs))]
    return Node("ConvTranspose", 22, inputs, attributes | {"group": groups})


def odd_conv():
    """Windows that skip cells or hold only padding, which ONNX Runtime treats in its own way."""
    rank = randint(1, 3)
    kernel, strides, dilations = sizes(rank, 1, 2), sizes(rank), sizes(rank, 1, 3)
    attributes = {"strides": strides, "dilations": dilations}
    inputs = [floats(1, 2, *sizes(rank, 4, 5)), floats(2, 2, *kernel), maybe(floats(2))]
    same = {"auto_pad": choice(["SAME_UPPER", "SAME_LOWER"])}
    attributes |= choice([same, {"pads": sizes(2 * rank, 0, 4)}])
    return Node("Conv", 22, inputs, attributes, judge="reference")


def positions(image, attributes):
    rank, pads = len(image), attributes["pads"]
    strides = attributes["strides"] or [1] * rank
    extents = (np.array(attributes["kernel_shape"]) - 1) * attributes["dilations"] + 1
    return list((np.array(image) + pads[:rank] + pads[rank:] - extents) // strides + 1)


def col2im():
    image, attributes = window(randint(1, 3), automatic=())
    count = math.prod(positions(image, attributes))
    block = attributes.pop("kernel_shape")
    x = floats(randint(1, 2), randint(1, 2) * math.prod(block), count)
    inputs = [x, Fixed(np.array(image)), Fixed(np.array(block))]
    return Node("Col2Im", 18, inputs, attributes, judge="reference")


def deform_conv():
    image, attributes = window(2, automatic=())
    batch, groups, offset_groups = sizes(3, 1, 2)
    taps = offset_groups * math.prod(attributes["kernel_shape"])
    sides = positions(image, attributes)
    inputs = [
        floats(batch, 4, *image),
        floats(2 * groups, 4 // groups, *attributes["kernel_shape"]),
        floats(batch, 2 * taps, *sides),
        maybe(floats(2 * groups)),
        maybe(floats(batch, taps, *sides)),
    ]
    attributes |= {"group": groups, "offset_group": offset_groups}
    return Node("DeformConv", 22, inputs, attributes)


def pool(op, outputs=1, **own):
    image, attributes = window(randint(1, 3))
    if "pads" in attributes:
        attributes["ceil_mode"] = flag()
    return Node(op, 22, [floats(*sizes(2, 1, 3), *image)], attributes | own, outputs)


def max_pool():
    return pool("MaxPool", randint(1, 2), storage_order=flag())


def average_pool():
    node = pool("AveragePool", count_include_pad=flag())
    if node.attributes.get("ceil_mode") and node.attributes["count_include_pad"]:
        node.attributes["dilations"] = None  # the three together are refused
    return node


def lp_pool():
    return pool("LpPool", p=maybe(randint(1, 3)))


def global_pool():
    op = choice(["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])
    attributes = {"p": randint(1, 3)} if "Lp" in op else {}
    return Node(op, 21, [floats(*sizes(randint(3, 5)))], attributes)


def max_unpool():
    rank = randint(1, 3)
    shape, kernel = sizes(rank + 2, 1, 3), sizes(rank, 2, 3)
    count = math.prod(shape)
    places = np.array(sample(range(count * math.prod(kernel)), count)).reshape(shape)
    attributes = {"kernel_shape": kernel, "strides": kernel}
    return Node("MaxUnpool", 22, [floats(*shape), places], attributes)


def batch_norm():
    shape = sizes(randint(2, 5), 3)
    opset = choice([7, 9, 15])
    attributes = {"epsilon": maybe(0.01), "momentum": maybe(0.7)}
    each = shape[1:2]
    if opset == 7 and flag():
        attributes["spatial"], each = 0, shape[1:]
    if opset == 15:
        attributes["training_mode"] = flag()
    inputs = [floats(*shape), floats(*each), floats(*each), floats(*each), between(0.5, 2, *each)]
    outputs = 3 if attributes.get("training_mode") else 1
    return Node("BatchNormalization", opset, inputs, attributes, outputs)


def group_norm():
    groups, each = sizes(2, 1, 3)
    x = floats(2, groups * each, *sizes(randint(1, 3), 4, 5))
    inputs = [x, floats(groups * each), floats(groups * each)]
    if flag():
        return Node("InstanceNormalization", 22, inputs, {"epsilon": maybe(0.01)})
    return Node("GroupNormalization", 21, inputs, {"num_groups": groups, "epsilon": maybe(0.01)})


def layer_norm():
    shape = sizes(randint(1, 4), 4, 6)
    axis = randint(-len(shape), len(shape) - 1)
    each = choice([shape[axis:], shape[-1:], shape])
    inputs = [floats(*shape), floats(*each)]
    attributes = {"axis": axis, "epsilon": maybe(0.01)}
    if flag():
        return Node("RMSNormalization", 23, inputs, attributes, judge="reference")
    inputs.append(maybe(floats(*each)))
    return Node("LayerNormalization", 17, inputs, attributes, choice([1, 3]), "reference")


def other_norm():
    x = floats(*sizes(4, 3, 5))
    response = {"size": randint(1, 6), "alpha": 0.8, "beta": maybe(0.6), "bias": maybe(2.0)}
    axes = maybe(sorted(sample(range(4), randint(2, 3))))
    return choice([
        Node("LpNormalization", 22, [x], {"axis": maybe(randint(-4, 3)), "p": randint(1, 2)}),
        Node("MeanVarianceNormalization", 13, [x], {"axes": axes}),
        Node("LRN", 13, [x], response, judge="reference"),
    ])  # fmt: skip


# With how many of alpha and beta each takes.
ACTIVATIONS = {"Sigmoid": 0, "Tanh": 0, "Relu": 0, "Softsign": 0, "Softplus": 0, "Elu": 1}
ACTIVATIONS |= {"LeakyRelu": 1, "ThresholdedRelu": 1, "Affine": 2, "HardSigmoid": 2}
ACTIVATIONS |= {"ScaledTanh": 2}


def recurrent():
    op, gates, functions = choice([("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3)])
    times, batch, features, width = sizes(4, 2)
    direction = choice(["forward", "reverse", "bidirectional"])
    count = 2 if direction == "bidirectional" else 1
    inputs = [
        floats(times, batch, features),
        floats(count, gates * width, features) / 2,
        floats(count, gates * width, width) / 2,
        maybe(floats(count, 2 * gates * width) / 2),
        maybe(integers(1, times + 1, batch).astype(np.int32)),
        maybe(floats(count, batch, width)),
    ]
    attributes = {"hidden_size": width, "direction": direction, "clip": maybe(0.8, 0.2)}
    if random() < 0.3:
        names = [choice(list(ACTIVATIONS)) for _ in range(count * functions)]
        attributes["activations"] = names
        for least, name in enumerate(["activation_alpha", "activation_beta"], 1):
            attributes[name] = [uniform(0.1, 0.6) for n in names if ACTIVATIONS[n] >= least] or None
    if op == "GRU":
        attributes["linear_before_reset"] = flag()
    if op == "LSTM":
        inputs += [maybe(floats(count, batch, width)), maybe(floats(count, 3 * width), 0.3)]
        attributes["input_forget"] = maybe(1, 0.2)
    return Node(op, 14, inputs, attributes, 3 if op == "LSTM" else 2)


def attention():
    batch, key_heads, share, queries, keys, width, value_width = sizes(7, 1, 3)
    heads = key_heads * share
    inputs = [floats(batch, heads, queries, width), floats(batch, key_heads, keys, width)]
    inputs += [floats(batch, key_heads, keys, value_width), None, None, None, None]
    attributes = {"is_causal": flag(), "scale": maybe(0.3), "softcap": maybe(1.5, 0.3)}
    attributes |= {f"{side}_window_size": maybe(randint(0, 2), 0.3) for side in ("left", "right")}
    attributes["qk_matmul_output_mode"] = randint(1 if attributes["softcap"] else 0, 3)
    if flag():
        inputs[:3] = [x.swapaxes(1, 2).reshape(batch, x.shape[2], -1) for x in inputs[:3]]
        attributes |= {"q_num_heads": heads, "kv_num_heads": key_heads}
    if flag():
        past = randint(0, 3)
        inputs[4:6] = [floats(batch, key_heads, past, size) for size in (width, value_width)]
        keys += past
    else:
        inputs[6] = maybe(integers(0, keys + 1, batch))
    leading = choice([[], [heads], [batch, 1], [batch, heads]])
    mask = floats(*leading, queries, choice([keys, randint(1, keys)]))
    inputs[3] = choice([None, mask, mask > -0.5])
    return Node("Attention", 25, inputs, attributes, choice([1, 3, 4]), "reference")


def rotary_embedding():
    batch, heads, length, pairs = sizes(4, 1, 3)
    rest = choice([0, 2])
    attributes = {"interleaved": flag(), "rotary_embedding_dim": 2 * pairs if rest else None}
    x = floats(batch, heads, length, 2 * pairs + rest)
    if flag():
        x, attributes["num_heads"] = x.reshape(batch, length, -1), heads
    places = maybe(integers(0, 7, batch, length))
    table = [batch, length, pairs] if places is None else [7, pairs]
    return Node("RotaryEmbedding", 23, [x, floats(*table), floats(*table), places], attributes)


def linear_attention():
    batch, times, key_heads, share, width, value_width = sizes(6, 1, 3)
    rule = choice(["linear", "gated", "delta", "gated_delta"])
    query_heads, heads = choice([(key_heads * share, key_heads), (key_heads, key_heads * share)])
    inputs = [
        floats(batch, times, query_heads * width),
        floats(batch, times, key_heads * width),
        floats(batch, times, heads * value_width),
        maybe(floats(batch, heads, width, value_width)),
        between(-1, 0, batch, times, heads * choice([1, width])) if "gated" in rule else None,
        between(0, 1, batch, times, choice([1, heads])) if "delta" in rule else None,
    ]
    attributes = {"q_num_heads": query_heads, "kv_num_heads": key_heads, "update_rule": rule}
    attributes |= {"v_num_heads": heads if heads != key_heads else None, "scale": maybe(0.4)}
    return Node("LinearAttention", 29, inputs, attributes, randint(2, 3), "reference")


def causal_conv():
    batch, channels, length, kernel, dilation = sizes(5)
    inputs = [floats(batch, channels, length), floats(channels, 1, kernel), maybe(floats(channels))]
    inputs.append(maybe(floats(batch, channels, (kernel - 1) * dilation)))
    attributes = {"dilation": dilation, "activation": maybe("silu")}
    return Node("CausalConvWithState", 29, inputs, attributes, 2, "reference")


def grouped_matmul():
    rows, depth, columns, groups, choices = sizes(5)
    turns = flag()
    weights = floats(groups, depth, columns)
    inputs = [floats(rows, depth), weights.swapaxes(1, 2) if turns else weights]
    inputs += [integers(0, groups, rows, choices), maybe(floats(groups, columns))]
    return Node("GroupedMatMul", 29, inputs, {"transB": turns}, judge="reference")


def resize():
    x = floats(1, 2, *sizes(2, 3, 9))
    mode = choice(["nearest", "linear", "cubic"])
    mappings = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"]
    mapping = choice([*mappings, "asymmetric", "tf_crop_and_resize"])
    attributes = {"mode": mode, "coordinate_transformation_mode": mapping, "axes": [2, 3]}
    if mode == "nearest":
        roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
        attributes["nearest_mode"] = choice(roundings)
    else:
        attributes |= {"antialias": flag(), "exclude_outside": flag(), "cubic_coeff_a": maybe(-0.5)}
    inputs = [x, None, None, Fixed(np.array(sizes(2, 1, 12)))]
    if mapping == "tf_crop_and_resize":
        inputs[1] = Fixed(np.concatenate([between(-0.2, 0.4, 2), between(0.6, 1.2, 2)]))
        attributes["extrapolation_value"] = maybe(3.0)
    elif flag():
        inputs[2:] = [Fixed(between(0.4, 2.5, 2))]
    else:
        attributes["keep_aspect_ratio_policy"] = maybe(choice(["not_larger", "not_smaller"]))
    return Node("Resize", 19, inputs, attributes, judge="reference")


def early_resize():
    op, opset, least = choice([("Upsample", 7, 1), ("Upsample", 9, 1), ("Resize", 10, 0.5)])
    scales = [1.0, 1.0, *(choice([least, 1.5, 2.0, 3.0]) for _ in range(2))]
    x, attributes = floats(1, 2, *sizes(2, 2, 7)), {"mode": choice(["nearest", "linear"])}
    if opset == 7:
        return Node(op, opset, [x], attributes | {"scales": scales})
    return Node(op, opset, [x, Fixed(np.array(scales, np.float32))], attributes)


def grid_sample():
    rank, batch = randint(2, 3), randint(1, 2)
    inputs = [floats(batch, 2, *sizes(rank, 2, 5)), between(-2, 2, batch, *sizes(rank, 2), rank)]
    attributes = {"mode": choice(["nearest", "linear", "cubic"][: 5 - rank])}
    attributes["padding_mode"] = choice(["zeros", "border", "reflection"])
    return Node("GridSample", 22, inputs, attributes | {"align_corners": flag()})


def affine_grid():
    rank, batch = randint(2, 3), randint(1, 2)
    inputs = [floats(batch, rank, rank + 1), Fixed(np.array([batch, 3, *sizes(rank, 2)]))]
    return Node("AffineGrid", 20, inputs, {"align_corners": flag()})


def roi_align():
    count, ratio = randint(1, 4), randint(0, 3)
    corners = between(-3, 8, count, 2)
    regions = np.concatenate([corners, corners + between(0.2, 8, count, 2)], 1)
    inputs = [floats(2, 3, *sizes(2, 3, 9)), Fixed(regions), integers(0, 2, count)]
    attributes = {"mode": choice(["avg", "max"]), "spatial_scale": maybe(0.7)}
    attributes |= {"output_height": randint(1, 3), "output_width": 2, "sampling_ratio": ratio}
    attributes["coordinate_transformation_mode"] = maybe("output_half_pixel")
    return Node("RoiAlign", 16, inputs, attributes, records=ratio > 0)


def suppression():
    batch, classes, count = randint(1, 2), randint(1, 3), randint(1, 12)
    inputs = [between(0, 2, batch, count, 4), between(0, 1, batch, classes, count)]
    inputs += [integers(0, 9, 1), between(0, 0.6, 1), maybe(between(0, 0.6, 1))]
    return Node("NonMaxSuppression", 11, inputs, {"center_point_box": flag()}, records=False)


FAMILIES = (
    *(matmul, gemm, grouped_matmul, softmax, loss),
    *(conv, conv_transpose, odd_conv, col2im, deform_conv, causal_conv),
    *(max_pool, average_pool, lp_pool, global_pool, max_unpool),
    *(batch_norm, group_norm, layer_norm, other_norm),
    *(recurrent, attention, rotary_embedding, linear_attention),
    *(resize, early_resize, grid_sample, affine_grid, roi_align, suppression),
)
