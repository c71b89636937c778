"""The node tests of Python's onnx package, written out and given to tests/onnx/suite."""

import json
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case import node
from onnx.backend.test.case.test_case import TestCase
from onnx.reference import ReferenceEvaluator

from case import Case, MismatchError

DEBIAN_CASES = Path("/usr/share/libonnx-testdata/data/node")
LEAST_SHARE = 0.7  # of the cases with plain types


def write_values(folder: Path, kind: str, values: Sequence) -> None:
    """Sequences and optionals are left out: the importer refuses a model that has them."""
    for index, value in enumerate(values):
        if isinstance(value, np.ndarray | np.generic):
            value = onnx.numpy_helper.from_array(np.asarray(value))
        if isinstance(value, onnx.TensorProto):
            onnx.save_tensor(value, folder / f"{kind}_{index}.pb")


def write_case(folder: Path, case: TestCase, outputs: Sequence) -> None:
    data = folder / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    onnx.save(case.model, folder / "model.onnx")
    (folder / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))
    write_values(data, "input", case.data_sets[0][0])
    write_values(data, "output", outputs)


def correction(case: TestCase) -> np.ndarray | None:
    """What the specification gives, for a case that the suite excuses."""
    x = next(iter(case.data_sets[0][0]), None)
    if re.fullmatch(r"test_dft_inverse(_opset19)?", case.name):
        exact = np.fft.ifft(x[..., 0].astype(np.float64) + 1j * x[..., 1], axis=1)
        return np.stack([exact.real, exact.imag], -1).astype(x.dtype)
    if re.fullmatch(r"test_logsoftmax_small_log_probability_.*_expanded(_ver18)?", case.name):
        return ReferenceEvaluator(case.model).run(None, {"x": x})[0]
    return None


def write_cases(root: Path) -> None:
    """Those that Debian's older suite has too go in root/kept, and the others in root/added. The
    excused ones go in root/corrected too, under names that have no excuse."""
    with np.errstate(all="ignore"):
        found = node.collect_testcases(None)
    for case in found:
        group = "kept" if (DEBIAN_CASES / case.name).exists() else "added"
        outputs = case.data_sets[0][1]
        write_case(root / group / case.name, case, outputs)
        corrected = correction(case)
        if corrected is None:
            continue
        if np.allclose(corrected, outputs[0], case.rtol, case.atol):
            raise MismatchError(f"{case.name} is excused, but its expected output is right")
        write_case(root / "corrected" / f"test_corrected{case.name[4:]}", case, [corrected])


def check_suite() -> Iterator[tuple[str, float, float]]:
    with tempfile.TemporaryDirectory() as folder:
        write_cases(Path(folder))
        for group in ("kept", "added", "corrected"):
            command = ["tests/onnx/suite", "-d", folder, f"/{group}/"]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            summary = re.search(r"\*: (.* (\d+) wrong.* (\d+) of (\d+) right)", result.stdout)
            if not summary:
                raise MismatchError(f"the suite ended with {result.returncode}: {result.stderr}")
            print(f"{'':14}{group}: {summary[1]}")
            wrong, right, total = map(float, summary.groups()[1:])
            yield "; ".join(re.findall(r"WRONG.*", result.stdout)), wrong, 0.0
            yield f"the shortfall in {group}", max(0.0, LEAST_SHARE - right / total), 0.0


def cases() -> Iterator[Case]:
    yield Case("ONNX", f"node tests of onnx {onnx.__version__}", None, check_suite)
