#!/bin/bash
# Files of sparse tensors through inspect and convert, and shared among ranks.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"
# shellcheck source=tests/comm/common.sh
. "$TOP_SRCDIR/tests/comm/common.sh"

singa() {
    "$TOP_BUILDDIR/cli/singa" "$@"
}

inspect_shows_a_sparse_tensor() {
    printf '0 4 1.5\n2 0 -4\n' | gzip >a.tns.gz
    singa inspect a.tns.gz | grep -F 'a.tns.gz: frostt, [3, 5], 2 entries'
    printf '%%%%MatrixMarket matrix coordinate real symmetric\n2 2 1\n2 1 3\n' >unnamed
    singa inspect unnamed --json | tr -d ' \n' |
        grep -F '"format":"matrix-market","shape":[2,2],"entries":2,"index_base":1'
    printf '1 1 1\n1 2 nan\n' >bad.tns
    fails 1 'bad.tns: line 2: the value "nan"' singa inspect bad.tns
}

convert_keeps_the_entries_and_the_ids() {
    printf 'when,user,film,rating\n9,ann,up,2.5\n8,bob,it,1\n7,ann,it,4\n' >r.csv
    singa inspect r.csv --ids user,film | grep -F 'mode 2: film, 2 ids'
    singa convert r.csv r.tns --ids user,film --value rating
    [ "$(paste -sd '|' r.tns)" = '1 1 2.5|2 2 1|1 2 4' ]
    [ "$(paste -sd '|' r.tns.ids/mode2.ids.csv)" = 'film|up|it' ]
    singa convert r.tns r.npy
    singa convert r.npy dense.csv
    [ "$(paste -sd '|' dense.csv)" = '2.5,4|0,1' ]
    singa convert r.npy r.mtx
    [ "$(tail -n +2 r.mtx | paste -sd '|')" = '2 2 3|1 1 2.5|1 2 4|2 2 1' ]
}

convert_says_what_a_form_cannot_hold() {
    printf '3\n4 4 4\n1 2 4 7\n' >a.tns
    fails 0 'will be read as [1, 2, 4], not [4, 4, 4]' singa convert a.tns b.tns
    fails 1 'not the shape [4, 4, 4]' singa convert a.tns b.mtx
    [ ! -e b.mtx ]
    printf '1,2\n3,4\n' >table.csv
    fails 2 'add --ids' singa convert table.csv b.mtx
}

three_ranks_share_each_kind_of_file() {
    need_time
    need_mpi
    launch 3 "$TOP_BUILDDIR/tests/sparse/files" | tee log
    [ "$(grep -c 'ok 1 - shares_hold_every_entry_once' log)" -eq 3 ]
}

run inspect_shows_a_sparse_tensor
run convert_keeps_the_entries_and_the_ids
run convert_says_what_a_form_cannot_hold
run three_ranks_share_each_kind_of_file
finish
