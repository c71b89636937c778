"""What each reference workload trains on, and how. Needs no PyTorch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Optimizer:
    """A name and settings, as both `singa train` and torch.optim spell them."""

    name: str
    settings: dict[str, float]

    def flags(self) -> list[str]:
        flags = ["--optimizer", self.name]
        for setting, value in self.settings.items():
            flags += ["--" + setting.replace("_", "-"), str(value)]
        return flags


@dataclass(frozen=True)
class Workload:
    sample_shape: tuple[int, ...]
    classes: int
    batch: int
    optimizer: Optimizer
    composites: tuple[str, ...]  # its layers' ops that the core could decompose
    tokens: bool = False  # samples and targets are sequences of classes
    batches: int = 32  # in the data: too many to stay in a core's cache, too few to dominate memory

    @property
    def convolutional(self) -> bool:
        return "conv" in self.composites

    def kernels(self) -> set[str]:
        """The ops of a step that must each run as one kernel, as singa's profile names them."""
        ops = {"adam_step" if self.optimizer.name == "adamw" else "sgd_step"}
        for op in (*self.composites, "cross_entropy"):
            gradients = ["input_gradient", "weight_gradient"] if op == "conv" else ["gradient"]
            ops |= {op, *(f"{op}_{gradient}" for gradient in gradients)}
        return ops


SGD = Optimizer("sgd", {"lr": 0.01, "momentum": 0.9})
ADAMW = Optimizer("adamw", {"lr": 1e-3, "weight_decay": 0.01})

# Keyed by the name of singa's built-in model, as is MODELS in models.py.
WORKLOADS = {
    "mlp": Workload((1, 28, 28), 10, 64, SGD, ()),
    "cnn": Workload((1, 28, 28), 10, 64, SGD, ("conv", "batch_norm", "pool")),
    "resnet20": Workload((3, 32, 32), 10, 64, SGD, ("conv", "batch_norm")),
    "lstm": Workload((64,), 256, 32, ADAMW, ("recurrent",), tokens=True),
    "gpt": Workload((128,), 256, 16, ADAMW, ("attention", "layer_norm"), tokens=True),
}

# Too slow for a CPU to run by default.
LARGE_WORKLOADS = {
    name: Workload((3, 224, 224), 1000, 32, SGD, ("conv", "batch_norm", "pool"), batches=4)
    for name in ("resnet18", "resnet50")
}
ALL_WORKLOADS = WORKLOADS | LARGE_WORKLOADS
