"""Alternates one rank, several, and PyTorch's DistributedDataParallel; see docs/distributed.md."""

import argparse
import contextlib
import importlib.util
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compare import (
    KEEP_FREED_MEMORY,
    NO_PYTORCH,
    ROUND_STEPS,
    BenchError,
    Report,
    Worker,
    expect,
    median_and_range,
    median_ms,
    note,
    positive,
    print_table,
    run_for_report,
    speed_ratios,
    steps_for,
)
from workloads import ALL_WORKLOADS

MODES = ("eager", "channels-last")
ROUND_MS = 500

# One host, one thread a rank, and nothing but shared memory and loopback.
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


def python_script(name: str) -> list[str]:
    return [*KEEP_FREED_MEMORY, sys.executable, "-B", str(Path(__file__).with_name(name))]


class Peers:
    """PyTorch's warm ranks in one mode. They sleep between measurements."""

    def __init__(
        self, name: str, share: int, data: Path, mode: str, ranks: int, stack: contextlib.ExitStack
    ) -> None:
        store = data.with_name(f"store-{mode}")
        command = [*python_script("ranks_peer.py"), name, str(share), str(data), mode, str(store)]
        self.mode = mode
        self.workers = [
            Worker(f"PyTorch's rank {rank}", [*command, str(rank), str(ranks)], stack)
            for rank in range(ranks)
        ]
        for worker in self.workers:
            expect(worker.read_report(None), "PyTorch", threads=1)

    def measure(self, steps: int) -> Report:
        with ThreadPoolExecutor(len(self.workers)) as pool:
            return next(pool.map(lambda worker: worker.measure(steps), self.workers))


def train(command: list[str], ranks: int, batch: int, steps: int) -> Report:
    launcher = ["mpirun", "-np", str(ranks), "--bind-to", "core"] if ranks > 1 else []
    report = run_for_report([*launcher, *command, "--batch", str(batch), "--steps", str(steps)])
    expect(report, "singa", ranks=ranks, threads=1, steps=steps, host_fallbacks=0)
    return report


def train_apart(command: list[str], ranks: int, share: int, steps: int) -> Report:
    """The slowest of as many processes that exchange nothing, which is all the machine allows."""
    cores = sorted(os.sched_getaffinity(0))[:ranks]
    with ThreadPoolExecutor(ranks) as pool:
        reports = pool.map(
            lambda core: train(["taskset", "-c", str(core), *command], 1, share, steps), cores
        )
        return max(reports, key=lambda report: float(report["step_ms"]))


def best_ms(reports: list[Report]) -> float:
    """Other work on the machine only ever adds time, and more often to a job of several cores."""
    return min(float(report["step_ms"]) for report in reports)


def compare(name: str, options: argparse.Namespace) -> dict[str, str]:
    workload = ALL_WORKLOADS[name]
    ranks = options.ranks
    batch = options.batch or workload.batch
    share, rest = divmod(batch, ranks)
    if rest:
        raise BenchError(f"{ranks} ranks cannot share a batch of {batch} evenly; give --batch")
    with contextlib.ExitStack() as stack:
        data = Path(stack.enter_context(tempfile.TemporaryDirectory()), "data.npz")
        model = run_for_report(
            [*python_script("peer.py"), name, str(batch), "1", str(data), "describe"]
        )
        command = [
            *(str(options.build / "cli/singa"), "train", name, "--data", str(data)),
            *(*workload.optimizer.flags(), "--backend", "cpu", "--threads", "1"),
            *("--no-eval", "--json"),
        ]
        modes = MODES if workload.convolutional else MODES[:1]
        peers = min(
            (Peers(name, share, data, mode, ranks, stack) for mode in modes),
            key=lambda tried: float(tried.measure(ROUND_STEPS)["step_ms"]),
        )
        steps = steps_for(ROUND_MS, train(command, ranks, batch, ROUND_STEPS), ROUND_STEPS)
        peer_steps = steps_for(ROUND_MS, peers.measure(ROUND_STEPS), ROUND_STEPS)
        one, many, apart, theirs = [], [], [], []
        for number in range(1, options.rounds + 1):
            one.append(train(command, 1, batch, steps))
            many.append(train(command, ranks, batch, steps))
            apart.append(train_apart(command, ranks, share, steps))
            theirs.append(peers.measure(peer_steps))
            expect(many[-1], "singa", parameters=model["parameters"])
            times = ", ".join(f"{side[-1]['step_ms']:.2f}" for side in (one, many, apart, theirs))
            note(f"{name}, round {number}: {times} ms")
    return {
        "Workload": name,
        "Batch": str(batch),
        "One rank, ms": f"{median_ms(one):.2f}",
        f"{ranks} ranks, ms": f"{median_ms(many):.2f}",
        "Speed-up (range)": median_and_range(speed_ratios(many, one)),
        "Best rounds": f"{best_ms(one) / best_ms(many):.2f}",
        "Unconnected": median_and_range(speed_ratios(apart, one)),
        "PyTorch, ms": f"{median_ms(theirs):.2f}",
        "Mode": peers.mode,
        "Ratio (range)": median_and_range(speed_ratios(many, theirs)),
        "MB a step": f"{many[0]['bytes_sent'] / steps / 1e6:.2f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["cnn", "resnet20"])
    parser.add_argument("--ranks", type=positive, default=2)
    parser.add_argument("--batch", type=positive, help="of all ranks; default: the workload's own")
    parser.add_argument("--rounds", type=positive, default=9)
    parser.add_argument("--build", type=Path, default=Path(), help="the build folder")
    options = parser.parse_args()
    for name in options.workloads:
        if name not in ALL_WORKLOADS:
            parser.error(f"no workload is named {name}; there are {', '.join(ALL_WORKLOADS)}")
    if options.ranks < 2:
        parser.error("--ranks must be at least 2")
    has_mpi = shutil.which("mpirun") and (options.build / "plugins/.libs/comm-mpi.so").exists()
    if not has_mpi or len(os.sched_getaffinity(0)) < options.ranks:
        note(f"bench: ranks are not timed; that needs a build with MPI, and {options.ranks} cores")
        return
    if not all(importlib.util.find_spec(package) for package in ("torch", "numpy")):
        raise BenchError(NO_PYTORCH)
    os.environ.update(ENVIRONMENT)
    rows = [compare(name, options) for name in options.workloads]
    print(f"\nOne thread a rank, against PyTorch's DDP on Gloo; rounds: {options.rounds}\n")
    print_table(rows)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as failure:
        sys.exit(f"bench: {failure}")
