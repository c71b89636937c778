"""Times loading a folder of JPEG files against PyTorch's DataLoader; see docs/images.md."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import PIL
import torch
import torchvision
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from compare import median_and_range, positive
from photographs import QUALITY, all_photographs

BATCH = 32
CLASSES = 8
GROWTH = 10

PIPELINES = ("resize:256 random-crop:224 mirror", "random-resized-crop:224 mirror")
PEERS = ("Pillow", "torchvision.io")


def write_photographs(folder: Path) -> list[Path]:
    paths = []
    for index, pixels in enumerate(all_photographs()):
        paths.append(folder / f"{index}.jpg")
        transforms.functional.to_pil_image(pixels).save(paths[-1], quality=QUALITY)
    return paths


def link_folder(folder: Path, photographs: list[Path], count: int) -> Path:
    """Neither side keeps decoded photographs, so repeating the files helps neither."""
    for index in range(count):
        path = folder / f"class{index % CLASSES}" / f"{index}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.hardlink_to(photographs[index % len(photographs)])
    return folder


def peer_loader(folder: Path, pipeline: str, peer: str, workers: int) -> DataLoader[Any]:
    """It serves uint8, as singa does, and its workers have started."""
    module = transforms if peer == "Pillow" else v2
    resized_crop = pipeline.startswith("random-resized-crop")
    steps = (
        [module.RandomResizedCrop(224)]
        if resized_crop
        else [module.Resize(256), module.RandomCrop(224)]
    )
    steps.append(module.RandomHorizontalFlip())
    if peer == "Pillow":
        data = ImageFolder(folder, module.Compose([*steps, module.PILToTensor()]))
    else:
        data = ImageFolder(folder, module.Compose(steps), loader=torchvision.io.decode_image)
    loader = DataLoader(
        data,
        BATCH,
        shuffle=True,
        num_workers=workers,
        persistent_workers=True,
        multiprocessing_context="fork",
    )
    next(iter(loader))
    return loader


def peer_rate(loader: DataLoader[Any]) -> float:
    start = time.perf_counter()
    images = sum(len(labels) for _, labels in loader)
    return images / (time.perf_counter() - start)


def our_report(program: Path, folder: Path, pipeline: str) -> dict[str, float]:
    command = [str(program), str(folder), pipeline, str(BATCH)]
    report: dict[str, float] = json.loads(subprocess.check_output(command))
    return report


def best_workers(folder: Path, peer: str) -> int:
    cores = len(os.sched_getaffinity(0))

    def rate(workers: int) -> float:
        loader = peer_loader(folder, PIPELINES[0], peer, workers)
        peer_rate(loader)
        return peer_rate(loader)

    return max(sorted({max(cores - 1, 1), cores, cores + 1, 2 * cores}), key=rate)


def compare(options: argparse.Namespace, folder: Path, peer: str) -> None:
    workers = options.workers or best_workers(folder, peer)
    for pipeline in options.pipelines:
        loader = peer_loader(folder, pipeline, peer, workers)
        peer_rate(loader)
        ours, theirs = [], []
        for _ in range(options.rounds):
            report = our_report(options.program, folder, pipeline)
            ours.append(report["images"] / report["epoch"])
            theirs.append(peer_rate(loader))
        ratios = [our / their for our, their in zip(ours, theirs, strict=True)]
        print(
            f"{pipeline:34} singa {statistics.median(ours):.0f}/s, {peer} with {workers} workers "
            f"{statistics.median(theirs):.0f}/s: {median_and_range(ratios)}x",
            flush=True,
        )


def show_growth(program: Path, folders: list[Path], rounds: int) -> None:
    turns = [[our_report(program, each, PIPELINES[0]) for each in folders] for _ in range(rounds)]
    for reports in zip(*turns, strict=True):
        median = {key: statistics.median(report[key] for report in reports) for key in reports[0]}
        print(
            f"{median['images']:6.0f} images: open {median['opening']:.3f} s, "
            f"epoch {median['epoch']:.2f} s, peak memory {median['kilobytes'] / 1024:.1f} MiB"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--images", type=positive, default=1024, help="in an epoch")
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--pipelines", nargs="*", choices=PIPELINES, default=PIPELINES)
    parser.add_argument("--workers", type=positive, help="the peer's; by default the fastest")
    parser.add_argument("--no-growth", action="store_true", help="leave out the tenfold folder")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # PyTorch's advice on the number of workers

    with tempfile.TemporaryDirectory() as scratch:
        photographs = write_photographs(Path(scratch))
        half = (options.images + 1) // 2
        folder, small, large = (
            link_folder(Path(scratch, name), photographs, count)
            for name, count in (("all", options.images), ("small", half), ("large", GROWTH * half))
        )
        kilobytes = statistics.mean(path.stat().st_size for path in photographs) / 1000
        print(
            f"JPEG files of {kilobytes:.0f} kB on {len(os.sched_getaffinity(0))} cores; PyTorch "
            f"{torch.__version__}, torchvision {torchvision.__version__}, Pillow {PIL.__version__}"
        )
        for peer in options.peers:
            compare(options, folder, peer)
        if not options.no_growth:
            show_growth(options.program, [small, large], options.rounds)


if __name__ == "__main__":
    main()
