#!/bin/bash
# singa pool, and what --pool does to train and eval.

# shellcheck source=tests/parallel/common.sh
. "$TOP_SRCDIR/tests/parallel/common.sh"

if ! grep -q 'define HAVE_POOL' "$TOP_BUILDDIR/config.h"; then
    echo "1..0 # SKIP this build has no pool"
    exit 0
fi

singa convert "$data/line.npz" "$data/x.npy" --tensor x >/dev/null

every_action_has_help_and_checks_its_usage() {
    for action in "" create put get ls check move rm; do
        singa pool ${action:+"$action"} --help >help
        grep -A1 '^Example:' help | grep -q "singa pool $action"
        none '.{81}' help
    done
    fails 2 "name an action" singa pool
    fails 2 "did you mean 'check'?" singa pool chek p
    fails 2 "pool put needs POOL NAME FILE" singa pool put p x
    fails 2 "unexpected argument 'more'" singa pool get p x y more
    fails 2 "needs a size" singa pool create p --byte-size lots
    fails 1 "nowhere" singa pool ls nowhere
    [ ! -e nowhere ]
}

files_come_back_as_they_went_in() {
    singa pool create p --byte-size 64K --quota 1M --block-folder "$PWD/ssd" --json >json
    [ "$(field json byte_size) $(field json cache_quota)" = "65536 1048576" ]
    fails 1 "p" singa pool create p --byte-size 64K
    singa pool put p ../x "$data/x.npy" --pin --json >json
    [ "$(field json dtype) $(field json shape) $(field json pinned)" = "float32 [200,3] true" ]
    singa pool get p ../x x.npy
    cmp x.npy "$data/x.npy"
    singa pool get p ../x x.safetensors
    singa convert x.safetensors again.npy
    cmp again.npy x.npy

    seq 20000 >large
    : >empty
    for file in large empty "$data/line.npz"; do
        singa pool put p file "$file"
        singa pool get p file "copy.${file##*.}"
        cmp "$file" "copy.${file##*.}"
    done
    head -c 200 x.npy >cut.npy
    fails 1 "cut.npy" singa pool put p file cut.npy
    fails 1 "missing" singa pool put p file missing
    fails 1 'no object named "y"' singa pool get p y y.npy
    [ ! -e y.npy ]
    singa pool put p line "$data/line.npz" --each
    singa pool get p line/x each.npy
    cmp each.npy x.npy
}

listing_shows_tiers_and_hit_rates() {
    singa pool create p --byte-size 64K
    seq 20000 >large
    singa pool put p $'a"\e\xff' large --cache
    singa pool put p b "$data/x.npy"
    for _ in 1 2; do singa pool get p b copy.npy; done
    singa pool get p $'a"\e\xff' copy
    fails 1 "no object" singa pool get p c copy
    singa pool ls p --json >json
    [ "$(field json objects 0 name)" = $'a"\e\xef\xbf\xbd' ]
    [ "$(field json objects 0 tier) $(field json objects 0 kind)" = "block cache" ]
    [ "$(field json tiers byte hit_rate) $(field json tiers block hit_rate)" = "0.5 0.25" ]
    singa pool ls p >text
    grep -E '^byte +1 +4.0 KiB +64.0 KiB +2 +50.0%' text
    none $'\e' text

    singa pool move p b --to block --pin | grep 'durable and pinned in the block tier'
    fails 1 'no object "c"' singa pool rm p b c
    fails 2 "NAME is empty" singa pool rm p --prefix ""
    singa pool rm p --prefix a | grep 'removed 1 object$'
    singa pool rm p b
    singa pool ls p --json >json
    [ "$(field json objects)" = "[]" ]
}

check_names_the_damaged_object() {
    singa pool create p --byte-size 64K
    echo "a needle" >text
    singa pool put p sound "$data/x.npy"
    singa pool put p spoilt text
    singa pool check p
    offset=$(grep -abo needle p/bytes | cut -d: -f1)
    printf o | dd of=p/bytes bs=1 seek="$offset" conv=notrunc status=none
    fails 1 spoilt singa pool check p --json
    [ "$(field stdout damaged)" = '["spoilt"]' ]
    fails 1 "is damaged" singa pool get p spoilt copy
    singa pool rm p spoilt
    singa pool check p
}

a_run_is_the_same_with_no_pool_a_cold_one_and_a_warm_one() {
    need_time
    grep -q 'define HAVE_PNG' "$TOP_BUILDDIR/config.h" || skip "built without libpng"
    singa convert "$data/images" photos
    singa pool create p --byte-size 4M
    local train=(singa train mlp --data photos --augment --epochs 2 --checkpoint-every 3)
    "${train[@]}" --out none
    for state in cold warm; do
        "${train[@]}" --out $state --pool p 2>notes
        none warning notes
        diff -r -x '*.previous' none $state
    done
    singa eval none --data photos >plain
    singa eval none --data photos --pool p | diff - plain
    singa pool ls p --json >json
    [ "$(field json tiers byte objects) $(field json misses)" = "2 4" ]
    fails 1 "photos: " "${train[@]}" --out other --pool photos
}

has_snapshot() {
    singa pool ls p --prefix checkpoint/ | grep '^checkpoint/'
}

# killed_run_resumes LAUNCHER...: from its snapshot and, as if the pool were lost, from its file.
killed_run_resumes() {
    [ "${TEST_DEPTH-}" = long ] || skip "only in make check-long, for the time that it takes"
    local options=(train mlp --data "$data/images" --batch 16 --schedule constant --warmup 0
        --no-eval --resume --checkpoint-every 5 --json)
    singa pool create p --byte-size 16M
    "$@" "${named_rank[@]}" "${options[@]}" --steps 1000000 --out run --pool p >log 2>&1 &
    await has_snapshot
    singa pool ls p --prefix cache/ --json >json
    [ "$(field json objects 0 shape)" = "[200,64]" ]
    kill -KILL "$(cat pid.0 2>/dev/null || cat pid.)"
    ends_badly $!
    cp -r run lost
    singa pool get p "$(has_snapshot | cut -d' ' -f1)" snapshot.safetensors
    singa inspect snapshot.safetensors --json >json
    steps=$(field json metadata singa.checkpoint.trainer | sed 's/.*"steps": \([0-9]*\).*/\1/')
    options+=(--steps $((steps + 7)))

    "$@" "$program" "${options[@]}" --out whole
    "$@" "$program" "${options[@]}" --out run --pool p >json
    [ "$(field json resumed_steps)" -eq "$steps" ]
    cmp whole/model.safetensors run/model.safetensors
    singa pool ls p | none '^checkpoint/'
    "$@" "$program" "${options[@]}" --out lost >json
    [ "$(field json resumed_steps)" -eq 5 ]
    cmp whole/model.safetensors lost/model.safetensors
}

a_run_outlives_its_pool_with_one_warning() {
    singa pool create p --byte-size 16M
    "$program" train mlp --data "$data/images" --no-eval --checkpoint-every 5 --steps 1000000 \
        --out run --pool p >log 2>&1 &
    await has_snapshot
    rm p/index
    await grep -q 'does not go into the pool' log
    kill -TERM $!
    ends_badly $!
    singa inspect run/checkpoint.safetensors
    sed '1,/does not go into the pool/d' log | none warning
}

so_do_ranks() {
    need_mpi
    killed_run_resumes launch 2
}

run every_action_has_help_and_checks_its_usage
run files_come_back_as_they_went_in
run listing_shows_tiers_and_hit_rates
run check_names_the_damaged_object
run a_run_is_the_same_with_no_pool_a_cold_one_and_a_warm_one
run killed_run_resumes
run a_run_outlives_its_pool_with_one_warning
run so_do_ranks
finish
