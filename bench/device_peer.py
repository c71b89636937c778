"""PyTorch's side of contest.py: a worker on `cuda` or, to try the harness, on `cpu`.

device_peer.py DEVICE product SIZE
device_peer.py DEVICE WORKLOAD BATCH DATA PRECISION MODE
"""

import json
import os
import statistics
import sys
import time
import traceback
from typing import Any

import torch

from peer import WARM_UP_STEPS, Trainer, count_parameters


class Product:
    """bfloat16 matrices from the normal distribution, since the values sway a GPU's clock."""

    def __init__(self, device: str, size: int) -> None:
        self.synchronize = torch.get_device_module(device).synchronize
        self.a = torch.randn(size, size, device=device).bfloat16()
        self.b = torch.randn(size, size, device=device).bfloat16()
        self.y = torch.empty_like(self.a)

    def warm_up(self) -> dict[str, Any]:
        return self.measure(1)

    def measure(self, steps: int) -> dict[str, Any]:
        self.synchronize()
        start = time.perf_counter()
        for _ in range(steps):
            torch.mm(self.a, self.b, out=self.y)
        self.synchronize()
        return {"step_ms": 1e3 * (time.perf_counter() - start) / steps}


class DeviceTrainer(Trainer):
    """As in singa, a step takes its batch from the host and gives its loss back."""

    def __init__(
        self, device: str, name: str, batch: int, data_path: str, precision: str, mode: str
    ) -> None:
        self.device = device
        self.autocasts = precision == "bf16"
        super().__init__(name, batch, data_path, mode, device)
        self.wants_graph = device == "cuda" and mode == "compile"
        self.graph: Any = None
        self.is_tuned = False
        if device == "cuda":
            self.batches = [(x.pin_memory(), y.pin_memory()) for x, y in self.batches]
        self.x, self.y = (torch.empty_like(part, device=device) for part in self.batches[0])

    def eager_loss(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        with torch.autocast(self.device, torch.bfloat16, enabled=self.autocasts):
            return super().eager_loss(x, y)

    def compute(self) -> torch.Tensor:
        self.optimizer.zero_grad()
        loss = self.loss(self.x, self.y)
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def time_step(self, number: int) -> float:
        x, y = self.batches[number % len(self.batches)]
        start = time.perf_counter()
        self.x.copy_(x, non_blocking=True)
        self.y.copy_(y, non_blocking=True)
        if self.graph:
            self.graph.replay()
        else:
            self.last_loss = self.compute()
        self.last_loss.item()
        return time.perf_counter() - start

    def warm_up(self) -> dict[str, Any]:
        # The GPU is crowded now, so cuDNN must not time its algorithms yet. PyTorch keys its
        # choices by this flag, and will not reuse those made here.
        torch.backends.cudnn.deterministic = True
        for number in range(WARM_UP_STEPS):
            self.time_step(number)
        return {"parameters": count_parameters(self.model)}

    def tune(self) -> None:
        torch.backends.cudnn.deterministic = False
        torch.backends.cudnn.benchmark = True
        for number in range(WARM_UP_STEPS):
            self.time_step(number)
        self.is_tuned = True

    def capture(self) -> None:
        """The optimizer goes into the graph too, which `reduce-overhead` would leave out."""
        for group in self.optimizer.param_groups:
            group["capturable"] = True  # fused AdamW already counts its steps on the GPU
        graph = torch.cuda.CUDAGraph()
        self.optimizer.zero_grad()
        try:
            with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
                self.last_loss = self.compute()
            self.graph = graph
        except RuntimeError:
            traceback.print_exc()  # and the reports say that there is no graph

    def measure(self, steps: int) -> dict[str, Any]:
        if not self.is_tuned:
            self.tune()
            if self.wants_graph:
                self.capture()
        seconds = [self.time_step(number) for number in range(steps)]
        if not self.last_loss.isfinite():
            raise ArithmeticError("the loss is not finite")
        return {
            "step_ms": 1e3 * statistics.median(seconds),
            "lacks_graph": self.wants_graph and not self.graph,
        }


def main() -> None:
    # Whatever a library prints must not pass for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    device, name, size, *settings = sys.argv[1:]
    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    if device == "cuda":
        torch.cuda.set_stream(torch.cuda.Stream())  # the default stream cannot be captured
    work: Product | DeviceTrainer
    if name == "product":
        work = Product(device, int(size))
    else:
        work = DeviceTrainer(device, name, int(size), *settings)
    print(json.dumps(work.warm_up()), file=answers)
    for line in sys.stdin:
        print(json.dumps(work.measure(int(line))), file=answers)


if __name__ == "__main__":
    main()
