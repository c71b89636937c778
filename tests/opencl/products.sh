#!/bin/bash
# Conformance of the device, and of the ops that are built on matrix products.

# shellcheck source=tests/opencl/common.sh
. "$TOP_SRCDIR/tests/opencl/common.sh"

run has_kernels "$PRODUCTS"
finish
