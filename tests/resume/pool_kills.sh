#!/bin/bash
# A job on a pool, of which a random rank is killed at random moments, ends on the bytes of an
# undisturbed job without one.

# shellcheck source=tests/parallel/common.sh
. "$TOP_SRCDIR/tests/parallel/common.sh"

kills=10

newest_step() {
    local name file
    name=$(sed -n 's|^\(checkpoint/[^ ]*\) .*|\1|p' listing)
    [ -z "$name" ] || singa pool get pool "$name" checkpoint.safetensors >&2
    find . -name 'checkpoint.safetensors*' | while read -r file; do
        singa inspect "$file" --json >json
        field json metadata singa.checkpoint.trainer | sed 's/.*"steps": \([0-9]*\).*/\1\n/'
    done | sort -n | tail -n 1
}

survives() {
    [ "${TEST_DEPTH-}" = long ] || skip "only in make check-long, for the time that launches take"
    grep -q 'define HAVE_POOL' "$TOP_BUILDDIR/config.h" || skip "this build has no pool"
    need_mpi
    local train=(train mlp --data "$data/images" --augment --batch 16 --schedule constant --warmup 0
        --resume --checkpoint-every 2 "$@")
    local snapshots=0 turn
    RANDOM=${TAP_SEED:-1}
    singa pool create pool --byte-size 8M
    for ((turn = 0; turn < kills; turn++)); do
        : >log
        launch 2 "${named_rank[@]}" "${train[@]}" --steps 1000000 --out run --pool pool >log 2>&1 &
        await grep -q '^recipe' log
        sleep "$((RANDOM % 500))e-3"
        kill -KILL "$(cat "pid.$((RANDOM % 2))")"
        ends_badly $!
        none 'singa: warning' log
        singa pool ls pool >listing
        snapshots=$((snapshots + $(grep -c '^checkpoint/' listing || true)))
    done
    echo "$snapshots kills left a snapshot"
    [ $snapshots -gt 0 ]

    local steps=$(($(newest_step) + 7))
    launch 2 "$program" "${train[@]}" --steps $steps --out run --pool pool
    launch 2 "$program" "${train[@]}" --steps $steps --out whole --checkpoint-every $steps
    diff -r -x '*.previous' -x '.singa-*' run whole
    singa pool check pool
    singa pool ls pool | none '^checkpoint/'
}

run survives
run survives --sparse-share 0.1
run survives --average-every 3
finish
