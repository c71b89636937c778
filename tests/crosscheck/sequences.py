"""What the sequence layers take besides their input: lengths, states, masks and other keys."""

import ctypes
import itertools
from functools import partial

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from binding import singa
from case import Case, Pair, compare_function, leaf
from twins import disturbed

BATCH, LENGTH, KEYS, WIDTH, HIDDEN, HEADS, DEPTH = 4, 6, 5, 12, 9, 3, 2


def lengths_and_states(kind, bidirectional):
    options = {"depth": DEPTH, "bidirectional": bidirectional, "inputs": WIDTH, "hidden": HIDDEN}
    cell = getattr(nn, kind.upper())
    twin = cell(WIDTH, HIDDEN, DEPTH, batch_first=True, bidirectional=bidirectional)
    pair = Pair({"type": kind, **options}, twin)
    lengths = torch.tensor([3, LENGTH, 1, 4])
    has_cell = kind == "lstm"

    def ours(x, *first):
        state = (ctypes.c_void_p * 2)(*first)
        output = singa.rnn_forward(pair.module, x, lengths, state, "TRAINING")
        return output, *state[: len(first)]

    def theirs(x, *first):
        packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        output, last = twin(packed, first if has_cell else first[0])
        return pad_packed_sequence(output, batch_first=True)[0], *(last if has_cell else [last])

    states = [leaf(DEPTH * (1 + bidirectional), BATCH, HIDDEN) for _ in range(1 + has_cell)]
    yield from compare_function(ours, theirs, leaf(BATCH, LENGTH, WIDTH), *states)
    yield from pair.gradients()


def hiding(*shape):
    """PyTorch gives NaN for a query that sees no key, so the first key always shows."""
    mask = torch.rand(*shape, KEYS) < 0.4
    mask[..., 0] = False
    return mask


MASKS = {
    "none": lambda: (None, None),
    "bool": lambda: (hiding(LENGTH), None),
    "padding": lambda: (None, hiding(BATCH)),
    "bool by head, and padding": lambda: (hiding(BATCH * HEADS, LENGTH), hiding(BATCH)),
    "float, and float padding": lambda: (torch.randn(LENGTH, KEYS), torch.randn(BATCH, KEYS)),
}


def cross_attention(make_masks):
    twin = disturbed(nn.MultiheadAttention(WIDTH, HEADS, batch_first=True))
    pair = Pair({"type": "multihead", "width": WIDTH, "heads": HEADS}, twin)
    mask, padding = make_masks()
    yield from compare_function(
        lambda *inputs: singa.multihead_forward(pair.module, *inputs, mask, padding, "TRAINING"),
        lambda *inputs: twin(*inputs, attn_mask=mask, key_padding_mask=padding)[0],
        *(leaf(BATCH, length, WIDTH) for length in (LENGTH, KEYS, KEYS)),
    )
    yield from pair.gradients()


def cases():
    for kind, bidirectional in itertools.product(("rnn", "lstm", "gru"), (False, True)):
        run = partial(lengths_and_states, kind, bidirectional)
        yield Case("lengths and states", kind, {"bidirectional": bidirectional}, run)
    for name, make_masks in MASKS.items():
        yield Case("other keys", "multihead", {"mask": name}, partial(cross_attention, make_masks))
