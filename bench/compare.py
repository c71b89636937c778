"""Alternates `singa train` with PyTorch and prints one table; see docs/performance.md."""

import argparse
import contextlib
import importlib.util
import json
import os
import select
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from widths import saved_description, scale_widths
from workloads import ALL_WORKLOADS, WORKLOADS

Report = dict[str, Any]

MODES = ("eager", "channels-last", "compile")
MODE_TRIALS = 3
ROUND_MS = 1000  # of the peer's time, from ROUND_STEPS to MOST_STEPS
ROUND_STEPS = 7
MOST_STEPS = 500
TRIAL_STEPS = 3  # the fewest whose median passes over a first step, which allocates
SETTLE_SECONDS = 0.25  # OpenMP runtimes spin for up to 0.2 s after their last work

# By default glibc unmaps large blocks as they are freed, and PyTorch faults them in again at every
# step. That can double its time, so it gets an allocator that keeps them.
KEEP_FREED_MEMORY = ("env", "MALLOC_MMAP_MAX_=0", f"MALLOC_TRIM_THRESHOLD_={2**40}")

NO_PYTORCH = f"""{sys.executable} lacks PyTorch or NumPy. To get them:
    python3 -m venv ~/peer && ~/peer/bin/pip install torch numpy
    make bench PYTHON=~/peer/bin/python"""


class BenchError(Exception):
    """A run failed, or did not measure what it was asked to."""


@dataclass(frozen=True)
class Comparison:
    """One workload's rounds: ours[k] ran just before peer[k]."""

    name: str
    batch: int
    model: Report
    mode: str
    left_out: list[str]  # modes that failed or ran out of time
    ours: list[Report]
    peer: list[Report]


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def expect(report: Report, program: str, **wanted: object) -> None:
    for key, value in wanted.items():
        if report.get(key) != value:
            raise BenchError(f"{program} reports {key} = {report.get(key)!r}, not {value!r}")


def run_for_report(command: list[str]) -> Report:
    """Returns the JSON that a command prints, with its peak resident memory added."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise BenchError(f"{' '.join(command)} failed:\n{errors.read().rstrip()}")
        return {**json.load(output), "peak_kib": usage.ru_maxrss}


class LateError(BenchError):
    """A process gave no answer in time, and was stopped."""


class Worker:
    """A process that reports once it is warm, and then times as many steps as each line asks."""

    def __init__(self, name: str, command: list[str], cleanup: contextlib.ExitStack) -> None:
        self.name = name
        self.process = cleanup.enter_context(
            subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,  # so that its compilers can be stopped with it
            )
        )
        cleanup.callback(self.stop)

    def stop(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def read_report(self, seconds: float | None) -> Report:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], seconds)[0]:
            self.stop()
            raise LateError(f"{self.name} ran out of time")
        line = self.process.stdout.readline()
        if not line:
            raise BenchError(f"{self.name} failed")
        return dict(json.loads(line))

    def measure(self, steps: int, seconds: float | None = None) -> Report:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):  # the reading then reports its death
            self.process.stdin.write(b"%d\n" % steps)
        return self.read_report(seconds)


class Peer(Worker):
    """A warm PyTorch process in one mode, on the CPU. It sleeps between measurements."""

    def __init__(
        self, command: list[str], mode: str, seconds: int | None, cleanup: contextlib.ExitStack
    ) -> None:
        super().__init__(f"PyTorch's {mode} mode", [*command, mode], cleanup)
        self.mode = mode
        self.warm_up = self.read_report(seconds)

    def read_report(self, seconds: float | None) -> Report:
        report = super().read_report(seconds)
        time.sleep(SETTLE_SECONDS)
        return report


def start_peers(
    command: list[str], modes: list[str], compile_seconds: int, cleanup: contextlib.ExitStack
) -> Iterator[Peer]:
    for mode in modes:
        try:
            yield Peer(command, mode, compile_seconds if mode == "compile" else None, cleanup)
        except BenchError as error:
            note(f"{error}; going on without it")


def steps_for(milliseconds: float, report: Report, fewest: int) -> int:
    return max(fewest, min(MOST_STEPS, round(float(milliseconds / report["step_ms"]))))


def fastest_peer(peers: list[Peer]) -> tuple[Peer, Report]:
    """The modes take turns, so that a slow spell of the machine cannot decide among them."""
    if not peers:
        raise BenchError("PyTorch ran in no mode")
    trials = [
        (peer, peer.measure(steps_for(ROUND_MS / MODE_TRIALS, peer.warm_up, TRIAL_STEPS)))
        for _ in range(MODE_TRIALS)
        for peer in peers
    ]
    for peer in peers:
        best = min(report["step_ms"] for tried, report in trials if tried is peer)
        note(f"  PyTorch {peer.mode}: {best:.3f} ms")
    return min(trials, key=lambda trial: trial[1]["step_ms"])


def train_command(name: str, batch: int, data: Path, options: argparse.Namespace) -> list[str]:
    """For another width, it first writes the model's description beside the data."""
    train = [str(options.build / "cli/singa"), "train"]
    flags = [
        *("--data", str(data), "--batch", str(batch), *ALL_WORKLOADS[name].optimizer.flags()),
        *("--backend", options.backend, "--threads", str(options.threads), "--no-eval", "--json"),
    ]
    if options.width == 1:
        return [*train, name, *flags]
    untrained, net = data.with_name("untrained"), data.with_name("net.json")
    run_for_report([*train, name, *flags, "--steps", "0", "--out", str(untrained)])
    description = saved_description(untrained / "model.safetensors")
    scale_widths(description, options.width)
    net.write_text(json.dumps(description))
    return [*train, str(net), *flags]


def expect_kernels(name: str, command: list[str]) -> None:
    """An op that the core decomposes leaves only its parts in the profile."""
    workload = ALL_WORKLOADS[name]
    report = run_for_report([*command, "--steps", "1", "--profile"])
    ran = {row["op"] for row in report["profile"]}
    missing = sorted(workload.kernels() - ran)
    if missing:
        raise BenchError(f"{name}: singa ran no kernel for {', '.join(missing)}")


def compare(name: str, options: argparse.Namespace) -> Comparison:
    workload = ALL_WORKLOADS[name]
    batch = options.batch or workload.batch
    modes = [mode for mode in options.modes if workload.convolutional or mode != "channels-last"]
    note(f"{name}: finding PyTorch's best mode")
    with contextlib.ExitStack() as cleanup:
        data = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "data.npz")
        script = str(Path(__file__).with_name("peer.py"))
        peer_command = [
            *(*KEEP_FREED_MEMORY, sys.executable, "-B", script),
            *(name, str(batch), str(options.width), str(data)),
        ]
        model = run_for_report([*peer_command, "describe"])
        command = train_command(name, batch, data, options)
        backend = options.backend.partition(":")[0]
        if backend == "cpu":
            expect_kernels(name, command)
        peers = list(
            start_peers(peer_command, modes or ["eager"], options.compile_seconds, cleanup)
        )
        peer, trial = fastest_peer(peers)
        expect(trial, "PyTorch", threads=options.threads)

        steps = steps_for(ROUND_MS, trial, ROUND_STEPS)
        left_out = sorted(set(modes) - {tried.mode for tried in peers})
        result = Comparison(name, batch, model, peer.mode, left_out, ours=[], peer=[])
        for number in range(1, options.rounds + 1):
            ours = run_for_report([*command, "--steps", str(steps)])
            expect(ours, "singa", backend=backend, host_fallbacks=0)
            expect(ours, "singa", steps=steps, parameters=model["parameters"])
            theirs = peer.measure(steps)
            note(f"  round {number}: {ours['step_ms']:.3f} ms against {theirs['step_ms']:.3f} ms")
            result.ours.append(ours)
            result.peer.append(theirs)
        return result


def measure_machine(options: argparse.Namespace) -> Report:
    report = run_for_report([str(options.build / "bench/machine")])
    expect(report, "bench/machine", threads=options.threads)
    return report


def median_ms(reports: list[Report]) -> float:
    return statistics.median(float(report["step_ms"]) for report in reports)


def peak_mib(reports: list[Report]) -> float:
    return max(float(report["peak_kib"]) for report in reports) / 1024


def speed_ratios(our_rounds: list[Report], peer_rounds: list[Report]) -> list[float]:
    pairs = zip(our_rounds, peer_rounds, strict=True)
    return [theirs["step_ms"] / ours["step_ms"] for ours, theirs in pairs]


def median_and_range(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"


def table_row(result: Comparison, peak: float) -> dict[str, str]:
    flops_a_second = result.model["flops"] / (median_ms(result.ours) / 1e3)
    return {
        "Workload": result.name,
        "Batch": str(result.batch),
        "singa ms": f"{median_ms(result.ours):.3f}",
        "PyTorch ms": f"{median_ms(result.peer):.3f}",
        "Mode": result.mode,
        "Ratio (range)": median_and_range(speed_ratios(result.ours, result.peer)),
        "Of peak": f"{flops_a_second / peak:.0%}",
        "singa MiB": f"{peak_mib(result.ours):.0f}",
        "PyTorch MiB": f"{peak_mib(result.peer):.0f}",
    }


def print_table(rows: list[dict[str, str]]) -> None:
    """As Markdown, which reads well in a terminal and pastes into the docs."""
    widths = {title: max(len(title), *(len(row[title]) for row in rows)) for title in rows[0]}
    titles = {title: title for title in widths}
    rule = {title: "-" * width for title, width in widths.items()}
    for row in (titles, rule, *rows):
        print("| " + " | ".join(row[title].ljust(widths[title]) for title in widths) + " |")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def width_factor(text: str) -> float:
    """Every hidden width is a multiple of 16, and has to stay whole."""
    if float(text) <= 0 or float(text) * 16 % 1:
        raise argparse.ArgumentTypeError("it must be a positive multiple of 1/16, such as 0.75")
    return float(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"default: {' '.join(WORKLOADS)}")
    parser.add_argument("--batch", type=positive, help="default: each workload's own")
    parser.add_argument("--width", type=width_factor, default=1, help="times the hidden widths")
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES, help="PyTorch's")
    parser.add_argument("--compile-seconds", type=positive, default=30, help="for each workload")
    parser.add_argument("--build", type=Path, default=Path(), help="the build folder")
    options = parser.parse_args()
    for name in options.workloads:
        if name not in ALL_WORKLOADS:
            parser.error(f"no workload is named {name}; there are {', '.join(ALL_WORKLOADS)}")
    return options


def main() -> None:
    options = parse_options()
    # Not imported: a child's peak memory counts this process's size when it was started.
    if not all(importlib.util.find_spec(package) for package in ("torch", "numpy")):
        raise BenchError(NO_PYTORCH)
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(options.threads)
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # no compiler pool beside the timed runs

    machine = [measure_machine(options)]
    results = []
    for name in options.workloads or WORKLOADS:
        results.append(compare(name, options))
        machine.append(measure_machine(options))

    peak = max(report["flops_a_second"] for report in machine)
    bandwidth = max(report["bytes_a_second"] for report in machine)
    print(
        f"\nsinga ({options.backend}) against PyTorch {results[0].model['version']}, float32; "
        f"threads: {options.threads}; width: {options.width:g}; rounds: {options.rounds}\n"
        f"FMA peak ({machine[0]['isa']}): {peak / 1e9:.0f} GFLOP/s; "
        f"copy: {bandwidth / 1e9:.1f} GB/s\n"
    )
    print_table([table_row(result, peak) for result in results])
    ratios = [statistics.median(speed_ratios(result.ours, result.peer)) for result in results]
    print(f"\nGeometric mean of the ratios: {statistics.geometric_mean(ratios):.2f}")
    for result in results:
        if result.left_out:
            print(f"\n{result.name}: PyTorch was not timed with {', '.join(result.left_out)}")


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as failure:
        sys.exit(f"bench: {failure}")
