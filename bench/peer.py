"""PyTorch's side of the comparison, which compare.py starts. Each answer is one line of JSON.

peer.py WORKLOAD BATCH WIDTH DATA describe   writes DATA, and counts parameters and FLOPs
peer.py WORKLOAD BATCH WIDTH DATA MODE       warms up, then times the steps that each line asks for
"""

import copy
import json
import math
import resource
import statistics
import sys
import time
from typing import Any

import numpy
import torch
from torch.nn.functional import cross_entropy

from models import MODELS
from workloads import ALL_WORKLOADS

OPTIMIZERS = {"sgd": torch.optim.SGD, "adamw": torch.optim.AdamW}
WARM_UP_STEPS = 3


def build_model(name: str, width: float) -> torch.nn.Module:
    workload = ALL_WORKLOADS[name]
    return MODELS[name](workload.sample_shape, workload.classes, width)


def mean_loss(logits: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return cross_entropy(logits.flatten(end_dim=-2), y.flatten())


def random_classes(shape: tuple[int, ...], classes: int) -> torch.Tensor:
    """The last class always occurs, since singa sizes its model from the data."""
    return (classes - 1 - torch.randperm(math.prod(shape)) % classes).view(shape)


def count_flops(model: torch.nn.Module, x: torch.Tensor, y: torch.Tensor) -> int:
    # Imported here, so that they add nothing to the memory of a timed process.
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    # The counter cannot see into the fused LSTM and attention, so they run as plain products.
    torch.backends.mkldnn.enabled = False
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        mean_loss(model(x), y).backward()
    # Only attention has batched products, and causality makes half of that work needless.
    attention = counter.get_flop_counts()["Global"].get(torch.ops.aten.bmm, 0)
    return int(counter.get_total_flops() - attention // 2)


def write_data(name: str, batch: int, data_path: str) -> tuple[torch.Tensor, torch.Tensor]:
    workload = ALL_WORKLOADS[name]
    samples = workload.batches * batch
    shape = (samples, *workload.sample_shape)
    x = random_classes(shape, workload.classes) if workload.tokens else torch.randn(shape)
    y = random_classes(shape if workload.tokens else (samples,), workload.classes)
    numpy.savez(data_path, x=x.numpy(), y=y.numpy())
    return x, y


def count_parameters(model: torch.nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


def describe(name: str, batch: int, width: float, data_path: str) -> dict[str, Any]:
    x, y = write_data(name, batch, data_path)
    model = build_model(name, width)
    return {
        "version": torch.__version__,
        "parameters": count_parameters(model),
        "flops": count_flops(model, x[:batch], y[:batch]),
    }


class Trainer:
    """One model in one mode, with its batches cut and laid out beforehand."""

    def __init__(
        self,
        name: str,
        batch: int,
        data_path: str,
        mode: str,
        device: str = "cpu",
        width: float = 1,
    ) -> None:
        workload = ALL_WORKLOADS[name]
        with numpy.load(data_path) as data:
            x = torch.from_numpy(data["x"])
            y = torch.from_numpy(data["y"])
        self.model = build_model(name, width).to(device)
        if workload.convolutional and mode != "eager":
            self.model.to(memory_format=torch.channels_last)
            x = x.to(memory_format=torch.channels_last)
        self.batches = list(zip(x.split(batch), y.split(batch), strict=True))
        self.initial_state = copy.deepcopy(self.model.state_dict())
        self.optimizer = OPTIMIZERS[workload.optimizer.name](
            self.model.parameters(), fused=True, **workload.optimizer.settings
        )
        self.loss = torch.compile(self.eager_loss) if mode == "compile" else self.eager_loss

    def eager_loss(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return mean_loss(self.model(x), y)

    def measure(self, steps: int) -> dict[str, Any]:
        # Start afresh, as singa does: long training leaves denormal moments, which are slow.
        self.model.load_state_dict(self.initial_state)
        self.optimizer.state.clear()
        seconds = []
        for step in range(steps):
            x, y = self.batches[step % len(self.batches)]
            start = time.perf_counter()
            self.optimizer.zero_grad()
            self.loss(x, y).backward()
            self.optimizer.step()
            seconds.append(time.perf_counter() - start)
        return {
            "step_ms": 1e3 * statistics.median(seconds),
            "threads": torch.get_num_threads(),
            "peak_kib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        }


def answer(result: dict[str, Any]) -> None:
    print(json.dumps(result), flush=True)


def main() -> None:
    name, batch, width, data_path, mode = sys.argv[1:]
    torch.manual_seed(0)
    if mode == "describe":
        answer(describe(name, int(batch), float(width), data_path))
        return
    trainer = Trainer(name, int(batch), data_path, mode, width=float(width))
    answer(trainer.measure(WARM_UP_STEPS))
    for line in sys.stdin:
        answer(trainer.measure(int(line)))


if __name__ == "__main__":
    main()
