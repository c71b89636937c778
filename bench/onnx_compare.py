"""Alternates singa with ONNX Runtime on two models at batch 1; see docs/onnx.md."""

import argparse
import contextlib
import importlib.util
import os
import re
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

from compare import (
    SETTLE_SECONDS,
    BenchError,
    Report,
    Worker,
    expect,
    median_and_range,
    median_ms,
    note,
    positive,
    print_table,
    speed_ratios,
    steps_for,
)

PACKAGES = ("numpy", "torch", "onnx", "onnxruntime", "huggingface_hub")
MINILM = "Xenova/all-MiniLM-L6-v2"
IMAGE_SHAPE = (3, 224, 224)
DEFAULT_CASES = ("resnet50", "minilm-12", "minilm-128", "minilm-512")
MOST_TOKENS = 512
WORD_TOKENS = (1000, 30000)  # the part of MiniLM's vocabulary that holds words
ROUND_MS = 300  # of the peer's time
FEWEST_RUNS = 5
TOLERANCE = 1e-4  # of the largest output, or of 1

Feed = dict[str, Any]


def export_resnet50(folder: Path) -> Path:
    """With random weights, and with its batch norms, which both sides must fold themselves."""
    import torch

    from models import resnet50

    torch.manual_seed(0)
    model = resnet50(IMAGE_SHAPE, 1000).eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.running_var.uniform_(0.3, 0.6)
            layer.running_mean.normal_(0, 0.1)
    path = folder / "resnet50.onnx"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        example = torch.zeros(1, *IMAGE_SHAPE)
        torch.onnx.export(
            model, example, path, input_names=["image"], dynamo=False, do_constant_folding=False
        )
    return path


def fetch_minilm() -> Path | None:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(MINILM, "onnx/model.onnx"))
    except OSError as error:
        note(f"{MINILM} is not timed; name a copy with --minilm: {error}")
        return None


def tokens_of(case: str) -> int:
    """0 for an image."""
    match = re.fullmatch(r"minilm-([0-9]+)", case)
    return int(match[1]) if match else 0


def make_feed(tokens: int) -> Feed:
    import numpy

    random = numpy.random.default_rng(0)
    if not tokens:
        return {"image": random.standard_normal((1, *IMAGE_SHAPE), dtype=numpy.float32)}
    words = random.integers(*WORD_TOKENS, (1, tokens))
    return {
        "input_ids": words,
        "attention_mask": numpy.ones_like(words),
        "token_type_ids": numpy.zeros_like(words),
    }


class Runtime:
    """ONNX Runtime with all its optimisations."""

    def __init__(self, model: Path, feed: Feed, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.feed = feed
        self.output = self.session.run(None, feed)[0]

    def measure(self, runs: int) -> Report:
        times = []
        for _ in range(runs):
            start = time.perf_counter()
            self.session.run(None, self.feed)
            times.append(time.perf_counter() - start)
        return {"step_ms": 1e3 * statistics.median(times)}


def compare(name: str, model: Path, threads: int, options: argparse.Namespace) -> dict[str, str]:
    import numpy

    feed = make_feed(tokens_of(name))
    peer = Runtime(model, feed, threads)
    runs = steps_for(ROUND_MS, peer.measure(2), FEWEST_RUNS)
    ours, theirs = [], []
    with contextlib.ExitStack() as cleanup:
        tensors = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / "tensors.npz"
        numpy.savez(tensors, expected=peer.output, **feed)
        command = [options.build / "bench/onnx_timer", model, tensors, options.backend, threads]
        timer = Worker("singa", [str(word) for word in command], cleanup)
        expect(timer.read_report(None), "singa", threads=threads)
        for _ in range(options.rounds):
            time.sleep(SETTLE_SECONDS)
            ours.append(timer.measure(runs))
            time.sleep(SETTLE_SECONDS)
            theirs.append(peer.measure(runs))

    error = float(ours[-1]["error"])
    if not error <= TOLERANCE * max(1, abs(peer.output).max()):
        raise BenchError(f"{name}: singa's output differs from ONNX Runtime's by {error}")
    eager = [{"step_ms": report["eager_ms"]} for report in ours]
    return {
        "Model": name,
        "Backend": ours[0]["backend"],
        "Threads": str(threads),
        "singa ms": f"{median_ms(ours):.2f}",
        "ONNX Runtime ms": f"{median_ms(theirs):.2f}",
        "Ratio (range)": median_and_range(speed_ratios(ours, theirs)),
        "Without a plan": median_and_range(speed_ratios(eager, theirs)),
        "Difference": f"{error:.0e}",
    }


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: {' '.join(DEFAULT_CASES)}")
    all_threads = sorted({1, len(os.sched_getaffinity(0))})
    parser.add_argument("--threads", type=positive, nargs="+", default=all_threads)
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--backend", default="", help="default: the one that singa chooses")
    parser.add_argument("--minilm", type=Path, help=f"default: download {MINILM}")
    parser.add_argument("--build", type=Path, default=Path(), help="the build folder")
    options = parser.parse_args()
    for name in options.cases:
        if name != "resnet50" and not 1 <= tokens_of(name) <= MOST_TOKENS:
            parser.error(f"{name} is neither resnet50 nor minilm-1 to minilm-{MOST_TOKENS}")
    return options


def main() -> None:
    options = parse_options()
    missing = [package for package in PACKAGES if not importlib.util.find_spec(package)]
    if missing:
        note(f"ONNX models are not timed: {sys.executable} lacks {', '.join(missing)}.")
        return

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        names = options.cases or DEFAULT_CASES
        # PyTorch is loaded first: it may need a later libstdc++ than ONNX Runtime would bring.
        resnet50 = export_resnet50(Path(folder)) if "resnet50" in names else None
        minilm = (options.minilm or fetch_minilm()) if any(map(tokens_of, names)) else None
        for name in names:
            if model := minilm if tokens_of(name) else resnet50:
                note(f"{name}: against ONNX Runtime")
                rows += [compare(name, model, threads, options) for threads in options.threads]
    if not rows:
        raise BenchError("no model could be timed")
    version = sys.modules["onnxruntime"].__version__
    print(f"\nsinga against ONNX Runtime {version}; rounds: {options.rounds}\n")
    print_table(rows)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as failure:
        sys.exit(f"bench: {failure}")
