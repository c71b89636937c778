"""Times what a pool is for, each against doing without; see docs/pool-training.md."""

import argparse
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy
import torch
from PIL import Image

from compare import median_and_range, positive
from photographs import QUALITY, all_photographs

MIB = 1 << 20
CLASSES = 8
READERS = 4
SHARED_MIB = 256
NONZEROS = 2_000_000
TENSOR_SIDE = 20_000
NO_POOL = Path("-")
PIPELINES = (
    "resize:256 center-crop:224",
    "resize:256 random-crop:224 mirror",
    "random-resized-crop:224 mirror",
)
MODELS = ("mlp", "resnet18", "resnet50")

Report = dict[str, Any]


@dataclass
class Bench:
    build: Path
    folder: Path
    rounds: int
    images: int

    def singa(self, *arguments: object) -> Report:
        command = [str(part) for part in (self.build / "cli/singa", *arguments, "--json")]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SystemExit(done.stderr)
        report: Report = json.loads(done.stdout)
        return report

    def command(self, *arguments: object) -> list[str]:
        return [str(part) for part in (self.build / "bench/pool", *arguments)]

    def measure(self, *arguments: object) -> list[Report]:
        output = subprocess.check_output(self.command(*arguments), stdin=subprocess.DEVNULL)
        return [json.loads(line) for line in output.splitlines()]

    @contextlib.contextmanager
    def pool(self, byte_size: int) -> Iterator[Path]:
        path = self.folder / "pool"
        self.singa("pool", "create", path, "--byte-size", byte_size)
        yield path
        shutil.rmtree(path)

    def photographs(self) -> Path:
        """Equal files would share an entry, so each copy is shifted by its own number of pixels."""
        root = self.folder / "photographs"
        originals = [] if root.exists() else all_photographs()
        for index in range(self.images if originals else 0):
            pixels = originals[index % len(originals)].roll(index // len(originals), 2)
            path = root / f"class{index % CLASSES}" / f"{index}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels.permute(1, 2, 0).numpy()).save(path, quality=QUALITY)
        return root


def median(reports: list[Report], key: str) -> float:
    return float(statistics.median(report[key] for report in reports))


def time_opening(bench: Bench) -> None:
    file = bench.folder / "tensor"
    with file.open("wb") as output:
        output.writelines([os.urandom(MIB)] * 1024)
    with bench.pool(1024 * MIB) as pool:
        bench.singa("pool", "put", pool, "x", file, "--raw")
        reports = [bench.measure("open", pool, "x", file)[0] for _ in range(bench.rounds)]
    file.unlink()
    shares = [100 * report["opening"] / report["reading"] for report in reports]
    print(
        f"Opening 1 GiB: {1e3 * median(reports, 'opening'):.3f} ms, reading it "
        f"{1e3 * median(reports, 'reading'):.0f} ms: {median_and_range(shares)}%; "
        f"touching every page {1e3 * median(reports, 'touching'):.0f} ms"
    )


def compare_epochs(bench: Bench, pipeline: str, byte_size: int) -> int:
    """Returns the bytes that were cached."""

    def seconds(pool: Path) -> float:
        return float(bench.measure("epoch", pool, bench.photographs(), pipeline)[0]["epoch"])

    with bench.pool(byte_size) as pool:
        cold = seconds(pool)
        pairs = [(seconds(NO_POOL), seconds(pool)) for _ in range(bench.rounds)]
        usage = bench.singa("pool", "ls", pool, "--usage")
    plain, warm = (bench.images / statistics.median(side) for side in zip(*pairs, strict=True))
    print(
        f"{pipeline:34} {usage['cache_bytes'] / MIB:.0f} MiB on a byte tier of "
        f"{byte_size / MIB:.0f}: no pool {plain:.0f}/s, cold {bench.images / cold:.0f}/s, warm "
        f"{warm:.0f}/s: {median_and_range([first / second for first, second in pairs])}x"
    )
    return int(usage["cache_bytes"])


def time_epochs(bench: Bench) -> None:
    sizes = [compare_epochs(bench, pipeline, bench.images * MIB) for pipeline in PIPELINES]
    compare_epochs(bench, PIPELINES[0], sizes[0] // 10)


def torch_save_seconds(checkpoint: Path, rounds: int) -> float:
    """Of tensors like the checkpoint's, whose shapes are in its header."""
    with checkpoint.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    del header["__metadata__"]
    state = {name: torch.rand(entry["shape"]) for name, entry in header.items()}
    times = []
    for number in range(rounds):
        path = checkpoint.with_name(f"{number}.pt")
        start = time.perf_counter()
        with path.open("wb") as output:
            torch.save(state, output)
            output.flush()
            os.fsync(output.fileno())
        times.append(time.perf_counter() - start)
        path.unlink()
    return statistics.median(times)


def time_checkpoints(bench: Bench) -> None:
    for model in MODELS:
        with bench.pool(1024 * MIB) as pool:
            path = pool.with_name("checkpoint")
            reports = bench.measure("save", pool, model, path, bench.rounds)
        shown = {key: f"{1e3 * median(reports, key):.1f} ms" for key in reports[0]}
        print(
            f"{model:9}{reports[0]['bytes'] / MIB:4.0f} MiB: stall {shown['stall']}, memcpy "
            f"{shown['copy']}: {median_and_range([r['stall'] / r['copy'] for r in reports])}x; "
            f"durable {shown['background']} later; saving at once {shown['save']}, torch.save "
            f"and fsync {1e3 * torch_save_seconds(path, bench.rounds):.1f} ms"
        )


def memory_of_readers(bench: Bench, pool: Path, data: Path) -> float:
    """The sum of their proportional set sizes, in which a shared page counts once, in MiB."""
    command = bench.command("epoch", pool, data, "")
    with contextlib.ExitStack() as stack:
        readers = [
            stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            for _ in range(READERS)
        ]
        if not all(reader.stdout and reader.stdout.readline() for reader in readers):
            raise SystemExit("a reader has failed")
        rollups = [Path(f"/proc/{reader.pid}/smaps_rollup").read_text() for reader in readers]
    return sum(int(text.split("Pss:")[1].split()[0]) for text in rollups) / 1024


def measure_sharing(bench: Bench) -> None:
    data = bench.folder / "data.npz"
    samples = numpy.random.default_rng(0).integers(256, size=(SHARED_MIB * 256, 64, 64), dtype="u1")
    numpy.savez(data, x=samples, y=samples[:, 0, 0])
    with bench.pool(2 * SHARED_MIB * MIB) as pool:
        alone, shared = (memory_of_readers(bench, each, data) for each in (NO_POOL, pool))
    data.unlink()
    print(
        f"{READERS} readers of {SHARED_MIB} MiB, started at once: {shared:.0f} MiB, or "
        f"{shared / SHARED_MIB:.2f} copies; with no pool {alone:.0f} MiB"
    )


def time_decomposition(bench: Bench) -> None:
    """With no iterations, a run is all preparation."""
    tensor = bench.folder / "tensor.tns"
    entries = numpy.random.default_rng(0).integers(1, TENSOR_SIDE, size=(NONZEROS, 4))
    numpy.savetxt(tensor, entries, fmt="%d")

    def seconds(*flags: object) -> float:
        start = time.perf_counter()
        bench.singa("cpd", tensor, "--iters", 0, "--backend", "cpu", *flags)
        return time.perf_counter() - start

    with bench.pool(512 * MIB) as pool:
        cold = seconds("--pool", pool)
        pairs = [(seconds(), seconds("--pool", pool)) for _ in range(bench.rounds)]
    plain, warm = (statistics.median(side) for side in zip(*pairs, strict=True))
    print(
        f"Preparing {NONZEROS} nonzeros: no pool {plain:.3f} s, cold {cold:.3f} s, warm "
        f"{warm:.3f} s: {median_and_range([first / second for first, second in pairs])}x"
    )


PARTS: dict[str, Callable[[Bench], None]] = {
    "open": time_opening,
    "epoch": time_epochs,
    "save": time_checkpoints,
    "share": measure_sharing,
    "cpd": time_decomposition,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--folder", type=Path, default="/var/tmp", help="on the disk to be timed")
    parser.add_argument("--images", type=positive, default=1024, help="in an epoch")
    parser.add_argument("--rounds", type=positive, default=5)
    options = parser.parse_args()
    print(f"A pool in {options.folder}, on {len(os.sched_getaffinity(0))} cores")
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        for part in options.parts:
            PARTS[part](Bench(options.build, Path(scratch), options.rounds, options.images))


if __name__ == "__main__":
    main()
