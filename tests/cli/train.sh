#!/bin/bash
# singa train and singa eval, and the files that a run leaves.

# shellcheck source=tests/cli/common.sh
. "$TOP_SRCDIR/tests/cli/common.sh"

mlp() {
    singa train mlp --data "$data/images" "$@"
}

# column NAME FILE: that column of a CSV file, on one line.
column() {
    awk -F, -v name="$1" 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == name) at = i; next }
        { printf "%s%s", (NR > 2 ? " " : ""), $at }' "$2"
}

it_learns_and_eval_agrees() {
    [ "$1" = mlp ] || need_time
    singa train "$1" --data "$data/images" --epochs 5 --batch 16 --out a/b --json >json 2>notes
    holds "$(field json test_accuracy) >= 0.95 && $(field json loss) < 0.5"
    holds "$(field json step_ms) > 0 && $(field json host_fallbacks) == 0"
    [ "$(field json steps)" = 65 ]
    [ "$(ls -A a/b)" = $'checkpoint.safetensors\ncurves.svg\nmetrics.csv\nmodel.safetensors' ]
    grep -q '^epoch 5/5 .*accuracy .*samples/s$' notes
    none $'[\r\e]' notes
    singa eval a/b/model.safetensors --data "$data/images" --batch 16 --json >scores
    for key in backend test_loss test_accuracy; do
        [ "$(field scores "$key")" = "$(field json "$key")" ]
    done
    singa eval a/b --data "$data/images" | grep -Eq '^test accuracy +[01]\.[0-9]{4}$'
}

metrics_have_a_row_for_each_step() {
    mlp --steps 6 --optimizer sgd --lr 0.5 --warmup 2 --schedule constant --out run --json >json
    [ "$(column step run/metrics.csv)" = "1 2 3 4 5 6" ]
    [ "$(column epoch run/metrics.csv)" = "1 1 1 1 2 2" ]
    [ "$(column lr run/metrics.csv)" = "0.25 0.5 0.5 0.5 0.5 0.5" ]
    column test_loss run/metrics.csv | grep -Eq '^   [0-9.]+  [0-9.]+$'
    [[ $(column loss run/metrics.csv) == *" $(field json loss)" ]]
}

zero_steps_write_the_initial_weights() {
    mlp --steps 0 --no-eval --out initial --json >json
    [ "$(field json steps) $(field json loss) $(field json step_ms)" = "0 null null" ]
    [ "$(field json parameters)" = $((65 * 256 + 257 * 128 + 129 * 4)) ]
    none test_loss json
    mlp --steps 3 --lr 0 --out unmoved
    cmp initial/model.safetensors unmoved/model.safetensors
}

every_flag_of_the_recipe_counts() {
    need_time
    local base=(--steps 4 --optimizer sgd --lr 0.1 --schedule constant) count=0
    mlp "${base[@]}" --out base
    mlp "${base[@]}" --momentum 0 --weight-decay 0 --clip 0 --warmup 0 --seed 0 --out same
    diff -r base same
    for flag in --seed=1 --no-shuffle --batch=50 --optimizer=adam --lr=0.2 --momentum=0.5 \
        --weight-decay=0.1 --clip=0.01 --schedule=cosine --warmup=2 --loss=mse --normalize \
        --optimizer=adagrad --optimizer=rmsprop --label-smoothing=0.1 --accumulate=2; do
        count=$((count + 1))
        mlp "${base[@]}" "$flag" --out "$count"
        [ "$(column loss base/metrics.csv)" != "$(column loss "$count/metrics.csv")" ]
    done
}

flags_without_effect_draw_a_warning() {
    mlp --steps 1 --optimizer adam --momentum 0.9 2>notes
    mlp --steps 1 --optimizer nesterov 2>>notes
    [ "$(grep -c '^singa: warning: .*momentum' notes)" = 2 ]
}

eager_execution_agrees_with_replay() {
    mlp --steps 6 --json >replayed
    mlp --steps 6 --json --eager >eager
    holds "($(field replayed loss) - $(field eager loss)) ^ 2 < 1e-8"
}

saved_weights_and_models_train_on() {
    mlp --epochs 3 --batch 16 --loss mse --out first --json >first.json
    mlp --steps 0 --batch 16 --loss mse --seed 5 --weights first/model.safetensors --json >a.json
    singa train first --data "$data/images" --steps 0 --batch 16 --json >b.json
    singa eval first --data "$data/images" --batch 16 --json >c.json
    for json in a.json b.json c.json; do
        [ "$(field "$json" test_loss)" = "$(field first.json test_loss)" ]
    done
    fails 1 "1.weight" singa train mlp --data "$data/line.npz" --weights first
    fails 2 "keeps its scaling" singa train first --data "$data/images" --normalize
    head -c 1000 first/model.safetensors >cut.safetensors
    fails 1 "cut.safetensors: truncated" singa eval cut.safetensors --data "$data/images"
}

regression_with_saved_scaling() {
    singa train mlp --data "$data/far.npz" --normalize --steps 150 --out run --json >json
    none test_loss json
    singa eval run --data "$data/far.npz" --json >json 2>notes
    grep -q 'no test split' notes
    holds "$(field json test_loss) < 0.05"
    [ "$(field json test_accuracy) $(field json test_samples)" = "null 200" ]
}

a_nan_stops_the_run_and_leaves_json_valid() {
    fails 1 "step 1" singa train mlp --data "$data/nan.npz" --out run --json
    grep -q 'warning: x in .*nan.npz holds NaN' stderr
    [ ! -e run ]
    fails 1 "is not finite" singa eval mlp --data "$data/nan.npz" --json
    [ "$(field stdout test_loss)" = null ]
}

an_earlier_run_is_replaced_only_when_asked() {
    mlp --steps 1 --out run
    cp -r run copy
    fails 1 "add --overwrite" mlp --steps 2 --out run/
    diff -r run copy
    fails 1 "step 1" singa train mlp --data "$data/nan.npz" --out run --overwrite
    diff -r run copy
    (
        ulimit -f 20
        fails 1 "run/model.safetensors: cannot write it" mlp --steps 2 --out run --overwrite
    )
    diff -r run copy
    mlp --steps 2 --out run --overwrite
    [ "$(column step run/metrics.csv)" = "1 2" ]
}

a_bad_folder_is_found_before_training() {
    touch file
    fails 1 "file/run: cannot create the folder" mlp --out file/run
    mkdir -p run/curves.svg
    fails 1 "run/curves.svg: cannot write it" mlp --out run --overwrite
    none epoch stderr
    exec 7<run
    flock 7
    fails 1 "another run is using this folder" mlp --out run
}

the_profile_names_each_kernel() {
    mlp --steps 3 --no-eval --profile >text
    grep -Eq '^ *share +time \(ms\) +calls +op +plugin +implementation +operands$' text
    grep -Eq '% .* 3 +matmul +cpu +[^ ].*\[64, 64\]' text
    mlp --steps 3 --no-eval --profile --json >json
    holds "$(field json profile 0 ms) >= $(field json profile 1 ms)"
}

curves_are_thinned_and_keep_text_as_text() {
    ln -s "$data/line.npz" $'<b>&\xff.npz'
    singa train mlp --data $'<b>&\xff.npz' --steps 1000 --batch 2 --out run
    grep -qF 'mlp on &#60;b&#62;&#38;\xff.npz' run/curves.svg
    [ "$(grep '<polyline' run/curves.svg | grep -o , | wc -l)" = 240 ]
    mlp --steps 0 --out empty
    mlp --steps 1 --out single
    none -i 'nan|inf' {run,empty,single}/curves.svg
    command -v xmllint >/dev/null || skip "xmllint is not installed"
    xmllint --noout {run,empty,single}/curves.svg
}

a_terminal_gets_a_bar_that_fits() {
    command -v script >/dev/null || skip "script is not installed"
    for width in 100 30; do
        TERM=xterm LC_ALL=C SHELL=$BASH script -qec "stty cols $width &&
            '$TOP_BUILDDIR/cli/singa' train mlp --data '$data/images' --epochs 2" /dev/null \
            </dev/null | tr '\r' '\n' | grep -F '%' | sed $'s/\e\\[K//' >"bars$width"
        none ".{$width}" "bars$width"
    done
    grep -Eq '^epoch 1/2  #+-+ +50%  loss .* samples/s .* left$' bars100
    grep -q '50%  loss' bars30
}

run it_learns_and_eval_agrees mlp
run it_learns_and_eval_agrees cnn
run metrics_have_a_row_for_each_step
run zero_steps_write_the_initial_weights
run every_flag_of_the_recipe_counts
run flags_without_effect_draw_a_warning
run eager_execution_agrees_with_replay
run saved_weights_and_models_train_on
run regression_with_saved_scaling
run a_nan_stops_the_run_and_leaves_json_valid
run an_earlier_run_is_replaced_only_when_asked
run a_bad_folder_is_found_before_training
run the_profile_names_each_kernel
run curves_are_thinned_and_keep_text_as_text
run a_terminal_gets_a_bar_that_fits
finish
