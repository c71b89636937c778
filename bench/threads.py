"""How a training step scales with threads, and holds up without cores; see docs/performance.md."""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from compare import (
    BenchError,
    median_and_range,
    note,
    positive,
    print_table,
    run_for_report,
    steps_for,
    train_command,
)
from workloads import ALL_WORKLOADS, WORKLOADS

RUN_MS = 500
FEWEST_STEPS = 5
CROWDING = 4  # threads for each core
IDEAL_CORES = 64


def step_ms(command: list[str], threads: int, busy_processes: int = 0) -> float:
    with contextlib.ExitStack() as cleanup:
        for _ in range(busy_processes):
            spinner = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            cleanup.enter_context(spinner)
            cleanup.callback(spinner.kill)
        return float(run_for_report([*command, "--threads", str(threads)])["step_ms"])


def table_row(name: str, options: argparse.Namespace) -> dict[str, str]:
    note(name)
    cores = len(os.sched_getaffinity(0))
    batch = options.batch or ALL_WORKLOADS[name].batch
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data.npz")
        peer = str(Path(__file__).with_name("peer.py"))
        run_for_report([sys.executable, "-B", peer, name, str(batch), "1", str(data), "describe"])
        command = train_command(name, batch, data, options)
        trial = run_for_report([*command, "--steps", str(FEWEST_STEPS)])
        command += ["--steps", str(steps_for(RUN_MS, trial, FEWEST_STEPS))]
        ideal_team = options.build.resolve() / "bench/ideal_team.so"
        settings = {
            f"{cores} threads": (command, cores, 0),
            f"{CROWDING * cores} threads": (command, CROWDING * cores, 0),
            f"{cores}, one core taken": (command, cores, 1),
            f"{IDEAL_CORES} ideal cores": (
                ["env", f"LD_PRELOAD={ideal_team}", *command],
                IDEAL_CORES,
                0,
            ),
        }
        alone = []
        speedups: dict[str, list[float]] = {title: [] for title in settings}
        for _ in range(options.rounds):
            alone.append(step_ms(command, 1))
            for title, setting in settings.items():
                speedups[title].append(alone[-1] / step_ms(*setting))
    row = {"Workload": name, "1 thread, ms": f"{statistics.median(alone):.3f}"}
    return row | {title: median_and_range(ratios) for title, ratios in speedups.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=ALL_WORKLOADS, default=WORKLOADS)
    parser.add_argument("--batch", type=positive, help="default: each workload's own")
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--build", type=Path, default=Path(), help="the build folder")
    parser.set_defaults(backend="cpu", threads=1, width=1)
    options = parser.parse_args()
    rows = [table_row(name, options) for name in options.workloads]
    print("\nTimes as fast as one thread (range)\n")
    print_table(rows)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as failure:
        sys.exit(f"bench: {failure}")
