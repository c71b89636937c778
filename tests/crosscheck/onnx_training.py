"""Nets exported from PyTorch and trained by `singa train` move their weights as they do in PyTorch.

An exporter may rename, transpose or merge weights, so the net that PyTorch trained is exported too,
and the initializers are compared."""

import functools
import json
import logging
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxscript  # noqa: F401 (the newer exporter needs it)
import torch
from torch import nn

from binding import singa
from case import Case, MismatchError, SkipError

SINGA = "cli/singa"
BACKENDS = ("cpu", "onednn", "opencl")
STEPS, BATCH, CLASSES, TOKENS, LENGTH, WIDTH = 5, 8, 4, 11, 6, 16
RATE, MOMENTUM = 0.1, 0.9
# Of an update, which is a small difference of two rounded weights.
TOLERANCE = 2e-4


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
        )
        self.branch = nn.Sequential(
            nn.Conv2d(8, 8, 3, padding=1, groups=2, bias=False), nn.BatchNorm2d(8, momentum=0.3)
        )
        self.down = nn.Conv2d(8, WIDTH, 3, stride=2)
        self.head = nn.Linear(WIDTH, CLASSES)

    def forward(self, x):
        x = self.stem(x)
        x = self.down(torch.relu(x + self.branch(x)))
        return self.head(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(5, WIDTH // 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(WIDTH, WIDTH, num_layers=2, batch_first=True)
        self.head = nn.Linear(WIDTH, CLASSES)

    def forward(self, x):
        return self.head(self.gru(self.lstm(x)[0])[0].mean(1))


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(TOKENS, WIDTH)
        self.positions = nn.Parameter(torch.zeros(LENGTH, WIDTH))
        self.layer = nn.TransformerEncoderLayer(WIDTH, 2, 24, 0, "gelu", batch_first=True)
        self.head = nn.Linear(WIDTH, CLASSES)
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(LENGTH))

    def forward(self, x):
        return self.head(self.layer(self.embedding(x) + self.positions, self.mask).mean(1))


NETS = {
    "convolutional": (Convolutional, lambda count: torch.randn(count, 3, 10, 10)),
    "recurrent": (Recurrent, lambda count: torch.randn(count, LENGTH, 5)),
    "attention": (Attending, lambda count: torch.randint(TOKENS, (count, LENGTH))),
}
EXPORTERS = {
    "torchscript": {
        "dynamo": False,
        "opset_version": 17,
        "dynamic_axes": {"x": {0: "batch"}},
        "training": torch.onnx.TrainingMode.TRAINING,
        "do_constant_folding": False,
    },
    "dynamo": {"opset_version": 23, "dynamic_shapes": ({0: "batch"},), "external_data": False},
}


def export(net, x, exporter):
    """The file's bytes. Optimizing would merge batch norms into convolutions."""
    options = EXPORTERS[exporter] | {"optimize": not isinstance(net, Convolutional)}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = Path(folder, "model.onnx")
        torch.onnx.export(net, (x,), path, input_names=["x"], verbose=False, **options)
        return path.read_bytes()


def initializers(data):
    tensors = onnx.load_from_string(data).graph.initializer
    return {x.name: torch.from_numpy(onnx.numpy_helper.to_array(x).copy()) for x in tensors}


@functools.cache
def train_in_pytorch(name, exporter):
    """The samples, the labels, the model, its tensors after training, the last loss and the number
    of parameters."""
    torch.manual_seed(0)
    kind, draw = NETS[name]
    # The newer exporter saves every batch norm for evaluation, whatever the net's mode.
    net = kind().train(kind is not Convolutional or exporter != "dynamo")
    x, labels = draw(STEPS * BATCH), torch.randint(CLASSES, (STEPS * BATCH,))
    with torch.no_grad():  # exporters merge equal tensors, and drop zeros
        for key, value in net.state_dict().items():
            if value.is_floating_point() and key != "mask":
                value += 0.1 * torch.rand_like(value)
    before = export(net, x[:BATCH], exporter)
    optimizer = torch.optim.SGD(net.parameters(), RATE, MOMENTUM)
    for batch in zip(x.split(BATCH), labels.split(BATCH), strict=True):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(net(batch[0]), batch[1])
        loss.backward()
        optimizer.step()
    count = sum(parameter.numel() for parameter in net.parameters())
    # Tracing runs the net, which moves the running statistics once more.
    statistics = {key: value.clone() for key, value in net.named_buffers() if "running" in key}
    after = initializers(export(net, x[:BATCH], exporter)) | statistics
    return x, labels, before, after, loss.item(), count


def run_singa(backend, *arguments):
    command = [SINGA, *map(str, arguments), "--backend", backend, "--json"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def compare(name, exporter, backend):
    devices = json.loads(run_singa(backend, "devices").stdout)
    plugins = [row for row in devices if row["backend"] == backend]
    if not any(row["available"] for row in plugins):
        raise SkipError(plugins[0]["reason"] if plugins else "it was not built")
    x, labels, before, after, loss, count = train_in_pytorch(name, exporter)
    with tempfile.TemporaryDirectory() as folder:
        model, data, out = (Path(folder, name) for name in ("model.onnx", "data.npz", "run"))
        model.write_bytes(before)
        np.savez(data, x=x.numpy(), y=labels.numpy())
        recipe = (
            f"--steps {STEPS} --batch {BATCH} --optimizer sgd --lr {RATE} --momentum {MOMENTUM}"
        )
        recipe += " --schedule constant --no-shuffle --no-eval"
        run = run_singa(backend, "train", model, "--data", data, "--out", out, *recipe.split())
        if run.returncode:
            raise MismatchError(run.stderr.strip())
        ours = singa.state(singa.load_model(str(out / "model.safetensors"), None))
    report = json.loads(run.stdout)
    if (report["backend"], report["host_fallbacks"]) != (backend, 0):
        raise MismatchError(f"not all of it ran on {backend}: {report}")
    yield "trained values", float(report["trainable_parameters"]), count, 0
    yield "last loss", float(report["loss"]), loss
    start = initializers(before)
    for key, theirs in after.items():
        if not torch.equal(theirs, start[key]):
            update = singa.download(ours.get(key)) - start[key]
            yield f"update of {key}", update, theirs - start[key]
        elif key in ours:
            yield f"keeping {key}", float(torch.equal(singa.download(ours[key]), theirs)), 1


def cases():
    for name in NETS:
        for exporter in EXPORTERS:
            for backend in BACKENDS:
                run = functools.partial(compare, name, exporter, backend)
                yield Case(
                    "ONNX", f"training {name} from {exporter} on {backend}", {}, run, TOLERANCE
                )
