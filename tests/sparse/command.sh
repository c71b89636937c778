#!/bin/bash
# Files of sparse tensors through inspect and convert, and shared among ranks.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"
# shellcheck source=tests/comm/common.sh
. "$TOP_SRCDIR/tests/comm/common.sh"

three_ranks_share_each_kind_of_file() {
    need_time
    need_mpi
    launch 3 "$TOP_BUILDDIR/tests/sparse/files" | tee log
    [ "$(grep -c 'ok 1 - shares_hold_every_entry_once' log)" -eq 3 ]
}

run three_ranks_share_each_kind_of_file
finish
