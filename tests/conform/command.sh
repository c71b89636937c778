#!/bin/bash
# singa conform's TAP, its JSON, its options and wrong usage.

# shellcheck source=tests/conform/common.sh
. "$TOP_SRCDIR/tests/conform/common.sh"

export SINGA_THREADS=1

# Lists the numbers of the float32 cases that run, on a backend where each of those fails.
numbers() {
    plant "unwritten element"
    singa conform "$@" >tap || true
    sed -n 's/^#   case \([0-9]*\) failed$/\1/p' tap | sort -n
}

# Automake's driver is a reader of TAP that we did not write. Prints its verdict on each test.
read_as_tap() {
    bash "$TOP_SRCDIR/build-aux/tap-driver.sh" --test-name conform --log-file log --trs-file trs \
        --color-tests no --ignore-exit -- cat "$1" >verdicts
    sed -n 's/^:test-result: //p' trs | xargs
}

tap_has_a_line_for_each_op() {
    singa conform --op local_response_norm,random --op fill >tap 2>stderr
    cat tap
    [ "$(head -n 1 tap)" = "TAP version 13" ]
    grep -qx 'ok 1 - fill: 32 passed' tap
    grep -qx 'ok 2 - random: 16 passed' tap
    [ "$(read_as_tap tap)" = "PASS PASS SKIP" ]
    grep -q '^backend  cpu' stderr
}

a_plugin_s_text_cannot_break_the_tap() {
    plant "last bit"
    fails 1 "cases failed" singa conform --op fill,arg_reduce --cases 16
    [ "$(read_as_tap stdout)" = "FAIL PASS" ]
    grep -Ex '#     implementation: planted # "\\(n|x0a)�' stdout
}

json_has_counts_names_and_failures() {
    plant "last bit"
    fails 1 "cases failed" singa conform --op random,arg_reduce --json
    [ "$(field stdout backend)" = planted ]
    [ "$(field stdout device)" = 'Planted "device" �' ]
    # Every other case of random is float32, and arg_reduce has no float result.
    [ "$(field stdout passed) $(field stdout failed) $(field stdout declined)" = "56 8 0" ]
    [ "$(field stdout ops random passed) $(field stdout ops random failed)" = "8 8" ]
    [ "$(field stdout ops random implementations $'planted # "\n�')" = 16 ]
    [ "$(field stdout conforms)" = false ]
    [ "$(field stdout failures 7 op) $(field stdout failures 7 case)" = "random 14" ]
    [[ $(field stdout failures 7 operands) == *"y float32["* ]]
    field stdout failures 7 reason >expected
    fails 1 "1 case failed" bash -c "$(field stdout failures 7 repeat) --json"
    field stdout case reason | cmp - expected
}

one_case_is_described() {
    singa conform --op conv --case 1 >tap
    grep -qx 'ok 1 - conv: 1 passed' tap
    grep -q '^#     operands: groups .*; weight ' tap
}

# Of random's 16 cases in a round, the even ones are float32, and thus fail.
cases_rounds_seeds_and_shards_choose_numbers() {
    [ "$(numbers --op random | xargs)" = "0 2 4 6 8 10 12 14" ]
    [ "$(numbers --op random --cases 99 | xargs)" = "0 2 4 6 8 10 12 14" ]
    [ "$(numbers --op random --cases 5 | xargs)" = "0 12 14" ]
    [ "$(numbers --op random --seed 2 | xargs)" = "32 34 36 38 40 42 44 46" ]
    diff <(numbers --op random --rounds 2) <(seq 0 2 30)
    for shard in 1 2 3; do
        numbers --op random --shard $shard/3 >"shard$shard"
        [ -s "shard$shard" ]
    done
    diff <(sort -n shard?) <(seq 0 2 14)
}

an_empty_shard_is_no_pass() {
    fails 1 "no case is selected" singa conform --op fill --cases 1 --shard 2/2
}

the_repeat_command_survives_the_shell() {
    plant "last bit"
    ln -s "$SINGA_PLUGIN_PATH" "it's \$here"
    SINGA_PLUGIN_PATH="$PWD/it's \$here" fails 1 failed singa conform --op random --fallback --json
    local repeat
    repeat=$(field stdout failures 0 repeat)
    [[ $repeat == *" conform --backend planted --threads 1 --fallback --op random --case 0" ]]
    unset SINGA_PLUGIN_PATH
    fails 1 "1 case failed" bash -c "$repeat"
}

wrong_usage_is_named() {
    fails 2 "did you mean" singa conform --op fill,matmull
    grep -q "unknown op 'matmull' (choose from device, copy, " stderr
    fails 2 "unknown op ''" singa conform --op fill,
    fails 2 "--case needs --op with one name" singa conform --case 1
    fails 2 "--case needs --op with one name" singa conform --case 1 --op fill,copy
    fails 2 "--case cannot go with --rounds" singa conform --case 1 --op fill --rounds 2
    fails 2 "--case must be at least 0" singa conform --case=-1 --op fill
    fails 2 "--cases must be at least 1" singa conform --cases 0
    fails 2 "--rounds must be at most" singa conform --rounds 9999999999
    for shard in 0/2 3/2 1 1/ a/b 1/2/3; do
        fails 2 "--shard needs I/N" singa conform --shard $shard
    done
    fails 1 "nowhere" singa conform --backend nowhere
    [ ! -s stdout ]
}

run tap_has_a_line_for_each_op
run a_plugin_s_text_cannot_break_the_tap
run json_has_counts_names_and_failures
run one_case_is_described
run cases_rounds_seeds_and_shards_choose_numbers
run an_empty_shard_is_no_pass
run the_repeat_command_survives_the_shell
run wrong_usage_is_named
finish
