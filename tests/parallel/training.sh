#!/usr/bin/env bash
# Training on several ranks, from C and with the command.

# shellcheck source=tests/parallel/common.sh
. "$TOP_SRCDIR/tests/parallel/common.sh"

the_library_trains_like_one_process() {
    need_mpi
    launch 3 "$TOP_BUILDDIR/tests/parallel/library"
    [ "${TEST_DEPTH-}" != quick ] || return 0
    launch 2 "$TOP_BUILDDIR/tests/parallel/library" | tee two
    none SKIP two
}

# 200 samples make batches of 199 and 1.
the_command_trains_like_one_process() {
    need_time
    need_mpi
    local train=(train mlp --data "$data/images" --steps 12 --batch 199 --optimizer sgd --lr 0.05)
    singa "${train[@]}" --json >one.json
    launch 2 "$program" "${train[@]}" --json --out run >two.json 2>log
    [ "$(wc -l <two.json)" -eq 1 ]
    [ "$(grep -c '^model' log)" -eq 1 ]
    holds "$(field one.json ranks) == 1 && $(field one.json bytes_sent) == 0"
    holds "$(field two.json ranks) == 2"
    holds "$(field two.json bytes_sent) > 12 * 4 * $(field two.json parameters)"
    singa eval run --data "$data/images" --json >saved.json
    for key in loss test_loss; do
        holds "($(field one.json $key) - $(field two.json $key)) ^ 2 < 1e-10"
    done
    holds "($(field one.json test_loss) - $(field saved.json test_loss)) ^ 2 < 1e-10"
}

# The variables are those of mpirun, so no job is needed.
ranks_on_a_host_divide_its_cores() {
    unset SINGA_THREADS
    singa train mlp --data "$data/line.npz" --steps 0 --json >one.json
    local cores
    cores=$(field one.json threads)
    [ "$cores" -gt 1 ] || skip "this machine has one core"
    OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=2 \
        singa train mlp --data "$data/line.npz" --steps 0 --json >two.json
    holds "$(field two.json threads) == $((cores / 2))"
}

run the_library_trains_like_one_process
run the_command_trains_like_one_process
run ranks_on_a_host_divide_its_cores
finish
