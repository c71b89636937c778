"""The GPU bundle's timings against PyTorch; see docs/gpu-bundle.md.

Every worker warms up at once, beside the bundle's checks. Once those are over, the workers take
turns. Each line of output is a row of the bundle's table."""

import argparse
import contextlib
import os
import signal
import statistics
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import torch

from compare import (
    BenchError,
    LateError,
    Report,
    Worker,
    expect,
    median_and_range,
    median_ms,
    note,
    positive,
    speed_ratios,
    steps_for,
)
from peer import write_data
from workloads import ALL_WORKLOADS

PRECISIONS = ("f32", "bf16")
ROUNDS = 5
ROUND_MS = 200  # for each side, so that all the contests' rounds take under a minute
FEWEST_STEPS = 7
TURN_SECONDS = 45  # a first turn includes cuDNN's search; a longer one has hung
POLL_SECONDS = 0.1

# The least ratio of the peer's time to ours that the project aims for on a GPU.
TARGETS = {"eager": 2.0, "compiled": 1.0, "torch.mm": 0.95}


@dataclass
class Side:
    """One worker. After a failure it takes no more turns."""

    label: str
    worker: Worker
    failure: BenchError | None = None
    warm_up: Report = field(default_factory=dict)
    rounds: list[Report] = field(default_factory=list)

    def ask(self, deadline: float, steps: int | None = None) -> Report:
        """Without `steps`, waits for the warm-up. The report is empty after a failure."""
        if self.failure:
            return {}
        seconds = max(0.0, deadline - time.time())
        try:
            if steps is None:
                return self.worker.read_report(seconds)
            return self.worker.measure(steps, min(seconds, TURN_SECONDS))
        except BenchError as error:
            self.failure = error
            note(str(error))
            return {}


@dataclass
class Contest:
    stage: str
    title: str
    ours: Side
    rivals: dict[str, list[Side]]  # for each of TARGETS, the modes of which the fastest counts

    def sides(self) -> list[Side]:
        return [self.ours, *(side for modes in self.rivals.values() for side in modes)]


class Starter:
    def __init__(self, options: argparse.Namespace, cleanup: contextlib.ExitStack) -> None:
        self.options = options
        self.cleanup = cleanup

    def ours(self, title: str, *arguments: str) -> Side:
        command = [self.options.launcher, "timed", self.options.backend, *arguments]
        return Side("singa", Worker(f"singa on {title}", command, self.cleanup))

    def peer(self, title: str, label: str, *arguments: str) -> Side:
        script = str(Path(__file__).with_name("device_peer.py"))
        device = "cuda" if self.options.backend == "cuda" else "cpu"
        command = [sys.executable, script, device, *arguments]
        return Side(label, Worker(f"PyTorch ({label}) on {title}", command, self.cleanup))

    def product(self, size: int) -> Contest:
        title = f"bf16 {size}^3"
        peer = self.peer(title, "torch.mm", "product", str(size))
        ours = self.ours(title, "product", str(size))
        return Contest("product", title, ours, {"torch.mm": [peer]})

    def training(self, name: str) -> list[Contest]:
        workload = ALL_WORKLOADS[name]
        batch = self.options.batch or workload.batch
        data = str(self.options.scratch / f"{name}.npz")
        write_data(name, batch, data)
        settings = workload.optimizer.settings
        recipe = [str(settings.get(key, 0)) for key in ("lr", "momentum", "weight_decay")]
        # Without tensor cores, cuDNN is often faster with channels first.
        layouts = ["eager", "channels-last"] if workload.convolutional else ["eager"]
        contests = []
        for precision in PRECISIONS:
            title = f"{name} {precision}"
            arguments = (name, str(batch), data, precision)
            rivals = {
                target: [self.peer(title, mode, *arguments, mode) for mode in modes]
                for target, modes in (("eager", layouts), ("compiled", ["compile"]))
            }
            ours = self.ours(title, *arguments, workload.optimizer.name, *recipe)
            contests.append(Contest("bench", title, ours, rivals))
        return contests


def take_turns(contest: Contest, deadline: float) -> None:
    """A first turn, which does not count, lets each side tune itself and shows its pace."""
    trials = [(side, side.ask(deadline, FEWEST_STEPS)) for side in contest.sides()]
    for number in range(1, ROUNDS + 1):
        for side, trial in trials:
            if side.failure or contest.ours.failure:
                continue
            report = side.ask(deadline, steps_for(ROUND_MS, trial, FEWEST_STEPS))
            note(f"{side.worker.name}, round {number}: {report}")
            side.rounds.append(report)
    for side in contest.sides():
        side.worker.stop()


def judge(ours: Side, modes: list[Side], target: float | None) -> tuple[str, str]:
    """The result and its detail. Losing any mode might flatter us, so it voids the row."""
    for side in (ours, *modes):
        if side.failure:
            raise side.failure
    best = min(modes, key=lambda side: median_ms(side.rounds))
    expect(ours.rounds[-1], "singa", host_fallbacks=0, parameters=best.warm_up.get("parameters"))
    ratios = speed_ratios(ours.rounds, best.rounds)
    detail = (
        f"{median_and_range(ratios)}x: {median_ms(ours.rounds):.3f} ms, "
        f"{best.label} {median_ms(best.rounds):.3f} ms"
    )
    if "flops" in ours.warm_up:
        rate = ours.warm_up["flops"] / median_ms(ours.rounds) / 1e9
        detail += f"; {rate:.3g} TFLOP/s by {ours.warm_up['implementation']}"
    if best.rounds[-1].get("lacks_graph"):
        return "TIMED", f"{detail}; PyTorch could not capture its graph"
    if target is None:
        return "TIMED", detail
    return "MET" if statistics.median(ratios) >= target else "MISSED", f"{detail}; aim {target:g}x"


def print_rows(contest: Contest, has_targets: bool) -> None:
    for rival, modes in contest.rivals.items():
        try:
            result, detail = judge(contest.ours, modes, TARGETS[rival] if has_targets else None)
        except BenchError as error:
            result, detail = "TIMEOUT" if isinstance(error, LateError) else "FAIL", str(error)
        print(contest.stage, f"{contest.title}, {rival}", result, detail, sep="\t", flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", required=True)
    parser.add_argument("--launcher", required=True, help="runs the bundle's programs")
    parser.add_argument("--scratch", required=True, type=Path)
    parser.add_argument("--quiet", required=True, type=Path, help="appears when the checks end")
    parser.add_argument("--warm-by", required=True, type=float, help="seconds since the epoch")
    parser.add_argument("--end-by", required=True, type=float, help="likewise")
    parser.add_argument("--workloads", nargs="*", choices=ALL_WORKLOADS, default=[])
    parser.add_argument("--batch", type=positive, help="default: each workload's own")
    parser.add_argument("--size", type=positive, help="of the product; default: no product")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))  # so that the workers stop too
    on_gpu = options.backend == "cuda"
    if on_gpu and not torch.cuda.is_available():
        sys.exit(f"PyTorch {torch.__version__} sees no GPU")
    cudnn = f", cuDNN {torch.backends.cudnn.version()}" if on_gpu else " on the CPU"
    print("versions", "PyTorch", "", f"{torch.__version__}{cudnn}", sep="\t", flush=True)
    # Dozens of workers share the cores.
    os.environ |= {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "SINGA_THREADS": "1"}
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "3" if on_gpu else "1"
    torch.manual_seed(0)

    with contextlib.ExitStack() as cleanup:
        starter = Starter(options, cleanup)
        contests = [starter.product(options.size)] if options.size else []
        for name in options.workloads:
            contests += starter.training(name)
        for contest in contests:
            for side in contest.sides():
                side.warm_up = side.ask(options.warm_by)
        note(f"the warm-up ended with {options.warm_by - time.time():.0f} s to spare")
        while not options.quiet.exists():
            time.sleep(POLL_SECONDS)
        for contest in contests:
            take_turns(contest, options.end_by)
            print_rows(contest, has_targets=on_gpu)


if __name__ == "__main__":
    main()
