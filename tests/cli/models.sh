#!/bin/bash
# Described nets, the ResNets, fine-tuning and the metrics of singa eval.

# shellcheck source=tests/cli/common.sh
. "$TOP_SRCDIR/tests/cli/common.sh"

cat >"$data/net.json" <<'JSON'
{"type": "sequential", "layers": [
    {"type": "flatten"},
    {"type": "linear", "name": "body", "outputs": 16},
    {"type": "relu"},
    {"type": "linear", "name": "head"}]}
JSON

net() {
    singa train "$data/net.json" --data "$data/images" "$@"
}

# same A B KEY: two results agree on that number.
same() {
    holds "($(field "$1" "$3") - $(field "$2" "$3")) ^ 2 < 1e-10"
}

a_described_net_takes_its_sizes_from_the_data() {
    net --epochs 10 --batch 16 --lr 0.02 --out run --json >json
    [ "$(field json parameters)" = $((65 * 16 + 17 * 4)) ]
    holds "$(field json test_accuracy) >= 0.95"
    singa eval run --data "$data/images" --json >scores
    same json scores test_loss
    singa train "$data/net.json" --data "$data/line.npz" --steps 1 --json >json
    [ "$(field json parameters)" = $((4 * 16 + 17)) ]
}

a_net_may_have_a_byte_order_mark_and_crlf() {
    { printf '\357\273\277' && sed 's/$/\r/' "$data/net.json"; } >marked.json
    singa train marked.json --data "$data/images" --steps 0 --out marked
    net --steps 0 --out plain
    cmp {marked,plain}/model.safetensors
    singa inspect marked.json | grep -Eq '^body +linear +outputs 16$'
}

inspect_shows_a_net_as_written_or_as_built() {
    SINGA_BACKEND=absent singa inspect "$data/net.json" | grep -Eq '^body +linear +outputs 16$'
    singa inspect "$data/net.json" --data "$data/images" | grep -Eq '^body +linear +inputs 64'
    singa inspect mlp --data "$data/images" --json >json
    [ "$(field json parameters)" = $((65 * 256 + 257 * 128 + 129 * 4)) ]
    fails 2 "add --data" singa inspect mlp
}

an_error_in_a_net_names_the_file_and_the_place() {
    sed 's/"outputs"/"outptus"/' "$data/net.json" >typo.json
    fails 1 outptus singa train typo.json --data "$data/images"
    grep -q 'typo.json.*body' stderr
    head -n 3 "$data/net.json" >cut.json
    fails 1 "line 4" singa train cut.json --data "$data/images"
    fails 1 "cut.json: line 4" singa inspect cut.json
}

a_resnet_takes_a_step() {
    need_time
    singa train resnet20 --data "$data/images" --steps 1 --batch 4 --no-eval --json >json
    # Three input channels and ten classes make it 272,474.
    [ "$(field json parameters)" = $((272474 - 2 * 16 * 9 - 6 * 65)) ]
    holds "$(field json loss) > 0"
}

frozen_parameters_keep_their_values() {
    net --steps 0 --out before
    net --steps 3 --freeze 'body.*' --freeze '*.weight' --out after --json >json
    [ "$(field json trainable_parameters)" = 4 ]
    # Only the 16 bytes of head.bias may differ.
    cmp -l {before,after}/model.safetensors >changes || true
    awk 'NR == 1 { first = $1 } END { exit !(NR > 0 && $1 - first < 16) }' changes
    fails 1 "tail.*" net --freeze 'tail.*'
}

accumulated_batches_act_as_one() {
    net --steps 3 --optimizer sgd --lr 0.1 --batch 32 --json >whole
    net --steps 3 --optimizer sgd --lr 0.1 --batch 8 --accumulate 4 --json >parts
    same whole parts loss
    same whole parts test_loss
}

lower_precision_comes_close() {
    net --steps 5 --json >full
    for precision in bf16 f16; do
        net --steps 5 --precision $precision --json >half
        holds "($(field full loss) - $(field half loss)) ^ 2 < 1e-3"
        [ "$(field full loss)" != "$(field half loss)" ]
    done
}

weights_bring_their_scaling() {
    cp "$data/net.json" .
    singa train "$1" --data "$data/far.npz" --normalize --steps 20 --out first
    singa eval first --data "$data/far.npz" --json >saved
    holds "$(field saved test_loss) < 5"
    singa eval "$1" --weights first --data "$data/far.npz" --json >loaded
    same saved loaded test_loss
    singa train "$1" --weights first --data "$data/far.npz" --steps 0 --out second
    cmp {first,second}/model.safetensors
    singa train "$1" --weights first --data "$data/line.npz" --normalize --steps 0 2>notes
    grep -q 'warning: .*another scaling' notes
}

class_metrics_follow_from_the_confusion_matrix() {
    net --steps 2 --lr 0.005 --out run
    singa eval run --data "$data/images" --confusion --json >json
    field json confusion | tr -c '0-9\n' ' ' | awk '{
        for (cell = 0; cell < 16; cell++) {
            labelled[int(cell / 4)] += $(cell + 1)
            predicted[cell % 4] += $(cell + 1)
        }
        for (class = 0; class < 4; class++) {
            right = $(5 * class + 1)
            accuracy += right / 40
            precision += right ? right / predicted[class] / 4 : 0
            recall += right / labelled[class] / 4
            f1 += right / (predicted[class] + labelled[class]) / 2
        }
        print "accuracy", accuracy "\nprecision", precision "\nrecall", recall "\nf1", f1
    }' >expected
    while read -r key value; do
        holds "($(field json "test_$key") - $value) ^ 2 < 1e-10 && $value > 0 && $value < 1"
    done <expected
    [ "$(wc -l <expected)" = 4 ]
    none 'top5|rmse' json
    singa eval run --data "$data/images" --confusion >text
    [ "$(grep -Ec '^ +[0-3]:( +[0-9]+){4}$' text)" = 4 ]
}

top_five_needs_more_than_five_classes() {
    sed 's/"name": "head"/&, "outputs": 6/' "$data/net.json" >six.json
    singa eval six.json --data "$data/images" --json >json
    holds "$(field json test_top5_accuracy) > $(field json test_accuracy)"
}

# The logits -2, -1, 1, 2 and 3 have the labels 0, 1, 0, 0 and 1.
two_classes_are_judged_by_the_second() {
    echo '{"type": "linear", "outputs": 1, "bias": false}' >logit.json
    singa eval logit.json --weights "$data/one.npz" --data "$data/pair.npz" --confusion --json >json
    [ "$(field json confusion) $(field json test_recall)" = "[[1,2],[1,1]] 0.5" ]
    holds "($(field json test_precision) - 1 / 3) ^ 2 + ($(field json test_auc) - 4 / 6) ^ 2 < 1e-12"
}

regression_gets_rmse_and_r2() {
    singa train "$data/net.json" --data "$data/line.npz" --steps 100 --lr 0.03 --loss "$1" --out run
    singa eval run --data "$data/line.npz" --loss mse --json >json
    holds "($(field json test_rmse) ^ 2 - $(field json test_loss)) ^ 2 < 1e-10"
    holds "$(field json test_r2) > 0.98 && $(field json test_r2) < 1"
    fails 1 "needs targets that are classes" singa eval run --data "$data/line.npz" --confusion
}

run a_described_net_takes_its_sizes_from_the_data
run a_net_may_have_a_byte_order_mark_and_crlf
run inspect_shows_a_net_as_written_or_as_built
run an_error_in_a_net_names_the_file_and_the_place
run a_resnet_takes_a_step
run frozen_parameters_keep_their_values
run accumulated_batches_act_as_one
run lower_precision_comes_close
run weights_bring_their_scaling mlp
run weights_bring_their_scaling net.json
run class_metrics_follow_from_the_confusion_matrix
run two_classes_are_judged_by_the_second
run top_five_needs_more_than_five_classes
run regression_gets_rmse_and_r2 l1
run regression_gets_rmse_and_r2 huber
finish
