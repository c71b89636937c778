"""Compares singa with PyTorch, one line a case. Run it in the build folder; see docs/building.md.

Arguments choose the cases whose titles hold any of them."""

import importlib
import sys
import warnings

import library  # noqa: F401 (it must come before PyTorch)

# isort: split
import torch

import functions
import layers
import losses
import metrics
import optimizers
import published
import sequences
import zoo
from binding import SingaError, singa
from case import MismatchError, SkipError, relative_error

TABLES = (layers, sequences, losses, optimizers, metrics, functions, zoo, published)
OPTIONAL_TABLES = {
    "files": "lmdb and scikit-learn",
    "images": "torchvision and Pillow",
    "onnx_models": "onnx, onnxruntime and huggingface_hub",
    "onnx_export": "onnx, onnxruntime and onnxscript",
    "onnx_network_ops": "onnx and onnxruntime",
    "onnx_suite": "onnx",
    "onnx_tensor_ops": "onnx and onnxruntime",
    "onnx_training": "onnx and onnxscript",
}
CATALOGS = ("LAYERS", "LOSSES", "OPTIMIZERS", "SCHEDULES", "MODELS")
TITLE_WIDTH = 110


def judge(case):
    """Returns the largest error, and a line for each comparison that is past its tolerance."""
    torch.manual_seed(0)
    singa.seed(0)
    errors = []
    faults = []
    try:
        for what, ours, theirs, *own_tolerance in case.run():
            tolerance = own_tolerance[0] if own_tolerance else case.tolerance
            errors.append(relative_error(what, ours, theirs))
            if errors[-1] > tolerance:
                faults.append(f"{what}: {errors[-1]:.1e} is over {tolerance:.0e}")
    except (SingaError, MismatchError) as error:
        faults.append(str(error))
    finally:
        singa.end_case()
    if not errors:
        faults.append("nothing was compared")
    return max(errors, default=float("nan")), faults


def uncovered(cases):
    covered = {(case.group, case.subject) for case in cases}
    return [
        f"{catalog.lower()} {name}"
        for catalog in CATALOGS
        for name in singa.catalog(catalog)
        if (catalog, name) not in covered
    ]


def optional_cases(table, needs):
    """Importing a torchvision that was built for another PyTorch raises RuntimeError."""
    try:
        return list(importlib.import_module(table).cases())
    except (ImportError, RuntimeError) as error:
        print(f"{'skip':14}{table} needs {needs}: {error}")
        return []


def main(words):
    if singa.scope_status():
        sys.exit(f"crosscheck: {singa.scope_error().decode()}")
    warnings.simplefilter("ignore", UserWarning)  # PyTorch's advice on speed
    torch.manual_seed(0)  # the tables draw the twins' weights
    cases = [case for table in TABLES for case in table.cases()]
    cases += [case for table in OPTIONAL_TABLES.items() for case in optional_cases(*table)]
    chosen = [case for case in cases if not words or any(word in case.title() for word in words)]
    print(f"singa ({singa.scope_backend().decode()}) against PyTorch {torch.__version__}")
    failed = passed = 0
    for case in chosen:
        try:
            error, faults = judge(case)
        except SkipError as reason:
            print(f"{'skip':14}{case.title()}: {reason}")
            continue
        print(f"{'FAIL' if faults else 'ok':4} {error:7.1e}  {case.title():.{TITLE_WIDTH}}")
        for fault in faults:
            print(f"{'':14}{fault}")
        failed += bool(faults)
        passed += not faults
    for name in uncovered(cases):
        print(f"{'FAIL':14}{name} has no case")
        failed += 1
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
