#!/bin/bash
# singa train, eval and run on ONNX models.
# shellcheck source=tests/cli/common.sh
. "$TOP_SRCDIR/tests/cli/common.sh"

(cd "$data" && "$TOP_BUILDDIR/tests/onnx/make_models") || echo "Bail out! make_models failed"

tune() {
    singa train "$data/classifier.onnx" --data "$data/images" --new-head --optimizer adam \
        --lr 0.05 --schedule constant --json "$@"
}

a_tuned_model_scores_and_resumes() {
    fails 1 "--new-head" singa train "$data/classifier.onnx" --data "$data/images"
    tune --epochs 6 --out whole >report
    holds "$(field report test_accuracy) > 0.9"
    singa eval whole --data "$data/images" --json >scores
    holds "($(field scores test_loss) - $(field report test_loss)) ^ 2 < 1e-10"

    tune --epochs 3 --out parts
    tune --epochs 6 --out parts --resume >resumed
    holds "$(field resumed loss) == $(field report loss)"
}

initializers_freeze_by_name() {
    tune --steps 1 --freeze 'fc.*' >report
    holds "$(field report trainable_parameters) == 2 * 3 * 3"
}

images_take_the_form_of_the_input() {
    singa train "$data/small.onnx" --data "$data/images" --steps 1 --out tuned 2>&1 |
        grep -F "[3, 4, 4]"
    singa eval tuned --data "$data/images"
    fails 1 "must be [-1, 3, 4, 4]" singa eval "$data/small.onnx" --data "$data/images" --image-size 5
}

eval_takes_the_batch_that_a_model_fixes() {
    singa eval "$data/fixed.onnx" --data "$data/images" --json >scores
    holds "$(field scores test_samples) == 40"
}

tensors_go_in_whole() {
    singa run "$data/sums.onnx" "$data/ones.pb" "$data/axis.pb" >sums
    [ "$(tail -n 1 sums)" = 100,100 ]
    singa run "$data/sums.onnx" "$data/ones.pb" "$data/axis.pb" --out results
    singa run "$data/sums.onnx" results/output_1.npy "$data/axis.pb" >sums
    [ "$(tail -n 1 sums)" = 100,-5050 ]
    fails 1 "takes 2 inputs, not 1" singa run "$data/sums.onnx" "$data/ones.pb"
}

run a_tuned_model_scores_and_resumes
run initializers_freeze_by_name
run images_take_the_form_of_the_input
run eval_takes_the_batch_that_a_model_fixes
run tensors_go_in_whole
finish
