"""Tensor functions and their gradients. Padding and resizing are among the layers."""

import ctypes
import math
from functools import partial

import torch
from torch.nn import functional

from binding import singa
from case import Case, compare_function, leaf

BLOCK = partial(leaf, 4, 5, 19)
ROW = partial(leaf, 19)


def between(low, high):
    return lambda: torch.empty(4, 5, 19).uniform_(low, high).requires_grad_()


def mask():
    return torch.rand(5, 19) < 0.5


def indices():
    return torch.randint(5, (4, 7, 19))


def function(name, theirs, *make_inputs, options=()):
    """singa_NAME(inputs..., options...)"""
    return (
        name,
        options,
        lambda *inputs: getattr(singa, name)(*inputs, *options),
        theirs,
        make_inputs,
    )


def with_positions(ours, *options):
    def call(x):
        positions = ctypes.c_void_p()
        return ours(x, *options, ctypes.byref(positions)), positions.value

    return call


def elementwise():
    domains = {
        "neg abs sign floor ceil round trunc exp expm1 erf": BLOCK,
        "sin cos atan sinh cosh tanh asinh": BLOCK,
        "log log1p sqrt rsqrt reciprocal acosh": between(1.1, 30),
        "tan asin acos atanh": between(-0.95, 0.95),
    }
    for names, make_input in domains.items():
        for name in names.split():
            yield function(name, getattr(torch, name), make_input)
    for name in ("add", "sub", "mul", "div", "fmod", "remainder", "minimum", "maximum"):
        yield function(name, getattr(torch, name), BLOCK, ROW)
    yield function("pow", torch.pow, between(0.1, 3), ROW)
    yield function("where", torch.where, mask, BLOCK, ROW)
    yield function("clamp", lambda x: x.clamp(-0.5, 1), BLOCK, options=(-0.5, 1))


def along_axes():
    for axes, keep in [((), False), ((1,), True), ((0, -1), False)]:
        theirs = {"dim": axes or (0, 1, 2), "keepdim": keep}
        reductions = {
            "sum": "sum",
            "mean": "mean",
            "min": "amin",
            "max": "amax",
            "logsumexp": "logsumexp",
        }
        for name, their_name in reductions.items():
            yield function(
                name, partial(getattr(torch, their_name), **theirs), BLOCK, options=(axes, keep)
            )
        for name, correction in [("var", 1), ("std", 0)]:
            spread = partial(getattr(torch, name), correction=correction, **theirs)
            yield function(name, spread, BLOCK, options=(axes, correction, keep))
    for order in (1, 2, 3, 0.5, -1, math.inf, -math.inf):
        norm = partial(torch.linalg.vector_norm, ord=order, dim=(0, 2))
        yield function("norm", norm, BLOCK, options=(order, (0, 2), False))
    yield function("prod", lambda x: x.prod(1), BLOCK, options=((1,), False))
    yield function("cumsum", lambda x: x.cumsum(1), BLOCK, options=(1,))
    yield function("argmax", lambda x: x.argmax(1), partial(torch.randn, 4, 9), options=(1, False))
    for largest in (True, False):
        ours = with_positions(singa.topk, 3, 1, largest)
        yield (
            "topk",
            (3, 1, largest),
            ours,
            partial(torch.topk, k=3, dim=1, largest=largest),
            [BLOCK],
        )
        ours = with_positions(singa.sort, -1, largest)
        yield "sort", (-1, largest), ours, partial(torch.sort, descending=largest), [BLOCK]


def arranging():
    yield function("tile", lambda x: x.tile(2, 1, 3, 2), BLOCK, options=((2, 1, 3, 2),))
    yield function("flip", lambda x: x.flip(1), BLOCK, options=(1,))
    yield function("triu", lambda x: x.triu(2), BLOCK, options=(2,))
    yield function("tril", lambda x: x.tril(-1), BLOCK, options=(-1,))
    yield function("one_hot", lambda labels: functional.one_hot(labels, 6), indices, options=(6,))
    yield function("nonzero", torch.nonzero, mask)
    yield function("masked_select", torch.masked_select, BLOCK, mask)
    yield (
        "gather",
        (1,),
        lambda x, index: singa.gather(x, 1, index),
        lambda x, index: x.gather(1, index),
        [BLOCK, indices],
    )
    yield (
        "scatter_add",
        (1,),
        lambda x, *rest: singa.scatter_add(x, 1, *rest),
        lambda x, *rest: x.scatter_add(1, *rest),
        [BLOCK, indices, partial(leaf, 4, 7, 19)],
    )
    yield (
        "stack",
        (1,),
        lambda *parts: singa.stack(list(parts), 2, 1),
        lambda *parts: torch.stack(parts, 1),
        [BLOCK, BLOCK],
    )


def our_einsum(equation, *operands):
    return singa.einsum(equation, list(operands), len(operands))


def products():
    yield function("matmul", torch.matmul, partial(leaf, 3, 1, 6, 5), BLOCK)
    yield function("matmul", torch.matmul, BLOCK, ROW)
    for equation, *shapes in [
        ("bij,bjk->bik", (2, 3, 4), (2, 4, 5)),
        ("ii", (4, 4)),
        ("iij->ji", (4, 4, 3)),
        ("i,j", (3,), (4,)),
        ("...ij,j", (2, 3, 4, 5), (5,)),
        ("...i,...i->...", (2, 1, 4), (3, 4)),
        ("bn,anm,bm->ba", (2, 5), (3, 5, 4), (2, 4)),
    ]:
        operands = [partial(leaf, *shape) for shape in shapes]
        yield (
            "einsum",
            equation,
            partial(our_einsum, equation),
            partial(torch.einsum, equation),
            operands,
        )


def sparse():
    shape, count = (6, 5), 40  # more entries than cells, so some share one
    positions = torch.stack([torch.randint(size, (count,)) for size in shape])
    values = partial(leaf, count)

    def ours(values):
        return singa.sparse_coo(shape, positions, values)

    def theirs(values):
        return torch.sparse_coo_tensor(positions, values, shape, check_invariants=True)

    def our_merged(values):
        merged = singa.sparse_coalesce(ours(values))
        return merged.indices, merged.values

    def their_merged(values):
        merged = theirs(values).coalesce()
        return merged.indices(), merged.values()

    def our_product(convert, values, dense):
        return singa.sparse_matmul(convert(ours(values)), dense)

    def their_product(values, dense):
        return torch.sparse.mm(theirs(values), dense)

    yield "sparse_coalesce", (), our_merged, their_merged, [values]
    yield (
        "sparse_to_dense",
        (),
        lambda values: singa.sparse_to_dense(ours(values)),
        lambda values: theirs(values).to_dense(),
        [values],
    )
    for form, convert in [("coo", singa.sparse_to_coo), ("csr", singa.sparse_to_csr)]:
        yield (
            "sparse_matmul",
            form,
            partial(our_product, convert),
            their_product,
            [values, partial(leaf, 5, 19)],
        )


def compare(ours, theirs, make_inputs):
    return compare_function(ours, theirs, *(make() for make in make_inputs))


def cases():
    for table in (elementwise, along_axes, arranging, products, sparse):
        for name, options, *rest in table():
            yield Case("function", name, options, partial(compare, *rest))
