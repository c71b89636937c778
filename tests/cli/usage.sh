#!/bin/bash
# What every subcommand shares: help, parsing, suggestions, exit statuses; and singa devices.

# shellcheck source=tests/cli/common.sh
. "$TOP_SRCDIR/tests/cli/common.sh"

help_has_an_example_and_fits_a_terminal() {
    for command in "" train eval generate inspect devices conform; do
        singa ${command:+"$command"} --help >help 2>errors
        grep -A1 '^Example:' help | grep -q "singa ${command:-train}"
        grep -q -- '--backend' help
        none '.{81}' help
        [ ! -s errors ]
    done
}

the_version_needs_no_other_argument() {
    singa --version | grep -Eq '^singa [0-9]+\.[0-9]+\.[0-9]+$'
    singa train --version --json >json
    [ "singa $(field json version)" = "$(singa --version)" ]
}

mistyped_names_get_a_suggestion() {
    fails 2 "did you mean 'train'?" singa trian
    fails 2 "did you mean 'eval'?" singa evaluate
    fails 2 "did you mean '--epochs'?" singa train mlp --data x --epoch=2
    fails 2 "did you mean '--batch'?" singa train mlp --data x --batch-size 2
    fails 2 "did you mean '--lr'?" singa train mlp --data x -lr 2
    fails 2 "did you mean 'cnn'?" singa train CNN --data x
    fails 2 "did you mean 'adamw'?" singa train mlp --data x --optimizer adamww
    fails 2 "did you mean 'cosine'?" singa train mlp --data x --schedule cos
    fails 2 "did you mean 'cross-entropy'?" singa eval mlp --data x --loss cross_entropy
    fails 1 "did you mean 'cpu'?" singa train mlp --data x --backend cup:0
    SINGA_BACKEND=cpuu fails 1 "did you mean 'cpu'?" singa eval mlp --data x
    fails 2 "unknown command 'zebra'" singa zebra
    none 'did you mean' stderr
}

numbers_are_read_strictly() {
    for value in 2x 1.5 1e3 0x10 ' 2' -; do
        fails 2 "--epochs needs a whole number" singa train mlp --data x --epochs "$value"
    done
    for value in 0,1 nan inf 0x1p-3 1e .; do
        fails 2 "--lr needs a number" singa train mlp --data x --lr="$value"
    done
    fails 2 "--lr is out of range" singa train mlp --data x --lr 1e999
    fails 2 "--lr must be at least 0" singa train mlp --data x --lr -0.1
    fails 2 "--batch must be at least 1" singa train mlp --data x --batch 0
    fails 2 "--seed must be at most" singa train mlp --data x --seed 99999999999999999999
    fails 2 "--threads must be at most" singa devices --threads 100000
}

wrong_usage_says_what_is_wrong() {
    fails 2 "name a command" singa
    fails 2 "train needs a MODEL" singa train --data x
    fails 2 "train needs --data" singa train mlp
    fails 2 "--data needs a value" singa train mlp --data --json
    fails 2 "--out needs a value" singa train mlp --data x --out=
    fails 2 "--json takes no value" singa devices --json=1
    fails 2 "unexpected argument 'more'" singa inspect file more
    fails 2 "not both" singa train mlp --data x --epochs 1 --steps 1
    fails 2 "--overwrite needs --out" singa train mlp --data x --overwrite
    fails 2 "--warmup needs whole steps" singa train mlp --data x --warmup 2.5
    fails 2 "--label-smoothing must be at most 1" singa train mlp --data x --label-smoothing 2
    fails 2 "generate needs --prompt" singa generate run
    [ ! -s stdout ]
}

a_failed_write_to_standard_output_is_a_failure() {
    [ -c /dev/full ] || skip "this system has no /dev/full"
    ln -s /dev/full stdout
    fails 1 "cannot write to standard output: No space left" singa devices --json
    fails 1 "cannot write to standard output" singa --help
}

the_flags_for_backend_and_threads_beat_the_environment() {
    SINGA_BACKEND=absent singa --backend cpu --threads=2 train mlp --data "$data/line.npz" \
        --steps 1 --json >json 2>notes
    [ "$(field json backend) $(field json threads)" = "cpu 2" ]
    grep -qF "cpu: $(field json device)" notes
}

devices_lists_usable_and_broken_plugins() {
    echo "not a library" >singa-broken.so
    export SINGA_PLUGIN_PATH=$PWD
    singa devices --json >json
    for index in $(seq 0 9); do
        name=$(field json "$index" backend) || break
        field json "$index" >"$name.json"
    done
    [ "$(field broken.json available) $(field broken.json abi)" = "false null" ]
    [ "$(field broken.json devices)" = "[]" ]
    [ "$(field cpu.json available)" = true ]
    [ -f "$(field cpu.json path)" ]
    singa devices >text
    field broken.json reason | grep -qFf - text
    field cpu.json devices 0 | grep -qFf - text
}

run help_has_an_example_and_fits_a_terminal
run the_version_needs_no_other_argument
run mistyped_names_get_a_suggestion
run numbers_are_read_strictly
run wrong_usage_says_what_is_wrong
run a_failed_write_to_standard_output_is_a_failure
run the_flags_for_backend_and_threads_beat_the_environment
run devices_lists_usable_and_broken_plugins
finish
