"""Whole models against ONNX Runtime: an exported ResNet-50, and the published MiniLM."""

import ctypes
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import onnxruntime
import torch
from huggingface_hub import hf_hub_download

from binding import singa
from case import Case, SkipError
from models import resnet50

MINILM = "Xenova/all-MiniLM-L6-v2"
IMAGE_SHAPE = (3, 224, 224)
TOLERANCE = 1e-4

Comparisons = Iterator[tuple[str, object, object]]


def compare(path: Path, feeds: list[dict[str, torch.Tensor]]) -> Comparisons:
    """Each element must be near, and not only the whole: the worst one is compared by itself."""
    session = onnxruntime.InferenceSession(path)
    for for_inference in (False, True):
        model = singa.load_model(str(path), {"for_inference": for_inference})
        for feed in feeds:
            values = session.run(None, {name: value.numpy() for name, value in feed.items()})
            theirs = torch.from_numpy(values[0])
            inputs = [feed[port.name] for port in session.get_inputs()]
            outputs = (ctypes.c_void_p * 1)()
            singa.forward_all(model, inputs, len(inputs), singa.lend(outputs), 1, "EVALUATION")
            ours = singa.download(outputs[0])
            what = f"{list(inputs[0].shape)}{' for inference' if for_inference else ''}"
            yield what, ours, theirs
            worst = (ours - theirs).abs() / theirs.abs().clamp(min=1)
            yield f"{what}, worst element", 1 + float(worst.max()), 1.0


def check_resnet50() -> Comparisons:
    model = resnet50(IMAGE_SHAPE, 1000)
    # One batch gives the norms statistics of their own, which keep the values near 1.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 0.5
    with torch.no_grad():
        model(torch.randn(2, *IMAGE_SHAPE))
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        path = Path(folder, "resnet50.onnx")
        torch.onnx.export(
            model.eval(),
            torch.zeros(1, *IMAGE_SHAPE),
            path,
            input_names=["image"],
            dynamic_axes={"image": {0: "batch"}},
            do_constant_folding=False,
            dynamo=False,
        )
        yield from compare(path, [{"image": torch.randn(size, *IMAGE_SHAPE)} for size in (1, 3)])


def sentences(count: int, length: int) -> dict[str, torch.Tensor]:
    """Each is shorter than the one before, and padded."""
    mask = torch.arange(length) < length - 5 * torch.arange(count)[:, None]
    return {
        "input_ids": torch.randint(1000, 30000, (count, length)) * mask,
        "attention_mask": mask.long(),
        "token_type_ids": torch.randint(2, (count, length)),
    }


def check_minilm() -> Comparisons:
    try:
        path = Path(hf_hub_download(MINILM, "onnx/model.onnx"))
    except OSError as error:
        raise SkipError(f"it cannot be downloaded: {error}") from error
    yield from compare(path, [sentences(1, 128), sentences(3, 19)])


def cases() -> Iterator[Case]:
    yield Case("ONNX", "ResNet-50", None, check_resnet50, TOLERANCE)
    yield Case("ONNX", MINILM, None, check_minilm, TOLERANCE)
