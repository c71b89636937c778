#!/bin/bash
# singa train's checkpoints, signals and validation, and its care for an earlier run's folder.

# shellcheck source=tests/cli/common.sh
. "$TOP_SRCDIR/tests/cli/common.sh"

train=("$TOP_BUILDDIR/cli/singa" train mlp --data "$data/images" --schedule constant --warmup 0)

mlp() {
    "${train[@]}" "$@"
}

a_finished_run_stays_as_it_is_or_grows_longer() {
    need_time
    mlp --epochs 1 --out run --resume --json >first
    cp -r run copy
    mlp --epochs 1 --out run --resume --json >second
    diff -r run copy
    for key in steps loss test_loss test_accuracy; do
        [ "$(field first $key)" = "$(field second $key)" ]
    done
    [ "$(field first resumed_steps) $(field second resumed_steps)" = "0 4" ]
    fails 1 "batch size was 64 and is now 8" mlp --out run --resume --batch 8
    fails 1 "--augment was off and is now on" mlp --out run --resume --augment
    fails 1 "go on with --resume" mlp --out run
    diff -r run copy

    fails 0 "number of epochs was 1 and is now 2" mlp --epochs 2 --out run --resume
    mlp --epochs 2 --out whole
    diff -r -x '*.previous' run whole
    singa eval run/checkpoint.safetensors --data "$data/images" >of_checkpoint
    singa eval run --data "$data/images" | diff - of_checkpoint
}

damage_falls_back_and_is_never_a_fresh_start() {
    mlp --steps 4 --checkpoint-every 2 --out run 2>notes
    cp -r run copy
    truncate -s 5000 run/checkpoint.safetensors
    fails 0 "falling back to run/checkpoint.safetensors.previous" mlp --steps 4 --out run --resume
    grep -q 'resumed  after step 2$' stderr
    grep -o '^epoch 1/1 .*accuracy' notes >line
    grep -qFf line stderr
    diff -r -x '*.previous' run copy
    truncate -s 5000 run/checkpoint.*
    fails 1 "every checkpoint is damaged" mlp --steps 4 --out run --resume
    rm run/checkpoint.*
    fails 1 "has no checkpoint to resume" mlp --steps 2 --out run --resume
    diff -r -x 'checkpoint.*' run copy
}

# As after a corrupt test image has been deleted or skipped.
a_run_goes_on_with_other_test_samples() {
    mlp --steps 2 --out run
    mkdir fewer
    cp "$data"/images/train-* fewer
    fails 0 "number of test samples was 40 and is now 0" \
        singa train mlp --data fewer --schedule constant --warmup 0 --steps 4 --out run --resume
    mlp --steps 4 --out whole
    cmp run/model.safetensors whole/model.safetensors
}

overwriting_leaves_nothing_of_the_earlier_run_to_resume() {
    mlp --steps 4 --checkpoint-every 2 --out run
    mlp --steps 1 --lr 0.5 --checkpoint-every 1 --out run --overwrite
    mlp --steps 1 --lr 0.5 --out fresh
    diff -r run fresh
}

without_room_for_a_checkpoint_the_model_is_still_saved() {
    mlp --steps 3 --optimizer adam --out whole
    ulimit -f 300
    fails 1 "the model is saved" mlp --steps 3 --optimizer adam --checkpoint-every 1 --out run
    [ "$(grep -c 'warning: .*cannot write it' stderr)" = 1 ]
    diff -r -x 'checkpoint.*' run whole
}

# start_endless [OPTION]...: a run in the background, which has begun to train.
start_endless() {
    "${train[@]}" --steps 100000000 --checkpoint-every 20 --out run "$@" 2>notes &
    child=$!
    trap 'kill -KILL $child 2>/dev/null || true' EXIT
    until [ -e run/checkpoint.safetensors ]; do
        kill -0 $child
        sleep 0.02
    done
}

a_signal_saves_before_leaving() {
    local status=0 steps
    start_endless
    kill "-$1" $child
    wait $child || status=$?
    [ $status -eq "$2" ]
    [ ! -e run/model.safetensors ]
    steps=$(sed -n 's/^singa: interrupted after step \(.*\), and saved.*/\1/p' notes | tr -d ,)
    mlp --steps $((steps + 2)) --out run --resume --json >json
    [ "$(field json resumed_steps)" = "$steps" ]
    mlp --steps $((steps + 2)) --out whole
    diff -r -x 'checkpoint.*' run whole
}

an_interrupted_overwrite_leaves_the_earlier_results_together() {
    mlp --steps 2 --out run
    rm run/checkpoint.*
    cp -r run earlier
    start_endless --overwrite
    kill -TERM $child
    wait $child || grep -q interrupted notes
    diff -r -x 'checkpoint.*' run earlier
}

# Standard error is a full pipe, so after the first signal the run hangs on its last words.
a_second_signal_leaves_at_once() {
    need_time
    local status=0
    mkfifo notes
    exec 7<>notes
    start_endless
    dd if=/dev/zero of=notes bs=1 oflag=nonblock 2>/dev/null || true
    kill -INT $child
    until [ -e run/curves.svg ]; do
        kill -0 $child
        sleep 0.02
    done
    sleep 0.3
    kill -TERM $child
    wait $child || status=$?
    [ $status -eq 143 ]
}

the_best_epoch_is_saved_and_reported() {
    need_time
    local flags=(--validation 0.25 --optimizer adam --lr 0.01 --loss mse) best
    mlp "${flags[@]}" --epochs 60 --keep-best --patience 2 --out run --json >json 2>notes
    grep -q '150 training, 50 validation and 40 test samples' notes
    grep -q '^epoch .* validation loss .* test loss' notes
    grep -q '>validation ' run/curves.svg
    best=$(LC_ALL=C awk -F, 'NR > 1 && $7 != "" && (!at || $7 < low) { low = $7; at = $2 }
        END { print at }' run/metrics.csv)
    [ "$(field json best_epoch) $(field json stopped_early)" = "$best true" ]
    [ "$(field json steps)" = $((3 * (best + 2))) ]
    mlp "${flags[@]}" --epochs "$best" --out short --json >short.json
    cmp run/model.safetensors short/model.safetensors
    for key in test_loss validation_loss; do
        [ "$(field json $key)" = "$(field short.json $key)" ]
    done
}

a_ruined_run_resumes_at_a_lower_rate() {
    need_time
    mlp --steps 2 --out run
    cp -r run copy
    fails 1 "step 3: " mlp --steps 3 --lr 1e20 --out run --resume
    fails 1 "step 3: " mlp --steps 9 --lr 1e20 --out run --resume --checkpoint-every 1
    diff -r run copy
    mlp --steps 3 --out run --resume
}

flags_that_need_another_say_so() {
    fails 2 "--resume needs --out DIR" mlp --resume
    fails 2 "--checkpoint-every needs --out DIR" mlp --checkpoint-every 5
    fails 2 "--keep-best needs --validation" mlp --keep-best
    fails 2 "--patience needs --validation" mlp --patience 2
}

a_checkpoint_resumes_on_another_backend() {
    need_time
    local plugins=$TOP_BUILDDIR/tests/plugins/example/.libs flags=(--batch 4 --no-eval --json)
    mlp "${flags[@]}" --steps 2 --out run
    SINGA_PLUGIN_PATH=$plugins mlp "${flags[@]}" --steps 3 --out run --resume --backend example
    mlp "${flags[@]}" --steps 5 --out run --resume >moved
    mlp "${flags[@]}" --steps 5 >whole
    [ "$(field moved resumed_steps)" = 3 ]
    holds "($(field moved loss) - $(field whole loss)) ^ 2 < 1e-8"
}

run a_finished_run_stays_as_it_is_or_grows_longer
run damage_falls_back_and_is_never_a_fresh_start
run a_run_goes_on_with_other_test_samples
run overwriting_leaves_nothing_of_the_earlier_run_to_resume
run without_room_for_a_checkpoint_the_model_is_still_saved
run a_signal_saves_before_leaving INT 130
run a_signal_saves_before_leaving TERM 143
run an_interrupted_overwrite_leaves_the_earlier_results_together
run a_second_signal_leaves_at_once
run the_best_epoch_is_saved_and_reported
run a_ruined_run_resumes_at_a_lower_rate
run flags_that_need_another_say_so
run a_checkpoint_resumes_on_another_backend
finish
