# shellcheck shell=bash
# The product tests again, with AVX-512's tile sizes in vectors that run on any machine.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

with_16_lanes() {
    need_time
    SINGA_PLUGIN_PATH=$TOP_BUILDDIR/plugins/generic16/.libs EXPECTED_ISA=generic16 \
        "$TOP_BUILDDIR/tests/product/$1"
}

run with_16_lanes matmul
run with_16_lanes conv
finish
