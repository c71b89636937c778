#!/usr/bin/env bash
# singa cpd --pool gives the same files as without, and never those of an earlier tensor.

# shellcheck source=tests/parallel/common.sh
. "$TOP_SRCDIR/tests/parallel/common.sh"

if ! grep -q 'define HAVE_POOL' "$TOP_BUILDDIR/config.h"; then
    echo "1..0 # SKIP this build has no pool"
    exit 0
fi

begin() {
    singa pool create p --byte-size 4M
    launcher=()
    awk 'BEGIN {
        print "user,item,day,stars"
        for (i = 1; i <= 12; i++) for (j = 1; j <= 10; j++) for (k = 1; k <= 8; k++)
            if ((i * 7 + j * j + k * i) % 3 == 0) print "u" i ",é" j "," k "," 1 + (i * j + k) % 5
    }' >ratings.csv
}

# gives cold|warm OPTION...: the run finds the pool so, and ends as one without it does.
gives() {
    local run=("${launcher[@]}" "$program" cpd -r 3 -i 4 --overwrite "${@:2}")
    "${run[@]}" --out plain
    "${run[@]}" --out pooled --pool p 2>notes
    cat notes
    diff -r plain pooled
    if [ "$1" = warm ]; then grep -q 'from the pool' notes; else none 'from the pool' notes; fi
}

the_second_run_parses_nothing() {
    begin
    gives cold ratings.csv
    gives warm ratings.csv --seed 5 --nonnegative
    grep -q '^é10$' pooled/mode2.ids.csv
    gives cold ratings.csv --precision f32
    gives warm ratings.csv --precision f32
    gives cold ratings.csv --ids user,item --value stars
    none warning notes
}

a_rewritten_file_is_read_again() {
    need_time
    begin
    printf '1 1 1 2\n2 3 1 4\n4 2 2 5\n' >x.tns
    gives cold x.tns
    touch -r x.tns stamp
    printf 7 | dd of=x.tns bs=1 seek=6 conv=notrunc status=none
    touch -r stamp x.tns
    gives cold x.tns
    gives warm x.tns
    printf x | dd of=x.tns bs=1 seek=6 conv=notrunc status=none
    fails 1 "x.tns" singa cpd x.tns --pool p
    fails 1 "missing.tns" singa cpd missing.tns --pool p
}

a_failing_pool_costs_only_time() {
    need_time
    begin
    gives cold ratings.csv
    singa pool rm p "$(singa pool ls p | grep -o '^cache/[^ ]*/3 ' | tr -d ' ')"
    gives cold ratings.csv
    LC_ALL=C grep -abo u11 p/bytes | cut -d: -f1 | while read -r offset; do
        printf v | dd of=p/bytes bs=1 seek="$offset" conv=notrunc status=none
    done
    gives cold ratings.csv
    grep -q 'is damaged.*read from its file' notes
    gives warm ratings.csv
    rm -r p
    singa pool create p --byte-size 64K --quota 8K
    gives cold ratings.csv
    grep -q 'the tensor is not kept' notes
}

each_rank_keeps_its_part() {
    [ "${TEST_DEPTH-}" = long ] || skip "only in make check-long, for the time that launches take"
    need_mpi
    begin
    gives cold ratings.csv
    launcher=(launch 3)
    gives cold ratings.csv
    gives warm ratings.csv
}

run the_second_run_parses_nothing
run a_rewritten_file_is_read_again
run a_failing_pool_costs_only_time
run each_rank_keeps_its_part
finish
