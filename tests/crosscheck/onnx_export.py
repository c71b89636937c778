"""Our exports pass ONNX's full checker, and give our outputs in ONNX Runtime."""

import functools
import json
import random
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch

import layers
import onnx_training
from binding import SingaError, singa
from case import Case, MismatchError, Pair
from twins import disturbed

ROUND_TRIPS = "tests/onnx/export"
POOLS = 300


def run_elsewhere(path, x):
    """The output in ONNX Runtime, whose shape must also be the one that the file declares."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    try:
        onnx.checker.check_model(path, full_check=True)
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        y = session.run(None, {session.get_inputs()[0].name: x.numpy()})[0]
    except Exception as error:  # the two packages' errors share no narrower class
        raise MismatchError(str(error)) from error
    named = dict(zip(session.get_inputs()[0].shape, x.shape, strict=True))
    for declared, size in zip(session.get_outputs()[0].shape, y.shape, strict=True):
        expected = declared if isinstance(declared, int) else named.get(declared, size)
        if size != expected:
            raise MismatchError(f"the output is {y.shape}, against its declared size {declared}")
    return torch.from_numpy(y)


def export_and_run(module, x):
    singa.module_set_info(module, {"input_shape": tuple(x.shape[1:])})
    dtype = str(x.dtype).removeprefix("torch.").upper()
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model.onnx"))
        singa.save_onnx(path, module, {"input_dtype": dtype})
        return run_elsewhere(path, x)


def round_trips():
    """The cases of `make check`: every layer type, model and function, and layers of its own."""
    with tempfile.TemporaryDirectory() as folder:
        call = ["env", "TEST_DEPTH=long", ROUND_TRIPS, folder]
        run = subprocess.run(call, capture_output=True, text=True, check=False)
        if run.returncode:
            raise MismatchError(f"{ROUND_TRIPS} failed")
        for path, title in re.findall(r"kept (\S+) as (.*)", run.stdout):
            with np.load(f"{path}.npz") as case:
                x, y = (torch.from_numpy(case[key]) for key in "xy")
            try:
                yield f"{title} of {x.dtype}", y, run_elsewhere(path, x)
            except MismatchError as error:
                raise MismatchError(f"{title} of {x.dtype}: {error}") from error


def against_twin(description, make_input, twin):
    """PyTorch's weights, exported by us, give PyTorch's outputs."""
    pair = Pair(description, disturbed(twin))
    x = make_input().detach()
    yield "output", export_and_run(pair.module, x), twin.eval()(x)


def random_pools():
    """Padding, dilation and ceil_mode together choose among several forms."""
    draw = random.Random(0)
    ranges = {"kernel": (1, 4), "stride": (1, 4), "dilation": (1, 2), "padding": (0, 2)}
    ranges["extra_padding"] = (0, 1)
    compared = 0
    while compared < POOLS:
        pool = {key: [draw.randint(*span), draw.randint(*span)] for key, span in ranges.items()}
        pool |= {"type": "max_pool2d", "ceil_mode": draw.random() < 0.6}
        if draw.random() < 0.7:
            pool |= {"type": "avg_pool2d", "count_padding": draw.random() < 0.5}
        if draw.random() < 0.5:
            pool["dilation"] = 1
        x = torch.randn(4, 2, draw.randint(5, 9), draw.randint(5, 9))
        module = singa.module_parse(json.dumps(pool), None)
        try:
            ours = singa.download(singa.predict(module, x))
        except SingaError:  # a window misses the image
            singa.scope_clear_error()
            continue
        compared += 1
        yield f"{pool} of {x.shape}", ours, export_and_run(module, x)


def command(*arguments):
    run = onnx_training.run_singa("cpu", *arguments)
    if run.returncode:
        raise MismatchError(run.stderr.strip())


def taken_back(name):
    """A net from PyTorch, trained here and converted, is the one that PyTorch trains."""
    x, labels, before, after, *_ = onnx_training.train_in_pytorch(name, "dynamo")
    with tempfile.TemporaryDirectory() as folder:
        first, data, out, back = (Path(folder, name) for name in ("a.onnx", "d.npz", "r", "b.onnx"))
        first.write_bytes(before)
        np.savez(data, x=x.numpy(), y=labels.numpy())
        recipe = f"--steps {onnx_training.STEPS} --batch {onnx_training.BATCH} --optimizer sgd"
        recipe += f" --lr {onnx_training.RATE} --momentum {onnx_training.MOMENTUM}"
        recipe += " --schedule constant --no-shuffle --no-eval"
        command("train", first, "--data", data, "--out", out, *recipe.split())
        command("convert", out / "model.safetensors", back)

        theirs = onnx.load(first)
        yield "same nodes", float(onnx.load(back).graph.node == theirs.graph.node), 1, 0
        for tensor in theirs.graph.initializer:
            tensor.CopyFrom(onnx.numpy_helper.from_array(after[tensor.name].numpy(), tensor.name))
        onnx.save(theirs, first)
        x = x[: onnx_training.BATCH]
        yield "output", run_elsewhere(back, x), run_elsewhere(first, x)


def cases():
    yield Case("ONNX", "export of the round trips", {}, round_trips)
    yield Case("ONNX", "export of random pools", {}, random_pools)
    tables = (layers.containers, layers.products, layers.pools, layers.norms, layers.activations)
    for table in (*tables, layers.shapes, layers.sequences, layers.with_dropout):
        for kind, options, *rest in table():
            run = functools.partial(against_twin, {"type": kind, **options}, *rest)
            yield Case("ONNX", f"export of {kind}", options, run)
    for name in onnx_training.NETS:
        run = functools.partial(taken_back, name)
        yield Case("ONNX", f"export of a tuned {name} net", {}, run, onnx_training.TOLERANCE)
