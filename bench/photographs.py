"""Synthetic photographs that compress, and so decode, as real ones do."""

import random

import torch

QUALITY = 92

# Like ImageNet's: most have a side of 500, and a few are much smaller or larger.
SIZES = {
    (375, 500): 28,
    (333, 500): 14,
    (500, 375): 10,
    (500, 333): 4,
    (225, 300): 4,
    (480, 640): 2,
    (768, 1024): 1,
    (1200, 1600): 1,
}


def photograph(height: int, width: int) -> torch.Tensor:
    """Brightness has detail at every scale, as in nature, and colour mostly at the large ones."""

    def octave(channels: int, cell: int) -> torch.Tensor:
        grid = torch.randn(1, channels, height // cell + 2, width // cell + 2)
        return torch.nn.functional.interpolate(grid, (height, width), mode="bicubic")[0]

    cells = [2**power for power in range(8)]
    fields = [13 * octave(1, cell) + min(cell, 8) * octave(3, cell) for cell in cells]
    return (120 + torch.stack(fields).sum(0)).clamp(0, 255).to(torch.uint8)


def all_photographs() -> list[torch.Tensor]:
    sizes = [size for size, count in SIZES.items() for _ in range(count)]
    random.Random(0).shuffle(sizes)
    torch.manual_seed(0)
    return [photograph(*size) for size in sizes]
