"""PyTorch modules for the layers that torch.nn has in another form, or not at all."""

import torch
from torch import nn


class Computed(nn.Module):
    """function(x, *children), where the children have the given names."""

    def __init__(self, function, **children):
        super().__init__()
        self.function = function
        for name, child in children.items():
            self.add_module(name, child)

    def forward(self, x):
        return self.function(x, *self.children())


def wrapped(module, function):
    """The module with its own tensor names, but computing function(forward, x)."""
    forward = module.forward
    module.forward = lambda x: function(forward, x)
    return module


def padded(module, padding, value=0.0):
    return wrapped(module, lambda forward, x: forward(nn.functional.pad(x, padding, value=value)))


def recurrent(module, last_only=False):
    def outputs(forward, x):
        sequence, state = forward(x)
        last = state[0] if isinstance(module, nn.LSTM) else state
        directions = 1 + module.bidirectional
        return torch.cat(list(last[-directions:]), dim=1) if last_only else sequence

    module.batch_first = True
    return wrapped(module, outputs)


def self_attention(width, heads, causal=False, **options):
    def outputs(forward, x):
        later = torch.ones(x.size(1), x.size(1), dtype=torch.bool).triu(1)
        return forward(x, x, x, attn_mask=later if causal else None)[0]

    return wrapped(nn.MultiheadAttention(width, heads, batch_first=True, **options), outputs)


def disturbed(module):
    """Ones and zeros, as norms and biases start, would hide a tensor that is not applied."""
    for value in module.state_dict().values():
        if value.is_floating_point():
            value += 0.2 * torch.rand(value.shape) - 0.1
    return module
