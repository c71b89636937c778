"""Decoding against Pillow, and transforms against torchvision on Pillow's images."""

import functools
import io
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageOps
from torchvision import datasets, transforms
from torchvision.transforms.functional import pil_to_tensor, to_pil_image

from binding import singa
from case import Case

Comparisons = Iterator[tuple[str, torch.Tensor, torch.Tensor]]
Transform = Callable[[Image.Image], Any]

EXACT = 0.0
ORIENTATION_TAG = 0x112
BICUBIC = transforms.InterpolationMode.BICUBIC
SIZES = ((375, 500), (333, 250), (97, 61), (225, 226), (31, 700))
LARGE_SIZES = ((1030, 1501), (3001, 2203), (4101, 4203))
# Of the pixels' norm, where training lets the decoder reduce: under 3 levels in 255.
REDUCED_TOLERANCE = 0.02
# Of a mean or a deviation over this many draws, whose own noise is up to about 0.03.
DRAWS = 4000
LAW_TOLERANCE = 0.05

FILES = (
    ("RGB", "JPEG", {}),
    ("RGB", "JPEG", {"subsampling": "4:4:4", "quality": 98}),
    ("RGB", "JPEG", {"subsampling": "4:2:2", "restart_marker_rows": 1}),
    ("RGB", "JPEG", {"progressive": True}),
    ("L", "JPEG", {}),
    ("CMYK", "JPEG", {}),
    *((mode, "PNG", {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
    ("P", "PNG", {"transparency": 3}),
)

USUAL = "resize:256 center-crop:224"
TRANSFORMS: dict[str, list[Transform]] = {
    USUAL: [transforms.Resize(256), transforms.CenterCrop(224)],
    "resize:235,bicubic center-crop:224": [
        transforms.Resize(235, BICUBIC),
        transforms.CenterCrop(224),
    ],
    "resize:100x301": [transforms.Resize((100, 301))],
    "mirror:1 resize:120x130,bicubic pad:3x5": [
        transforms.RandomHorizontalFlip(1),
        transforms.Resize((120, 130), BICUBIC),
        transforms.Pad((5, 3)),
    ],
    "center-crop:100x90 resize:64 mirror:1 center-crop:33": [
        transforms.CenterCrop((100, 90)),
        transforms.Resize(64),
        transforms.RandomHorizontalFlip(1),
        transforms.CenterCrop(33),
    ],
    "center-crop:60 normalize:0.485,0.456,0.406/0.229,0.224,0.225": [
        transforms.CenterCrop(60),
        transforms.ToTensor(),
        transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    ],
}


def scene(height: int, width: int) -> Image.Image:
    """Detail at every scale, which saturates in places."""
    layers = (
        torch.nn.functional.interpolate(
            torch.randn(1, 3, height // cell + 2, width // cell + 2),
            (height, width),
            mode="bicubic",
        )
        for cell in (1, 4, 16, 64)
    )
    return to_pil_image((128 + 35 * sum(layers)[0]).clamp(0, 255).to(torch.uint8))


def encoded(image: Image.Image, kind: str, orientation: int = 1, **options: object) -> bytes:
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = orientation
    file = io.BytesIO()
    image.save(file, kind, exif=exif, **options)
    return file.getvalue()


def upright(file: bytes, mode: str) -> Image.Image:
    return ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert(mode)


def as_tensor(result: Image.Image | torch.Tensor) -> torch.Tensor:
    return result if isinstance(result, torch.Tensor) else pil_to_tensor(result)


def prepared(file: bytes, steps: str) -> torch.Tensor:
    preparation = json.dumps({"version": 1, "kind": "image", "channels": 3, "transform": steps})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "image")
        path.write_bytes(file)
        return singa.download(singa.image_prepare(str(path), (), {"preparation": preparation}))


def decoding(mode: str, kind: str, options: dict[str, Any]) -> Comparisons:
    for orientation in range(1, 9):
        file = encoded(scene(261, 305).convert(mode), kind, orientation, **options)
        for channels, target in ((3, "RGB"), (1, "L")):
            ours = singa.download(singa.image_decode(file, len(file), channels))
            yield f"{target}, orientation {orientation}", ours, as_tensor(upright(file, target))
        theirs = transforms.Compose(TRANSFORMS[USUAL])(upright(file, "RGB"))
        yield f"prepared, orientation {orientation}", prepared(file, USUAL), as_tensor(theirs)


def encoding(quality: int) -> Comparisons:
    for mode in ("RGB", "L"):
        image = scene(45, 67).convert(mode)
        file = bytes(singa.download(singa.image_encode(as_tensor(image), quality)).tolist())
        theirs = upright(encoded(image, "JPEG", quality=quality), mode) if quality else image
        yield mode, as_tensor(Image.open(io.BytesIO(file))), as_tensor(theirs)


def transforming(steps: str) -> Comparisons:
    for size in SIZES:
        file = encoded(scene(*size), "JPEG")
        image = upright(file, "RGB")
        theirs = as_tensor(transforms.Compose(TRANSFORMS[steps])(image))
        ours = singa.image_transform(as_tensor(image), steps, 0)
        yield f"tensor of {size}", singa.download(ours), theirs
        yield f"file of {size}", prepared(file, steps), theirs


def served(folder: str, steps: str, augment: bool) -> tuple[torch.Tensor, torch.Tensor]:
    dataset = singa.dataset_open(folder, {"transform": steps})
    loader = singa.loader_create(dataset, "SPLIT_TRAIN", {"shuffle": False, "augment": augment})
    batch = singa.loader_next(loader)
    tensors = singa.download(batch.samples), singa.download(batch.targets)
    singa.loader_destroy(loader)
    singa.dataset_close(dataset)
    return tensors


def loading(sizes: tuple[tuple[int, int], ...], augment: bool) -> Comparisons:
    with tempfile.TemporaryDirectory() as folder:
        for index, size in enumerate(sizes):
            path = Path(folder, "bZa"[index % 3], f"{8 + index}.JPG")
            path.parent.mkdir(exist_ok=True)
            scene(*size).save(path, "JPEG", quality=90)
        samples, targets = served(folder, USUAL, augment)
        theirs = datasets.ImageFolder(folder, transforms.Compose(TRANSFORMS[USUAL]))
        yield "targets", targets, torch.tensor(theirs.targets)
        for index, (image, _) in enumerate(theirs):
            yield f"sample {index}", samples[index], as_tensor(image)


def drawing(steps: str, theirs: Callable[[torch.Tensor], torch.Tensor]) -> Comparisons:
    """On an image of its own coordinates, the results' moments tell how rectangles are drawn."""
    rows, columns = torch.meshgrid(torch.arange(48), torch.arange(64), indexing="ij")
    image = torch.stack([5 * rows, 4 * columns, torch.full_like(rows, 255)]).to(torch.uint8)
    tensor = singa.upload(image)
    ours = [singa.download(singa.image_transform(tensor, steps, seed)) for seed in range(DRAWS)]
    results = [torch.stack(ours).double(), torch.stack([theirs(image) for _ in ours]).double()]
    yield "means", *(result.mean(0) for result in results)
    yield "deviations", *(result.std(0) for result in results)


def cases() -> Iterator[Case]:
    partial = functools.partial
    for mode, kind, options in FILES:
        yield Case(
            "IMAGES", f"{mode} {kind}", options, partial(decoding, mode, kind, options), EXACT
        )
    for quality in (0, 40, 95):
        yield Case("IMAGES", "encode", {"quality": quality}, partial(encoding, quality), EXACT)
    for steps in TRANSFORMS:
        yield Case("IMAGES", steps, None, partial(transforming, steps), EXACT)
    yield Case("IMAGES", "folder", None, partial(loading, SIZES + LARGE_SIZES, False), EXACT)
    yield Case("IMAGES", "reduced", None, partial(loading, LARGE_SIZES, True), REDUCED_TOLERANCE)
    for steps, theirs in (
        ("random-resized-crop:16", transforms.RandomResizedCrop(16)),
        ("pad:4 random-crop:40", transforms.RandomCrop(40, 4)),
        ("mirror:0.3", transforms.RandomHorizontalFlip(0.3)),
        ("erase", transforms.RandomErasing()),
    ):
        yield Case("IMAGES", steps, None, partial(drawing, steps, theirs), LAW_TOLERANCE)
