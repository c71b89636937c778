#!/usr/bin/env bash
# Each way of sending less must end within one point of plain all-reduce on Fashion-MNIST.

# shellcheck source=tests/parallel/common.sh
. "$TOP_SRCDIR/tests/parallel/common.sh"

fashion=/usr/share/datasets/fashion-mnist
plain=$tap_scratch/plain.json
figures=$tap_scratch/figures

train_with() {
    need_mpi
    [ -d $fashion ] || skip "Fashion-MNIST is not installed"
    launch 2 "$program" train mlp --data $fashion --epochs 3 --json "$@" >run.json
    echo "# ${*:-plain}: accuracy $(field run.json test_accuracy)," \
        "$(field run.json bytes_sent) bytes in $(field run.json steps) steps" >>"$figures"
}

plain_all_reduce_learns() {
    train_with
    cp run.json "$plain"
    holds "$(field run.json test_accuracy) > 0.86"
}

is_as_good_with_fewer_bytes() {
    train_with "$@"
    holds "$(field run.json test_accuracy) >= $(field "$plain" test_accuracy) - 0.01"
    holds "$(field run.json bytes_sent) < 0.51 * $(field "$plain" bytes_sent)"
}

: >"$figures"
run plain_all_reduce_learns
run is_as_good_with_fewer_bytes --transfer f16
run is_as_good_with_fewer_bytes --transfer bf16
run is_as_good_with_fewer_bytes --sparse-threshold 0.005
run is_as_good_with_fewer_bytes --sparse-share 0.05
run is_as_good_with_fewer_bytes --average-every 8
cat "$figures"
finish
