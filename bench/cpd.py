"""Times singa cpd and SPLATT by turns on the same tensors, or singa alone on growing ones."""

import argparse
import csv
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median, median_low

# The events drawn, and then the sizes.
PROFILES = {
    "skewed3": (5_000_000, 12_000, 9_000, 29_000),
    "skewed4": (3_000_000, 2_500, 2_900, 14_000, 17),
    "wide3": (3_000_000, 500_000, 200_000, 1_000),
}
SPLATT_MODES = ("--csf two", "--csf all", "--tile")
TRIAL_ITERATIONS = 3
GROWING_DRAWS = (6_500_000, 13_000_000, 27_000_000, 58_000_000)


@dataclass(frozen=True)
class Run:
    sweep_ms: float
    seconds: float
    mebibytes: float
    nonzeros: int
    fit: float


Side = Callable[[Path, int], Run]


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.build: Path = options.build.resolve()
        self.settings = ["--tol", "0", "--seed", "1", "--threads", str(options.threads)]
        self.splatt_mode: str = options.splatt_mode

    def measure(self, command: list[str], variables: dict[str, str]) -> tuple[str, float, float]:
        """Its output, seconds and MiB. It runs in a new folder, where it writes its factors."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            done = subprocess.run(
                [str(self.build / "bench/usage"), *command],
                cwd=folder,
                env=os.environ | variables,
                capture_output=True,
                text=True,
            )
            if done.returncode != 0 or not (Path(folder) / "lambda.mat").exists():
                sys.exit(f"{shlex.join(command)} failed:\n{done.stderr}")
        output, _, usage = done.stdout.rstrip().rpartition("\n")
        seconds, kibibytes = usage.split()
        return output, float(seconds), int(kibibytes) / 1024

    def singa(self, tensor: Path, rank: int, precision: str = "f64") -> Run:
        # The program itself: libtool's wrapper script would add its own time.
        command = [str(self.build / "cli/.libs/singa"), "cpd", str(tensor), "-r", str(rank)]
        command += ["-i", str(self.options.iterations), *self.settings]
        command += ["--precision", precision, "--backend", self.options.backend]
        libraries = [str(self.build / part / ".libs") for part in ("libsinga-core", "io", "model")]
        variables = {
            "LD_LIBRARY_PATH": ":".join(libraries),
            "SINGA_PLUGIN_PATH": str(self.build / "plugins/.libs"),
        }
        output, seconds, mebibytes = self.measure([*command, "--out", ".", "--json"], variables)
        result = json.loads(output)
        if result["iterations"] != self.options.iterations or result["host_fallbacks"]:
            sys.exit(f"singa did other work than was asked: {output}")
        return Run(result["sweep_ms"], seconds, mebibytes, result["nonzeros"], result["fit"])

    def singa_float32(self, tensor: Path, rank: int) -> Run:
        return self.singa(tensor, rank, "f32")

    def splatt(self, tensor: Path, rank: int) -> Run:
        return self.run_splatt(tensor, rank, self.splatt_mode, self.options.iterations)

    def choose_splatt_mode(self, tensor: Path, rank: int) -> None:
        """The best for a sweep and for the command together, by a short trial of each."""

        def cost(mode: str) -> float:
            run = self.run_splatt(tensor, rank, mode, TRIAL_ITERATIONS)
            further: float = (self.options.iterations - TRIAL_ITERATIONS) * run.sweep_ms / 1000
            return run.sweep_ms * (run.seconds + further)

        self.splatt_mode = self.options.splatt_mode or min(SPLATT_MODES, key=cost)

    def run_splatt(self, tensor: Path, rank: int, mode: str, iterations: int) -> Run:
        command = [str(self.options.splatt.resolve()), "cpd", str(tensor), "-r", str(rank)]
        command += ["-i", str(iterations), *self.settings, *shlex.split(mode)]
        output, seconds, mebibytes = self.measure(command, {})
        sweeps = re.search(r"^\s+CPD\s+([\d.]+)s", output, re.MULTILINE)
        nonzeros = re.search(r"NNZ=(\d+)", output)
        fits = re.findall(r"its = .* fit = (\S+)", output)
        if not sweeps or not nonzeros or len(fits) != iterations:
            sys.exit(f"SPLATT's output is not as expected:\n{output}")
        sweep_ms = 1000 * float(sweeps[1]) / len(fits)
        return Run(sweep_ms, seconds, mebibytes, int(nonzeros[1]), float(fits[-1]))

    def generate(self, name: str, profile: tuple[int, ...]) -> Path:
        path = self.scratch / f"{name}.tns"
        with path.open("wb") as file:
            command = [str(self.build / "bench/cpd_tensor"), *map(str, profile)]
            subprocess.run(command, stdout=file, check=True)
        return path

    def convert_ratings(self, ratings: Path) -> Path:
        """User by movie by month, each numbered from 1 without gaps."""
        with ratings.open(newline="") as file:
            rows = list(csv.DictReader(file))
        columns = [[int(row[name]) for row in rows] for name in ("userId", "movieId")]
        dates = [time.gmtime(int(row["timestamp"])) for row in rows]
        columns.append([12 * date.tm_year + date.tm_mon for date in dates])
        numbers = [{key: n for n, key in enumerate(sorted(set(keys)), 1)} for keys in columns]
        path = self.scratch / "movielens.tns"
        with path.open("w") as file:
            for at, row in enumerate(rows):
                indices = [number[keys[at]] for number, keys in zip(numbers, columns, strict=True)]
                print(*indices, row["rating"], file=file)
        return path

    def tensors(self) -> list[Path]:
        names = self.options.tensors or list(PROFILES)
        paths = [self.convert_ratings(self.options.movielens)] if self.options.movielens else []
        for name in names:
            paths.append(self.generate(name, PROFILES[name]) if name in PROFILES else Path(name))
        return [path.resolve() for path in paths]


def ratio_cell(ours: list[float], theirs: list[float], digits: int) -> tuple[str, float]:
    ratios = [peer / own for own, peer in zip(ours, theirs, strict=True)]
    times = f"{median(ours):.{digits}f} / {median(theirs):.{digits}f}"
    return f"{times} | {median(ratios):.1f} ({min(ratios):.1f}-{max(ratios):.1f})", median(ratios)


def compare(bench: Bench) -> None:
    print("Pairs are singa in float64 / SPLATT; a ratio is a median, with its range.\n")
    print("| Tensor | Rank | Sweep, ms | Ratio | Command, s | Ratio | Peak MiB | Fit | float32 |")
    print("|---" * 9 + "|")
    sides: list[Side] = [bench.singa, bench.splatt, bench.singa_float32]
    sweep_ratios, command_ratios = [], []
    for tensor in bench.tensors():
        bench.choose_splatt_mode(tensor, median_low(bench.options.ranks))
        for rank in bench.options.ranks:
            rounds = [[side(tensor, rank) for side in sides] for _ in range(bench.options.rounds)]
            ours, theirs, single = zip(*rounds, strict=True)
            if ours[0].nonzeros != theirs[0].nonzeros:
                sys.exit(f"{tensor} repeats coordinates, which SPLATT does not add up")
            sweep, ratio = ratio_cell([r.sweep_ms for r in ours], [r.sweep_ms for r in theirs], 1)
            sweep_ratios.append(ratio)
            whole, ratio = ratio_cell([r.seconds for r in ours], [r.seconds for r in theirs], 2)
            command_ratios.append(ratio)
            peaks = [max(run.mebibytes for run in runs) for runs in (ours, theirs, single)]
            print(
                f"| {tensor.stem}, {bench.splatt_mode} | {rank} | {sweep} | {whole} "
                f"| {peaks[0]:.0f} / {peaks[1]:.0f} "
                f"| {ours[0].fit:.4f} / {theirs[0].fit:.4f} "
                f"| {median(run.sweep_ms for run in single):.1f} ms, "
                f"{median(run.seconds for run in single):.2f} s, {peaks[2]:.0f} MiB |",
                flush=True,
            )
    print(
        f"\nGeometric means: a sweep {geometric_mean(sweep_ratios):.2f}, "
        f"the command {geometric_mean(command_ratios):.2f}"
    )


def grow(bench: Bench) -> None:
    rank = bench.options.ranks[-1]
    print(f"Rank {rank}, in the shape of skewed3. In brackets: ns or bytes for each nonzero.\n")
    print("| Nonzeros | Sweep, ms | Command, s | Peak MiB |\n|---|---|---|---|")
    for draws in GROWING_DRAWS:
        tensor = bench.generate("growing", (draws, *PROFILES["skewed3"][1:]))
        runs = [bench.singa(tensor, rank) for _ in range(bench.options.rounds)]
        count = runs[0].nonzeros
        sweep_ms = median(run.sweep_ms for run in runs)
        seconds = median(run.seconds for run in runs)
        peak = max(run.mebibytes for run in runs)
        print(
            f"| {count:,} | {sweep_ms:.0f} ({1e6 * sweep_ms / count:.1f}) "
            f"| {seconds:.1f} ({1e9 * seconds / count:.0f}) "
            f"| {peak:.0f} ({peak * 2**20 / count:.0f}) |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tensors", nargs="*", help=f"{', '.join(PROFILES)} or .tns files")
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--splatt", type=Path)
    parser.add_argument("--splatt-mode", default="", help="its flags; by default the fastest")
    parser.add_argument("--movielens", type=Path, help="ratings.csv of a MovieLens data set")
    parser.add_argument("--growth", action="store_true", help="singa alone, to 50 million nonzeros")
    parser.add_argument("--ranks", type=int, nargs="+", default=[10, 25, 32])
    parser.add_argument("--iterations", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--backend", default="cpu")
    options = parser.parse_args()
    if not options.growth and not (options.splatt and os.access(options.splatt, os.X_OK)):
        parser.error("name SPLATT's binary, or ask for --growth")
    print(f"{options.threads} threads, {options.iterations} iterations, {options.rounds} rounds.")
    with tempfile.TemporaryDirectory() as scratch:
        (grow if options.growth else compare)(Bench(options, Path(scratch)))


if __name__ == "__main__":
    main()
