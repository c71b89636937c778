#!/bin/bash
# Data that does not suit the model.

# shellcheck source=tests/cli/common.sh
. "$TOP_SRCDIR/tests/cli/common.sh"

samples_of_another_shape_are_named() {
    singa train mlp --data "$data/images" --steps 0 --out run
    fails 1 "run (trained on samples of [1, 8, 8]) cannot take $data/line.npz" \
        singa "$1" run --data "$data/line.npz"
    grep -q 'which has float32 samples of \[3\]: .*linear' stderr
    [ ! -s stdout ]
}

another_shape_passes_if_the_layers_take_it() {
    singa train lstm --data "$data/tokens.npz" --steps 0 --out lstm
    singa eval lstm --data "$data/longer.npz" --json >json
    holds "$(field json test_loss) > 0"
}

labels_beyond_the_classes_are_refused() {
    singa train mlp --data "$data/pair.npz" --steps 0 --out run
    fails 1 "$data/five.npz has 5 classes (labels up to 4), but run has only 2" \
        singa "$1" run --data "$data/five.npz"
    none '^recipe' stderr
    [ ! -s stdout ]
}

the_last_class_and_fewer_classes_pass() {
    singa train mlp --data "$data/five.npz" --steps 0 --out run
    singa eval run --data "$data/five.npz"
    singa eval run --data "$data/pair.npz"
    echo '{"type": "linear", "outputs": 4}' >four.json
    fails 1 "but four.json has only 4" singa train four.json --data "$data/five.npz"
}

one_output_is_two_classes_or_a_number() {
    echo '{"type": "linear", "outputs": 1}' >one.json
    fails 1 "but one.json has only 2" singa train one.json --data "$data/five.npz"
    singa train one.json --data "$data/five.npz" --loss mse --steps 1 --out run
    singa eval run --data "$data/five.npz"
    fails 1 "but run has only 2" singa eval run --data "$data/five.npz" --loss bce-with-logits
}

eval_fails_after_a_loss_that_is_not_finite() {
    singa train mlp --data "$data/pair.npz" --steps 0 --out run
    fails 1 "the loss of run on $data/nan_test.npz is not finite" \
        singa eval run --data "$data/nan_test.npz" --json
    [ "$(field stdout test_loss) $(field stdout test_samples)" = "null 2" ]
    singa eval run --data "$data/nan_test.npz" >both 2>&1 || true
    grep -qi '^test loss .*nan' both
    tail -n 1 both | grep -q 'is not finite'
}

an_embedding_with_too_few_tokens_is_named() {
    seq 2000 >numbers.txt
    echo '{"type": "sequential", "layers": [{"type": "embedding", "tokens": 9, "width": 4},
        {"type": "linear"}]}' >net.json
    fails 1 'has 256 tokens, more than the "tokens" of net.json' \
        singa train net.json --data numbers.txt
    grep -q embedding stderr
}

a_graph_on_pixels_is_told_to_scale_them() {
    echo '{"type": "graph", "layers": [{"type": "flatten"}, {"type": "linear"}]}' >net.json
    fails 1 'start it with {"type": "scaling"}' singa train net.json --data "$data/images"
}

for command in eval train; do
    run samples_of_another_shape_are_named $command
    run labels_beyond_the_classes_are_refused $command
done
run another_shape_passes_if_the_layers_take_it
run the_last_class_and_fewer_classes_pass
run one_output_is_two_classes_or_a_number
run eval_fails_after_a_loss_that_is_not_finite
run an_embedding_with_too_few_tokens_is_named
run a_graph_on_pixels_is_told_to_scale_them
finish
