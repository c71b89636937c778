#!/bin/bash
# The kernels compile for sm_90. By default this takes the ops that sm_80.sh leaves.

# shellcheck source=tests/cuda/common.sh
. "$TOP_SRCDIR/tests/cuda/common.sh"

other_ops() {
    SINGA_BACKEND=cpu singa conform --cases 1 2>/dev/null | sed -n 's/^ok [0-9]* - \(\w*\):.*/\1/p' |
        grep -vxE "${basic_ops//,/|}" | paste -sd ,
}

run compiles_to_ptx 91 "$(other_ops)"
run compiles_to_machine_code 90 matmul
finish
