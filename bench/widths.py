"""A built-in model with wider or narrower hidden layers, as a description that singa can train."""

import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Layer = dict[str, Any]

WIDTH_KEYS = ("inputs", "outputs", "channels", "width", "hidden")


def saved_description(model: Path) -> Layer:
    with model.open("rb") as file:
        (length,) = struct.unpack("<Q", file.read(8))
        metadata = json.loads(file.read(length))["__metadata__"]
    return dict(json.loads(metadata["singa.architecture"]))


def leaves(layer: Layer) -> Iterator[Layer]:
    if "layers" not in layer:
        yield layer
    for child in layer.get("layers", []):
        yield from leaves(child)


def scale_widths(description: Layer, factor: float) -> None:
    """The first layer's inputs and the last one's outputs are left for the data to give."""
    layers = list(leaves(description))
    sized = [layer for layer in layers if layer.keys() & WIDTH_KEYS]
    sized[0].pop("inputs", None)
    sized[-1].pop("outputs")
    for layer in layers:
        layer.pop("features", None)  # a layer norm infers it
        for key in layer.keys() & WIDTH_KEYS:
            layer[key] = round(layer[key] * factor)
