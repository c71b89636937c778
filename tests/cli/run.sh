#!/bin/bash
# singa run, and what a model remembers of its data.
# shellcheck source=tests/cli/common.sh
. "$TOP_SRCDIR/tests/cli/common.sh"

# The price is 1000 + 100 size, and 500 more in town. A flat is dear from 2000 on.
write_flats() {
    awk 'BEGIN {
        print "size,Place,price,verdict"
        for (row = 0; row < 120; row++) {
            size = row % 20
            town = int(row / 20) % 2
            price = 1000 + 100 * size + 500 * town
            print size "," (town ? "town" : "land") "," price "," (price >= 2000 ? "=dear" : "cheap")
        }
    }' >flats.csv
    printf 'note;PLACE;Size\r\nx;town;17,5\r\ny;land;1\r\n' >asked.csv
    echo '{"type": "sequential", "layers": [{"type": "linear"}]}' >linear.json
}

train_linear() {
    singa train linear.json --data flats.csv --optimizer adam --lr 0.1 --steps 200 "$@"
}

numbers_come_back_in_the_units_of_the_table() {
    write_flats
    train_linear --label PRICE --ignore verdict --loss mse --out model
    singa run model asked.csv --json >result
    holds "($(field result predictions 0 value) - 3250) ^ 2 < 1"
    holds "($(field result predictions 1 value) - 1100) ^ 2 < 1"
    sed '1s/.*/size,place,price,verdict/; 2,$s/,\([0-9]*\)00,/,\130,/' flats.csv >dearer.csv
    singa eval model --data dearer.csv --json >scores
    holds "($(field scores test_rmse) - 30) ^ 2 < 1"

    cut -d ';' -f 1,2 asked.csv >short.csv
    fails 1 size singa run model short.csv
    fails 1 "trained on a table" singa run model "$data/line.npz"
    printf '\x89PNG\r\n\x1a\n\0\0\0\rIHDR' >photo.png
    fails 1 "trained on a table" singa run model photo.png
    fails 1 "model predicts numbers" singa run model asked.csv --top 1
    singa eval model --data "$data/line.npz" 2>&1 | grep 'must be scaled already'
}

a_repeated_list_adds_up() {
    write_flats
    train_linear --label verdict --ignore price --ignore size --out repeated
    train_linear --label verdict --ignore price,size --out joined
    cmp repeated/model.safetensors joined/model.safetensors
}

classes_come_back_by_name_and_stay_text() {
    write_flats
    train_linear --label verdict --ignore price --out model
    singa run model asked.csv --top 2 --batch 1 >result
    cat result
    [ "$(head -n 1 result)" = row,class,probability,class_2,probability_2 ]
    [ "$(cut -d , -f 1,2,4 result | tail -n +2 | tr -d '"' | xargs -d '\n')" = "1,'=dear,cheap 2,cheap,'=dear" ]
    holds "($(awk -F , 'NR == 2 { print $3 + $5 }' result) - 1) ^ 2 < 1e-10"
    fails 2 "--top is for printed" singa run model asked.csv --top 1 --out outputs
    sed s/cheap/fair/ flats.csv >other.csv
    fails 1 "model needs --new-head" singa train model --data other.csv
    echo '{"type": "linear", "inputs": 3, "outputs": 5}' >wide.json
    singa train wide.json --data "$data/line.npz" --loss mse --steps 0 --out wide
    singa train wide --data flats.csv --label verdict --ignore price --loss cross-entropy --steps 0 \
        2>&1 | grep 'wide has 5 outputs, and the 2 classes'
    singa eval model --data flats.csv --confusion | grep -E '^ +1:( +[0-9]+){2}  cheap$'
    singa eval model --data flats.csv --confusion --json >scores
    [ "$(field scores class_names 0)" = =dear ]
}

tensors_give_what_eval_scores() {
    singa train mlp --data "$data/images" --steps 3 --out model
    singa convert "$data/images" pixels.csv
    singa eval model --data pixels.csv 2>&1 | grep 'divided by 255'
    singa eval model --data "$data/images" --json >scores
    singa run model "$data/images/t10k-images-idx3-ubyte.gz" --batch 7 >result
    od -An -v -tu1 -j 8 -w1 "$data/images/t10k-labels-idx1-ubyte" | tr -d ' ' >labels
    correct=$(tail -n +2 result | paste -d , labels - | awk -F , '$1 == $3' | wc -l)
    holds "($correct / 40 - $(field scores test_accuracy)) ^ 2 < 1e-10"

    singa run model "$data/images/t10k-images-idx3-ubyte.gz" --batch 7 --out saved
    singa inspect saved/output_0.npy | grep -F '[40, 4]'
    singa run mlp "$data/images/t10k-images-idx3-ubyte.gz" --batch 7 --weights model --out built
    cmp saved/output_0.npy built/output_0.npy
    fails 2 "add --weights" singa run mlp "$data/line.npz"
    mv model mlp
    fails 2 "write ./ before it" singa run mlp "$data/line.npz"
    mv mlp model
    fails 2 "run needs MODEL INPUT" singa run model
    fails 1 "takes 1 input, not 2" singa run model "$data/line.npz" "$data/line.npz"
}

an_unfinished_run_says_that_it_has_no_model() {
    singa train mlp --data "$data/pair.npz" --steps 1 --out run
    rm run/model.safetensors
    fails 1 "run/model.safetensors: cannot open it" singa eval run --data "$data/pair.npz"
    grep -F 'finish it with --resume, or name run/checkpoint.safetensors' stderr
    fails 1 "run/model.safetensors: cannot open it" singa inspect run
    singa run run/checkpoint.safetensors "$data/pair.npz"
}

no_input_is_written_over() {
    write_flats
    cp flats.csv metrics.csv
    fails 1 "metrics.csv is an input" \
        singa train mlp --data metrics.csv --label verdict --out . --overwrite
    cmp flats.csv metrics.csv

    echo '{"type": "linear", "outputs": 1}' >line.json
    singa train line.json --data "$data/pair.npz" --steps 0 --out model
    singa run model "$data/pair.npz" --out first
    singa run model first/output_0.npy --out second
    cp first/output_0.npy kept.npy
    fails 1 "output_0.npy is an input" singa run model first/output_0.npy --out first/
    cmp first/output_0.npy kept.npy
}

bce_on_logits_names_the_other_loss() {
    fails 1 "use bce-with-logits" singa train mlp --data "$data/pair.npz" --loss bce --lr 0.1
}

# The two nets start from the same weights, so they are one model, spelt in two ways.
a_last_activation_is_not_taken_twice() {
    local last=$1 outputs=$2 loss=$3 loss_on_logits=$4
    local linear='{"type": "linear", "outputs": '$outputs'}'
    echo '{"type": "sequential", "layers": ['"$linear"']}' >logits.json
    echo '{"type": "sequential", "layers": ['"$linear"', {"type": "'"$last"'"}]}' >ended.json
    printf '0.5\n2\n' >asked.csv
    for net in logits ended; do
        singa train $net.json --data "$data/pair.npz" --steps 20 --lr 0.5 --out $net 2>$net.err
        singa eval $net --data "$data/pair.npz" --json >$net.scores
        singa run $net asked.csv --json >$net.result
    done
    grep "$loss, since" ended.err
    none since logits.err
    holds "($(field logits.scores test_loss) - $(field ended.scores test_loss)) ^ 2 < 1e-10"
    probability=$(field logits.result predictions 0 probability)
    holds "($probability - $(field ended.result predictions 0 probability)) ^ 2 < 1e-10"

    # With no loss on record, the last op tells.
    singa convert ended/model.safetensors weights.npz
    singa run ended.json asked.csv --weights weights.npz --top 1 --json >bare.result
    holds "($probability - $(field bare.result predictions 0 probability)) ^ 2 < 1e-10"
    for pair in logits:ended ended:logits; do
        singa run "${pair%:*}.json" asked.csv --weights "${pair#*:}" --json >swapped
        holds "($probability - $(field swapped predictions 0 probability)) ^ 2 < 1e-10"
        singa eval "${pair%:*}.json" --weights "${pair#*:}" --data "$data/pair.npz" --json >swapped
        holds "($(field logits.scores test_loss) - $(field swapped test_loss)) ^ 2 < 1e-10"
    done
    singa eval ended --data "$data/pair.npz" --loss "$loss_on_logits" 2>&1 | grep "ends in a $last, but"
    singa train ended --new-head --data "$data/five.npz" --steps 1 2>&1 | grep "$loss, since"
}

an_ending_that_cannot_fit_the_labels_is_refused() {
    echo '{"type": "sequential", "layers": [{"type": "linear"}, {"type": "softmax"}]}' >net.json
    fails 1 "always 1" singa train net.json --data "$data/line.npz"
    sed -i s/softmax/sigmoid/ net.json
    printf 'x,y\n1,0.1\n2,0.5\n' >table.csv
    fails 1 "cannot reach a standardised label" singa train net.json --data table.csv
    singa train net.json --data table.csv --loss bce --steps 1
}

one_class_of_a_softmax_is_a_probability() {
    echo '{"type": "sequential", "layers": [{"type": "linear", "outputs": 2}, {"type": "softmax"},
        {"type": "slice", "axis": 1, "start": 1, "stop": 2}]}' >net.json
    singa train net.json --data "$data/pair.npz" --steps 1 2>&1 | grep 'bce, since'
}

# The model knows five outputs but, trained for numbers, no names for them.
labels_that_number_the_outputs_keep_their_numbers() {
    echo '{"type": "linear", "outputs": 5}' >net.json
    singa train net.json --data "$data/five.npz" --loss mse --lr 0.1 --steps 300 --out model
    printf 'x,y\n1,0\n2,4\n1,0\n2,4\n' >table.csv
    singa eval model --data table.csv --loss cross-entropy --json >scores
    holds "$(field scores test_accuracy) == 1"
}

weights_bring_their_names_scaling_and_loss() {
    write_flats
    train_linear --label price --ignore verdict --loss huber --out plain
    sed '2,$s/00,/000,/' flats.csv >dearer.csv
    singa train linear.json --data dearer.csv --label price --label-kind numbers --ignore verdict \
        --steps 0 --out other
    singa run plain asked.csv >own
    singa run other asked.csv --weights plain | cmp own -
    singa eval plain --data flats.csv >own
    singa eval linear.json --weights plain --data flats.csv | cmp own -
}

# The net is y = 2 x, and was never given a table.
a_model_without_a_preparation_gets_raw_numbers() {
    printf 'x,y\n1,2.5\n2,4.5\n40,80.5\n' >table.csv
    echo 2 >two.csv
    echo '{"type": "linear", "bias": false}' >net.json
    singa convert two.csv two.npy
    singa convert two.npy weights.npz --tensor weight
    singa eval net.json --weights weights.npz --data table.csv --json >scores
    holds "($(field scores test_rmse) - 0.5) ^ 2 < 1e-10"
    holds "($(field scores test_loss) - 0.25) ^ 2 < 1e-10"
    fails 1 "store numbers as floats" singa train mlp --data "$data/five.npz" --label-kind numbers
}

# The best constant for these labels is their mean, 0.3, whose logit is -0.8473.
probabilities_as_labels_stay_unscaled() {
    printf 'x,y\n1,0.1\n2,0.1\n1,0.5\n2,0.5\n' >table.csv
    echo '{"type": "linear"}' >net.json
    singa train net.json --data table.csv --loss bce-with-logits --lr 0.1 --weight-decay 0 \
        --steps 300 --out model
    singa run model table.csv --json >result
    holds "($(field result predictions 0 value) + 0.8473) ^ 2 < 1e-4"
}

several_labels_are_scored_and_predicted_each() {
    singa train mlp --data "$data/bits.npz" --loss bce-with-logits --lr 0.01 --steps 50 --out model
    singa eval model --data "$data/bits.npz" --json >scores
    holds "$(field scores test_accuracy) == 1"
    singa run model "$data/bits.npz" --top 2 --json >result
    holds "$(field result predictions 1 probability_2) > 0.9"
}

a_last_softmax_generates_the_same_text() {
    seq 2000 >numbers.txt
    for last in identity softmax; do
        echo '{"type": "sequential", "layers": [{"type": "embedding", "tokens": 256, "width": 8},
            {"type": "linear"}, {"type": "'$last'"}]}' >net.json
        singa train net.json --data numbers.txt --context 8 --steps 20 --lr 0.1 --no-eval --out $last
        singa generate $last --prompt 1 --length 20 >$last.txt
    done
    cmp identity.txt softmax.txt
}

weights_with_a_later_description_are_refused() {
    singa train mlp --data "$data/pair.npz" --steps 0 --out run
    LC_ALL=C sed -E 's/(\\"version\\": ?)1/\12/' run/model.safetensors >later.safetensors
    fails 1 "a later singa may read it" \
        singa eval mlp --weights later.safetensors --data "$data/pair.npz"
}

a_new_head_keeps_the_rest() {
    singa train mlp --data "$data/pair.npz" --steps 1 --out two
    fails 1 "--new-head" singa train two --data "$data/five.npz"
    fails 1 "--new-head" singa train mlp --weights two --data "$data/five.npz"
    fails 2 "--new-head needs" singa train mlp --new-head --data "$data/five.npz"
    singa train two --new-head --data "$data/five.npz" --steps 0 --out saved
    singa train mlp --weights two --new-head --data "$data/five.npz" --steps 0 --seed 1 --out built
    singa run saved "$data/five.npz" --top 0 | grep value_4

    # With the head put back afresh, all three must be one model.
    for model in two saved built; do
        singa train mlp --weights $model --new-head --data "$data/pair.npz" --steps 0 --seed 2 --out "$model.2"
        singa run "$model.2" "$data/pair.npz" --top 0 >"$model.csv"
    done
    cmp two.csv saved.csv
    cmp two.csv built.csv
    singa train mlp --data "$data/pair.npz" --steps 0 --seed 2 --out fresh
    singa run fresh "$data/pair.npz" --top 0 >fresh.csv
    [ "$(cat two.csv)" != "$(cat fresh.csv)" ]
}

run numbers_come_back_in_the_units_of_the_table
run a_repeated_list_adds_up
run classes_come_back_by_name_and_stay_text
run tensors_give_what_eval_scores
run an_unfinished_run_says_that_it_has_no_model
run no_input_is_written_over
run bce_on_logits_names_the_other_loss
run a_last_activation_is_not_taken_twice softmax 2 log-loss cross-entropy
run a_last_activation_is_not_taken_twice sigmoid 1 bce bce-with-logits
run an_ending_that_cannot_fit_the_labels_is_refused
run one_class_of_a_softmax_is_a_probability
run labels_that_number_the_outputs_keep_their_numbers
run weights_bring_their_names_scaling_and_loss
run a_model_without_a_preparation_gets_raw_numbers
run probabilities_as_labels_stay_unscaled
run several_labels_are_scored_and_predicted_each
run a_last_softmax_generates_the_same_text
run weights_with_a_later_description_are_refused
run a_new_head_keeps_the_rest
finish
