"""Calls the built libraries: `singa.add(a, b)` is singa_add on one scope, and raises its error.

Arguments follow the C parameter's type. A PyTorch tensor is copied, a dict overrides a struct's
defaults, a tuple is a shape or axes, a list is an array, and a string may name an enum's value."""

import contextlib
import ctypes
import functools
import itertools

import torch

from headers import CONSTANTS, ctype, defaults, fields, prototype
from library import LIBRARY, SCOPE

DTYPE_NAMES = ("float32", "float64", "float16", "bfloat16", "int32", "int64", "uint8", "bool")
DTYPES = {getattr(torch, name): CONSTANTS[f"SINGA_{name.upper()}"] for name in DTYPE_NAMES}


class SingaError(Exception):
    pass


class Library:
    def __init__(self):
        self.borrowed = []  # host memory that C may still point to
        self.cleanup = contextlib.ExitStack()

    def __getattr__(self, name):
        return functools.partial(self.call, f"singa_{name}")

    def call(self, name, *arguments):
        result_kind, kinds = prototype(name)
        function = getattr(LIBRARY, name)
        function.restype = ctype(result_kind)
        function.argtypes = [ctype(kind) for kind in kinds]
        has_scope = kinds[0] == "singa_scope*"
        if has_scope:
            arguments = (SCOPE, *arguments)
        result = function(*itertools.starmap(self.convert, zip(kinds, arguments, strict=True)))
        if has_scope and not name.startswith("singa_scope_") and self.scope_status():
            raise SingaError(self.scope_error().decode())
        if result_kind in ("singa_module*", "singa_trainer*", "singa_metrics*", "singa_optimizer*"):
            self.cleanup.callback(self.call, f"{result_kind[:-1]}_destroy", result)
        return result

    def convert(self, kind, value):
        if isinstance(value, torch.Tensor):
            return self.upload(value) if kind == "singa_tensor*" else self.lend(value.contiguous())
        if isinstance(value, str):
            return value.encode() if kind == "char*" else CONSTANTS[f"SINGA_{value}"]
        if kind in ("singa_shape", "singa_axes"):
            return ctype(kind)(len(value), tuple(value))
        if isinstance(value, list):
            items = [self.convert(kind[:-1], item) for item in value]
            return self.lend((ctype(kind[:-1]) * len(items))(*items))
        if isinstance(value, dict) and kind.endswith("*"):
            return self.convert(kind, [value])
        if isinstance(value, dict):
            kinds = {field.name: field.kind for field in fields(kind)}
            values = defaults(kind) | value
            return ctype(kind)(**{key: self.convert(kinds[key], values[key]) for key in values})
        return value

    def lend(self, memory):
        self.borrowed.append(memory)
        return memory.data_ptr() if isinstance(memory, torch.Tensor) else ctypes.addressof(memory)

    def end_case(self):
        self.scope_reset()
        self.set_autocast("FLOAT32")
        self.cleanup.close()
        self.borrowed.clear()

    def upload(self, value):
        tensor = self.tensor_from(DTYPES[value.dtype], value.shape, value)
        if value.requires_grad:
            self.set_requires_grad(tensor, True)
        return tensor

    def download(self, tensor):
        if not tensor:
            raise SingaError("a tensor or its gradient is missing")
        shape = self.tensor_shape(tensor)
        dtype = next(key for key, code in DTYPES.items() if code == self.tensor_dtype(tensor))
        value = torch.empty(shape.sizes[: shape.rank], dtype=dtype)
        self.read(tensor, value.data_ptr(), value.nbytes)
        return value

    def state(self, module):
        """A module's parameters and buffers by name, as in a state_dict."""
        members = (self.module_member(module, index) for index in itertools.count())
        return {
            member.name.decode(): member.tensor
            for member in itertools.takewhile(lambda member: member.name, members)
            if member.role != CONSTANTS["SINGA_CONSTANT"]
        }

    def catalog(self, catalog):
        names = (self.catalog_at(catalog, index) for index in itertools.count())
        return [name.decode() for name in itertools.takewhile(bool, names)]


singa = Library()
