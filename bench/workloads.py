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
    convolutional: bool


SGD = Optimizer("sgd", {"lr": 0.01, "momentum": 0.9})

# Keyed by the name of singa's built-in model, as is MODELS in models.py.
WORKLOADS = {
    "mlp": Workload((1, 28, 28), classes=10, batch=64, optimizer=SGD, convolutional=False),
    "cnn": Workload((1, 28, 28), classes=10, batch=64, optimizer=SGD, convolutional=True),
}
