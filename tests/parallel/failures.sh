#!/usr/bin/env bash
# The command on several ranks, when one is signalled, dies, hangs or differs; and what else takes
# a launch of its own.

# shellcheck source=tests/parallel/common.sh
. "$TOP_SRCDIR/tests/parallel/common.sh"

endless=(train cnn --data "$data/images" --batch 16 --steps 1000000 --schedule constant --warmup 0
    --out run --resume --checkpoint-every 5)

need_launches() {
    [ "${TEST_DEPTH-}" = long ] || skip "only in make check-long, for the time that launches take"
    need_mpi
}

# Sets `job`, and returns once there is a checkpoint.
start_endless() {
    launch 2 "${named_rank[@]}" "${endless[@]}" >log 2>&1 &
    job=$!
    await test -e run/checkpoint.safetensors.previous
}

# resumes_to_the_same_bits STEPS: so many steps past the checkpoint.
resumes_to_the_same_bits() {
    singa "${endless[@]}" --steps 0 --json >place.json 2>place.log
    local steps=$(($(field place.json steps) + $1))
    launch 2 "$program" "${endless[@]}" --steps $steps
    launch 2 "$program" "${endless[@]}" --steps $steps --out whole
    cmp run/model.safetensors whole/model.safetensors
}

a_signal_to_one_rank_saves_all() {
    need_time
    need_mpi
    start_endless
    kill -TERM "$(cat pid.1)"
    ends_badly "$job"
    cat log
    [ "$(grep -c 'interrupted after step .*, and saved' log)" -eq 1 ]
    [ -s run/metrics.csv ]
    [ "${TEST_DEPTH-}" != long ] || resumes_to_the_same_bits 7
}

a_signal_to_the_launcher_saves() {
    need_launches
    unset OMPI_MCA_odls_base_sigkill_timeout
    start_endless
    kill -TERM "$(ps -o ppid= -p "$(cat pid.0)" | tr -d ' ')"
    ends_badly "$job"
    cat log
    [ -s run/metrics.csv ]
}

a_dead_rank_ends_the_job() {
    need_launches
    start_endless
    kill -KILL "$(cat pid.1)"
    ends_badly "$job"
    grep 'rank 1 .* exited on signal 9' log
    resumes_to_the_same_bits 7
}

a_hanging_rank_ends_the_job() {
    need_launches
    SINGA_COMM_TIMEOUT=5 start_endless
    kill -STOP "$(cat pid.1)"
    ends_badly "$job"
    cat log
    grep '^singa: .*timed out.*rank 1' log
    singa inspect run/checkpoint.safetensors >inspection
}

another_recipe_is_told_once() {
    need_launches
    local train=("$program" train mlp --data "$data/images")
    fails 1 "rank 1: its model or recipe is not rank 0's: the batch size is 8 on rank 0, but here 9" \
        launch 1 "${train[@]}" --batch 8 : -np 1 "${train[@]}" --batch 9
    [ "$(grep -c '^singa:' stderr)" -eq 1 ]
}

a_wrong_usage_is_told_once() {
    need_launches
    fails 2 "Try 'singa train --help'" launch 2 "$program" train mlp --data x --batch none
    [ "$(grep -c '^singa:' stderr)" -eq 1 ]
}

an_error_of_one_rank_is_told_by_it() {
    need_launches
    fails 1 "singa: rank 1: absent" \
        launch 1 "$program" train mlp --data "$data/images" : -np 1 "$program" train mlp --data absent
}

# An image that is not among those compared at the start fails in a step, while the other rank waits.
a_bad_sample_is_told_by_its_rank() {
    need_launches
    singa convert "$data/images" pictures
    cp -r pictures/train/{0,1,2}/. pictures/train/3
    for class in 0 1 2; do
        cp -r pictures/train/3/. pictures/train/$class
    done
    for image in pictures/train/3/*; do
        cp "$image" whole
        printf damage | dd of="$image" bs=1 seek=60 conv=notrunc
        fails 1 "$image: it is corrupt" \
            launch 2 "$program" train mlp --data pictures --batch 8 --epochs 1 --memory-limit 1K
        grep '^singa: rank 1: ' stderr && return
        mv whole "$image"
    done
    false
}

a_trainer_that_leaves_early_warns() {
    need_launches
    fails 1 "rank 1 called close" launch 2 "$TOP_BUILDDIR/tests/parallel/library" leave
}

other_ranks_warn_of_what_they_drop() {
    need_launches
    local train=("$program" train mlp --data "$data/images" --resume)
    launch 3 "${train[@]}" --out averaged --average-every 4 --steps 3
    launch 2 "${train[@]}" --out averaged --average-every 4 --steps 6 2>log
    grep "of its 3 ranks' weights and moments, only rank 0's are kept" log
    launch 2 "${train[@]}" --out sparse --sparse-share 0.1 --steps 3
    "${train[@]}" --out sparse --sparse-share 0.1 --steps 6 2>log
    grep "the residuals of its sparse gradients are dropped" log
}

eval_scores_like_one_process() {
    need_launches
    singa train cnn --data "$data/images" --steps 3 --out run
    singa eval run --data "$data/images" --confusion --batch 13 >one
    launch 3 "$program" eval run --data "$data/images" --confusion --batch 13 >three
    grep 'test accuracy' one
    diff one three
}

default_binding_leaves_no_core_idle() {
    need_launches
    unset SINGA_THREADS OMPI_MCA_hwloc_base_binding_policy
    local train=("$program" train mlp --data "$data/line.npz" --steps 0 --json)
    "${train[@]}" >alone.json
    launch 1 "${train[@]}" >launched.json
    holds "$(field alone.json threads) == $(field launched.json threads)"
    launch 1 --bind-to hwthread "${train[@]}" >bound.json
    holds "$(field bound.json threads) == 1"
}

run a_signal_to_one_rank_saves_all
run a_signal_to_the_launcher_saves
run a_dead_rank_ends_the_job
run a_hanging_rank_ends_the_job
run another_recipe_is_told_once
run a_wrong_usage_is_told_once
run an_error_of_one_rank_is_told_by_it
run a_bad_sample_is_told_by_its_rank
run a_trainer_that_leaves_early_warns
run other_ranks_warn_of_what_they_drop
run eval_scores_like_one_process
run default_binding_leaves_no_core_idle
finish
