#!/usr/bin/env bash
# Every kind of data and model trains on three ranks as in one process.

# shellcheck source=tests/parallel/common.sh
. "$TOP_SRCDIR/tests/parallel/common.sh"

if [ "${TEST_DEPTH-}" != long ]; then
    echo "1..0 # SKIP only in make check-long, for the time that launches take"
    exit 0
fi
(cd "$data" && "$TOP_BUILDDIR/tests/onnx/make_models") || echo "Bail out! make_models failed"

sgd=(--optimizer sgd --lr 0.05 --momentum 0.9)

# agree KEY...: in one.json and three.json.
agree() {
    for key; do
        holds "($(field one.json "$key") - $(field three.json "$key")) ^ 2 < 1e-10"
    done
}

# trains_alike MODEL DATA OPTION...: and the model that the ranks saved is the one that they scored.
trains_alike() {
    need_mpi
    local train=(train "$1" --data "$2" "${sgd[@]}" "${@:3}" --json)
    singa "${train[@]}" --out one >one.json
    launch 3 "$program" "${train[@]}" --out three >three.json
    holds "$(field three.json ranks) == 3"
    agree steps loss
    singa eval one --data "$2" --json >one.score
    launch 3 "$program" eval three --data "$2" --json >three.score
    holds "($(field one.score test_loss) - $(field three.score test_loss)) ^ 2 < 1e-10"
    holds "$(field one.score test_samples) == $(field three.score test_samples)"
}

text() {
    seq 1 400 >numbers.txt
    trains_alike "$1" numbers.txt --context 8 --batch 4 --steps 12 --clip 1
    agree test_loss test_accuracy
}

a_table() {
    {
        echo size,colour,price
        for size in $(seq 100 122); do
            echo "$size.5,shade$((size % 3)),$((size / 3)).25"
        done
    } >fruit.csv
    trains_alike mlp fruit.csv --label price --batch 11 --steps 12 --lr 0.005
}

an_augmented_folder_of_images() {
    singa convert "$data/images" pictures
    trains_alike mlp pictures --augment --normalize --batch 22 --steps 12 --lr 0.01
    agree test_loss test_accuracy
}

an_onnx_model() {
    trains_alike "$data/small.onnx" "$data/images" --batch 199 --steps 12
    agree test_loss test_accuracy
}

an_onnx_model_that_fixes_its_batch() {
    need_mpi
    singa eval "$data/fixed.onnx" --data "$data/images" --json >one.json
    launch 3 "$program" eval "$data/fixed.onnx" --data "$data/images" --json >three.json
    agree test_samples test_loss test_accuracy
}

frozen_weights_and_accumulation() {
    trains_alike mlp "$data/images" --freeze '*bias' --batch 7 --accumulate 4 --steps 12
}

# Its memory is not the host's, and it has no collectives.
a_device_goes_through_the_host() {
    export SINGA_PLUGIN_PATH=$TOP_BUILDDIR/tests/plugins/example/.libs SINGA_BACKEND=example
    trains_alike mlp "$data/line.npz" --batch 9 --steps 3
    [ "$(field three.json backend)" = example ]
}

# The rate is so high that the validation loss soon turns.
the_best_epoch_is_kept_and_patience_ends_the_run() {
    trains_alike mlp "$data/line.npz" --validation 0.1 --keep-best --patience 1 --epochs 30 \
        --batch 89 --schedule constant
    [ "$(field three.json stopped_early)" = true ]
    agree best_epoch validation_loss validation_samples
}

run text lstm
run text gpt
run a_table
run an_augmented_folder_of_images
run an_onnx_model
run an_onnx_model_that_fixes_its_batch
run frozen_weights_and_accumulation
run a_device_goes_through_the_host
run the_best_epoch_is_kept_and_patience_ends_the_run
finish
