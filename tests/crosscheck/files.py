"""File formats against the libraries that define them: NumPy, LMDB and scikit-learn's LIBSVM."""

import functools
import itertools
import struct
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import lmdb
import numpy as np
import torch
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from binding import singa
from case import Case, MismatchError

Comparisons = Iterator[tuple[str, torch.Tensor, torch.Tensor]]

EXACT = 0.0
# What each type loads as.
TYPES = {
    **{code: code for code in ("f2", "f4", "f8", "i4", "i8", "u1", "b1")},
    **{"i1": "i4", "i2": "i4", "u2": "i4", "u4": "i8", "u8": "i8"},
}
SHAPES = ((), (0,), (3, 0, 2), (5,), (3, 4), (2, 3, 4))


def convert(source: Path, target: Path) -> Path:
    result = subprocess.run(
        ["cli/singa", "convert", source, target], capture_output=True, text=True, check=False
    )
    if result.returncode:
        raise MismatchError(result.stderr.strip())
    return target


def arrays() -> dict[str, np.ndarray]:
    """Every type, in both byte orders and both layouts."""
    random = np.random.default_rng(0)
    return {
        f"{code} {order} {layout} {shape} é": np.asarray(
            random.uniform(-100 * (code[0] in "fi"), 100, shape), order=layout
        ).astype(order + code)
        for code, order, layout, shape in itertools.product(TYPES, "<>", "CF", SHAPES)
    }


def as_loaded(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array.astype(TYPES[array.dtype.str[1:]]))


def npy_version(folder: Path, version: int) -> Comparisons:
    for name, array in arrays().items():
        with (folder / "in.npy").open("wb") as file:
            np.lib.format.write_array(file, array, (version, 0))
        archive = singa.archive_open(str(folder / "in.npy"))
        singa.save_npy(str(folder / "out.npy"), singa.archive_load(archive, None))
        singa.archive_close(archive)
        yield name, torch.from_numpy(np.load(folder / "out.npy")), as_loaded(array)


def npz(folder: Path, save: Callable) -> Comparisons:
    save(folder / "in.npz", **arrays())
    with np.load(convert(folder / "in.npz", folder / "out.npz")) as ours:
        for name, array in arrays().items():
            yield name, torch.from_numpy(ours[name]), as_loaded(array)


def record_file(pairs: list[tuple[bytes, bytes]]) -> bytes:
    return b"".join(
        b"sg\1\0" + struct.pack("<Q", len(key)) + key + struct.pack("<Q", len(value)) + value
        for key, value in pairs
    )


def as_tensor(data: bytes) -> torch.Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


def database(folder: Path, count: int, subdir: bool) -> Comparisons:
    """One that has been rewritten and thinned over several commits, and our copy of it."""
    random = np.random.default_rng(count)
    with lmdb.open(str(folder / "in"), map_size=1 << 40, subdir=subdir, sync=False) as theirs:
        for _ in range(4):
            with theirs.begin(write=True) as change:
                for number in random.integers(0, 2 * count, count):
                    key = struct.pack(">I", number) * (1 + int(number) % 20)
                    size = random.choice((0, 40, 2000, 2040, 9000), p=(0.1, 0.8, 0.04, 0.04, 0.02))
                    if number % 3 or not change.delete(key):
                        change.put(key, random.bytes(size))
        with theirs.begin() as view:
            expected = as_tensor(record_file(list(view.cursor())))
    records = convert(folder / "in", folder / "out.rec")
    yield "read", as_tensor(records.read_bytes()), expected
    with lmdb.open(str(convert(records, folder / "out.lmdb"))) as ours, ours.begin() as view:
        yield "written", as_tensor(record_file(list(view.cursor()))), expected


def libsvm(folder: Path, zero_based: bool, has_queries: bool) -> Comparisons:
    random = np.random.default_rng(0)
    rows, columns = 500, 300
    dense = random.normal(size=(rows, columns)) * 10.0 ** random.integers(-20, 20, (rows, columns))
    dense *= random.random((rows, columns)) < 0.02
    queries = np.sort(random.integers(0, 9, rows)) if has_queries else None
    path = str(folder / "data")
    labels = random.normal(size=rows)
    dump_svmlight_file(dense, labels, path, zero_based=zero_based, query_id=queries, comment="a")
    matrix, labels, queries = load_svmlight_file(path, dtype=np.float32, query_id=True)
    lines = singa.reader_open(path, "RECORDS_LINES")
    ours = singa.libsvm_read(lines, None)
    singa.reader_close(lines)
    yield "shape", torch.tensor(ours.samples.shape.sizes[:2]), torch.tensor(matrix.shape)
    yield "offsets", singa.download(ours.samples.offsets), torch.tensor(matrix.indptr).long()
    yield "indices", singa.download(ours.samples.indices), torch.tensor(matrix.indices).long()
    yield "values", singa.download(ours.samples.values), torch.tensor(matrix.data)
    yield "labels", singa.download(ours.labels), torch.tensor(labels)
    if has_queries:
        yield "queries", singa.download(ours.queries), torch.tensor(queries)


def in_a_folder(compare: Callable, options: dict) -> Comparisons:
    with tempfile.TemporaryDirectory() as folder:
        yield from compare(Path(folder), **options)


def cases() -> Iterator[Case]:
    table: list[tuple[str, Callable, dict]] = [
        *(("npy", npy_version, {"version": version}) for version in (1, 2, 3)),
        ("npz stored", npz, {"save": np.savez}),
        ("npz compressed", npz, {"save": np.savez_compressed}),
        ("lmdb", database, {"count": 5, "subdir": False}),
        ("lmdb", database, {"count": 20000, "subdir": True}),
        ("libsvm", libsvm, {"zero_based": True, "has_queries": False}),
        ("libsvm", libsvm, {"zero_based": False, "has_queries": True}),
    ]
    for subject, compare, options in table:
        yield Case(
            "FILES", subject, options, functools.partial(in_a_folder, compare, options), EXACT
        )
