"""Reads the public headers' declarations, so that the binding repeats none and cannot drift."""

import ctypes
import functools
import re
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parents[2]
HEADERS = "".join(path.read_text() for path in sorted(SOURCE.glob("*/include/singa/*.h")))
TEXT = re.sub(r"/\*.*?\*/|\\\n|\bconst\b", "", HEADERS, flags=re.DOTALL)

CONSTANTS = {
    name: int(value) for name, value in re.findall(r"\b(SINGA_\w+)(?:\s*=\s*| )(-?\d+)\b", TEXT)
}
LITERALS = {**CONSTANTS, "NULL": None, "true": True, "false": False, "SCALAR_SHAPE": ()}
SCALARS = {
    "void": None,
    "bool": ctypes.c_bool,
    "char": ctypes.c_char,
    "char*": ctypes.c_char_p,
    "double": ctypes.c_double,
    "int": ctypes.c_int,
    "int64_t": ctypes.c_int64,
    "size_t": ctypes.c_size_t,
    "uint64_t": ctypes.c_uint64,
    **dict.fromkeys(re.findall(r"typedef enum (\w+)", TEXT), ctypes.c_int),
}


class Declaration(NamedTuple):
    kind: str  # the C type, with neither const nor spaces
    name: str
    length: int  # of an array, or 0


def declaration(text):
    if function_pointer := re.search(r"\(\*(\w+)\)", text):
        return Declaration("void*", function_pointer[1], 0)
    kind, name, length = re.fullmatch(r"(.*?)(\w+)(?:\[(\w+)\])?", text.strip(), re.DOTALL).groups()
    return Declaration("".join(kind.split()), name, int(CONSTANTS.get(length, length or 0)))


@functools.cache
def prototype(function):
    """The C types of a function's result and of its parameters."""
    result, parameters = re.search(rf"SINGA_API ([^;(]*)\b{function}\(([^;]*)\);", TEXT).groups()
    declared = [declaration(parameter) for parameter in parameters.split(",")]
    return "".join(result.split()), [kind + "*" * bool(length) for kind, _, length in declared]


@functools.cache
def fields(struct):
    body = re.search(rf"typedef struct {struct} {{(.*?)}}", TEXT, re.DOTALL)[1]
    return [declaration(field) for field in body.split(";")[:-1]]


@functools.cache
def ctype(kind):
    if kind in SCALARS:
        return SCALARS[kind]
    if kind.endswith("*"):
        return ctypes.c_void_p
    layout = [
        (field.name, ctype(field.kind) * field.length if field.length else ctype(field.kind))
        for field in fields(kind)
    ]
    return type(kind, (ctypes.Structure,), {"_fields_": layout})


def literal(text):
    if text in LITERALS:
        return LITERALS[text]
    if text.startswith('"'):
        return text.strip('"')
    return int(text) if text.lstrip("-").isdigit() else float(text)


def defaults(struct):
    """The fields of a struct's DEFAULTS macro, with no braces but a scalar shape's; or none."""
    macro = re.search(rf"SINGA_LITERAL\({struct},\s*sizeof\({struct}\),([^)]*)\)", TEXT)
    if not macro:
        return {}
    values = [ctypes.sizeof(ctype(struct))]
    listed = macro[1].replace("{0, {0}}", "SCALAR_SHAPE")
    values += [literal(value.strip()) for value in listed.split(",")]
    return {field.name: value for field, value in zip(fields(struct), values, strict=True)}
