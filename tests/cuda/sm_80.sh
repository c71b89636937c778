#!/bin/bash
# The kernels compile for sm_80. By default this takes half of the ops, and sm_90.sh the others.

# shellcheck source=tests/cuda/common.sh
. "$TOP_SRCDIR/tests/cuda/common.sh"

run compiles_to_ptx 81 "$basic_ops"
run compiles_to_machine_code 80 sort
finish
