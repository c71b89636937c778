"""The published timm/resnet18.a1_in1k through the command: its logits, and fine-tuning it."""

import csv
import gzip
import io
import json
import subprocess
import tempfile
from pathlib import Path

import numpy
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file

from case import Case, MismatchError
from models import MODELS

FASHION = Path("/usr/share/datasets/fashion-mnist")
GARMENTS = {1: "trouser", 3: "dress", 7: "sneaker", 8: "bag"}
MEANS = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
DEVIATIONS = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)
TOLERANCE = 1e-4
LEAST_ACCURACY = 0.9


def singa(*arguments):
    done = subprocess.run(["cli/singa", *map(str, arguments)], capture_output=True, text=True)
    if done.returncode != 0:
        raise MismatchError(done.stderr)
    return done.stdout


def published_weights():
    return hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")


def twin_of(path):
    weights = load_file(path)
    twin = MODELS["resnet18"]((3, 224, 224), len(weights["fc.bias"]))
    twin.load_state_dict(weights)
    return twin.eval()


def write_garments(folder, split, each, extension):
    """Fashion-MNIST's garments, tinted and stretched to mixed sizes, a folder for each."""
    with gzip.open(FASHION / f"{split}-images-idx3-ubyte.gz") as file:
        images = numpy.frombuffer(file.read(), numpy.uint8, offset=16).reshape(-1, 28, 28, 1)
    with gzip.open(FASHION / f"{split}-labels-idx1-ubyte.gz") as file:
        labels = numpy.frombuffer(file.read(), numpy.uint8, offset=8)
    random = numpy.random.default_rng(0)
    for label, name in GARMENTS.items():
        (folder / name).mkdir(parents=True)
        for number, pixels in enumerate(images[labels == label][:each]):
            tinted = (pixels * random.uniform(0.5, 1, 3)).astype(numpy.uint8)
            size = random.integers(260, 330, 2).tolist()
            Image.fromarray(tinted).resize(size).save(folder / name / f"{number}.{extension}")


def as_pytorch_would(paths, size):
    """torchvision's Resize and CenterCrop, in ImageNet's proportion, and its Normalize."""
    batch = []
    for path in paths:
        image = Image.open(path).convert("RGB")
        sides = [int(side * (size * 256 // 224) / min(image.size)) for side in image.size]
        left, top = (round((side - size) / 2) for side in sides)
        image = image.resize(sides, Image.Resampling.BILINEAR)
        batch.append(numpy.array(image.crop((left, top, left + size, top + size))))
    return (torch.from_numpy(numpy.stack(batch)).permute(0, 3, 1, 2) / 255 - MEANS) / DEVIATIONS


def logits():
    weights = published_weights()
    with tempfile.TemporaryDirectory() as name, torch.no_grad():
        folder = Path(name)
        write_garments(folder / "images", "t10k", 2, "png")
        x = as_pytorch_would(sorted(folder.glob("images/*/*")), 224)
        expected = twin_of(weights)(x)
        numpy.save(folder / "x.npy", x.numpy())
        for source in ("x.npy", "images"):
            singa("run", "resnet18", folder / source, "--weights", weights, "--out", folder)
            ours = torch.from_numpy(numpy.load(folder / "output_0.npy"))
            yield f"logits from {source}", ours, expected
            largest = float((ours - expected).abs().max())
            if largest > TOLERANCE:
                raise MismatchError(f"a logit from {source} is off by {largest:.1e}")


def fine_tuning():
    weights = published_weights()
    with tempfile.TemporaryDirectory() as name, torch.no_grad():
        data = Path(name) / "garments"
        run = Path(name) / "run"
        write_garments(data / "train", "train", 40, "jpg")
        write_garments(data / "test", "t10k", 20, "png")
        flags = (
            "--new-head --freeze conv1.* --freeze layer[12].* --image-size 112 --augment "
            "--validation 0.2 --keep-best --patience 3 --epochs 6 --batch 16 --json"
        )
        arguments = ("--weights", weights, "--data", data, "--out", run, *flags.split())
        trained = json.loads(singa("train", "resnet18", *arguments))
        if trained["test_accuracy"] < LEAST_ACCURACY:
            raise MismatchError(f"the test accuracy is only {trained['test_accuracy']}")

        before = load_file(weights)
        after = load_file(run / "model.safetensors")
        yield "a frozen weight", after["layer2.1.conv2.weight"], before["layer2.1.conv2.weight"], 0
        if torch.equal(after["layer4.1.conv2.weight"], before["layer4.1.conv2.weight"]):
            raise MismatchError("the last stage has not moved")

        rows = list(csv.DictReader(io.StringIO(singa("run", run, data / "test"))))
        paths = [Path(row["file"]) for row in rows]
        best = twin_of(run / "model.safetensors")(as_pytorch_would(paths, 112)).softmax(1).max(1)
        yield (
            "probabilities",
            torch.tensor([float(row["probability"]) for row in rows]),
            best.values,
        )
        names = [sorted(GARMENTS.values())[index] for index in best.indices]
        if names != [row["class"] for row in rows]:
            raise MismatchError("PyTorch names other classes with the trained weights")
        correct = sum(name == path.parent.name for name, path in zip(names, paths, strict=True))
        yield "accuracy", float(trained["test_accuracy"]), correct / len(paths)


def cases():
    yield Case("PUBLISHED", "resnet18 logits", {}, logits, TOLERANCE)
    yield Case("PUBLISHED", "resnet18 fine-tuning", {}, fine_tuning, TOLERANCE)
