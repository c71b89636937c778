"""Times singa_dataset_open and pandas.read_csv by turns on the same files."""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

BLOCK_ROWS = 2000
STREAMING_LIMIT = 1 << 20


@dataclass(frozen=True)
class Table:
    make: Callable[[np.random.Generator], pd.DataFrame]
    inputs: int
    delimiter: str = ","
    decimal_mark: str = "."


@dataclass(frozen=True)
class Opened:
    seconds: float
    rows: int
    inputs: int
    mebibytes: float


def doubles(random: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame(random.normal(size=(BLOCK_ROWS, 20))).add_prefix("x")


def decimals(random: np.random.Generator) -> pd.DataFrame:
    return (100 * doubles(random)).round(4)


def mixed(random: np.random.Generator) -> pd.DataFrame:
    frame = decimals(random).iloc[:, :8].round(2)
    frame = frame.mask(random.random(frame.shape) < 0.02)
    for index in range(4):
        towns = ["Zürich", "Lyon", "Porto; Gaia", "Bergen", "Graz"]
        frame[f"town{index}"] = random.choice(towns, BLOCK_ROWS)
    return frame


def pixels(random: np.random.Generator) -> pd.DataFrame:
    values = random.integers(-255, 256, (BLOCK_ROWS, 784)).clip(0)
    return pd.DataFrame(values).add_prefix("pixel")


TABLES = {
    "decimals": Table(decimals, 20),
    "doubles": Table(doubles, 20),
    "mixed": Table(mixed, 28, ";", ","),
    "pixels": Table(pixels, 784),
}


def write(path: Path, table: Table, megabytes: float) -> int:
    """Repeats a block of random rows, and returns the number of rows."""
    random = np.random.default_rng(1)
    frame = table.make(random).assign(label=random.integers(0, 10, BLOCK_ROWS))
    text = frame.to_csv(index=False, sep=table.delimiter, decimal=table.decimal_mark)
    header, block = text.encode().split(b"\n", 1)
    repeats = max(1, round(megabytes * 1e6 / len(block)))
    with path.open("wb") as file:
        file.write(header + b"\n")
        for _ in range(repeats):
            file.write(block)
    return repeats * BLOCK_ROWS


def open_in_singa(program: str, path: Path, memory_limit: int = 0) -> Opened:
    seconds, rows, inputs, peak = subprocess.check_output(
        [program, path, str(memory_limit)]
    ).split()
    return Opened(float(seconds), int(rows), int(inputs), int(peak) / 1024)


def compare(program: str, path: Path, name: str, megabytes: float, rounds: int) -> None:
    table = TABLES[name]
    rows = write(path, table, megabytes)
    ours, theirs = [], []
    for _ in range(rounds):
        opened = open_in_singa(program, path)
        start = time.perf_counter()
        frame = pd.read_csv(path, sep=table.delimiter, decimal=table.decimal_mark)
        theirs.append(time.perf_counter() - start)
        ours.append(opened.seconds)
        if (opened.rows, opened.inputs, len(frame)) != (rows, table.inputs, rows):
            raise SystemExit(f"{name}: expected {rows} rows of {table.inputs}, but got {opened}")
        del frame
    size = path.stat().st_size / 1e6
    ratios = [peer / own for own, peer in zip(ours, theirs, strict=True)]
    print(
        f"| `{name}` | {size:.0f} | {size / statistics.median(ours):.0f} "
        f"| {size / statistics.median(theirs):.0f} "
        f"| {statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f}) |",
        flush=True,
    )


def scale(program: str, path: Path, megabytes: float, rounds: int) -> None:
    print("\n| MB of `decimals` | Seconds | Peak MiB | Streamed: seconds | Peak MiB |")
    print("|---|---|---|---|---|")
    for size in (megabytes / 5, 2 * megabytes):
        write(path, TABLES["decimals"], size)
        line = f"| {path.stat().st_size / 1e6:.0f} |"
        for limit in (0, STREAMING_LIMIT):
            runs = [open_in_singa(program, path, limit) for _ in range(rounds)]
            seconds = statistics.median(run.seconds for run in runs)
            line += f" {seconds:.3f} | {max(run.mebibytes for run in runs):.1f} |"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the built bench/csv")
    parser.add_argument(
        "parts", nargs="*", help=f"of {', '.join(TABLES)} and scale; all by default"
    )
    parser.add_argument("--megabytes", type=float, default=50)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    parts = options.parts or [*TABLES, "scale"]
    if unknown := set(parts) - {*TABLES, "scale"}:
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    print(f"| Table | MB | singa MB/s | pandas {pd.__version__} MB/s | Ratio (range) |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name in TABLES:
            if name in parts:
                compare(options.program, path, name, options.megabytes, options.rounds)
        if "scale" in parts:
            scale(options.program, path, options.megabytes, options.rounds)


if __name__ == "__main__":
    main()
