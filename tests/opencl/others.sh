#!/bin/bash
# Conformance of every op that elementwise.sh and products.sh leave.

# shellcheck source=tests/opencl/common.sh
. "$TOP_SRCDIR/tests/opencl/common.sh"

run has_kernels "!$ELEMENTWISE|$PRODUCTS"
finish
