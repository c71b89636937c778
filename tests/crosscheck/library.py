"""Loads the built libraries and the backend. Import it before PyTorch, which makes its BLAS global:
a plugin loaded later would compute with that instead of its own."""

import ctypes
import sys

if "torch" in sys.modules:
    raise ImportError("singa must be loaded before PyTorch")

# From the build folder. The core is found through it.
LIBRARY = ctypes.CDLL("model/.libs/libsinga-model.so")
LIBRARY.singa_scope_create.restype = ctypes.c_void_p
SCOPE = LIBRARY.singa_scope_create(None)
