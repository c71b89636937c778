#!/bin/bash
# singa inspect.

# shellcheck source=tests/cli/common.sh
. "$TOP_SRCDIR/tests/cli/common.sh"

it_lists_tensors_without_a_backend() {
    export SINGA_BACKEND=absent
    singa inspect "$data/line.npz" >text
    grep -q 'npz, 2 tensors, 800 values' text
    grep -Eq '^x +float32 +\[200, 3\] +600$' text
    singa inspect "$data/images/train-images-idx3-ubyte.gz" --json >json
    [ "$(field json format) $(field json tensors 0 dtype)" = "idx uint8" ]
    [ "$(field json tensors 0 shape)" = "[200,8,8]" ]
}

it_describes_a_data_folder() {
    singa inspect "$data/images" | grep -Eq '^each sample +uint8 \[1, 8, 8\]$'
    singa inspect "$data/images" --json >json
    [ "$(field json train_samples) $(field json test_samples) $(field json classes)" = "200 40 4" ]
}

it_shows_the_layers_of_a_model() {
    singa train mlp --data "$data/images" --steps 0 --out run
    singa inspect run >text
    grep -Eq '^1\.weight +float32 +\[256, 64\] +16,384$' text
    grep -Eq '^1 +linear +.*256' text
}

control_characters_never_reach_the_terminal() {
    local name=$'odd\e\xff.bin'
    cp "$data/odd.safetensors" "$name"
    singa inspect "$name" >text
    grep -qF 'odd\x1b\xff.bin' text
    grep -qF '\x1b[2Jname' text
    grep -qF 'two\x0alines\x7f\xc2\x9b' text
    singa inspect "$name" --json >json
    [ "$(field json tensors 0 name)" = $'\e[2Jname' ]
    [ "$(field json path)" = $'odd\e\xef\xbf\xbd.bin' ]
    fails 1 'absent\x1b[2J: cannot open it' singa inspect $'absent\e[2J'
    LC_ALL=C none '[^ -~]' text json stderr
}

damage_is_named() {
    head -c 500 "$data/images/train-images-idx3-ubyte.gz" >./-cut.gz
    fails 1 "-cut.gz: truncated" singa inspect --json -- -cut.gz
    [ ! -s stdout ]
    mkfifo pipe
    fails 1 "pipe: it is a pipe" singa inspect pipe
}

a_net_past_the_limit_is_refused() {
    printf '{"type": "relu"}%*s' $((8 << 20)) '' >long.json
    fails 1 'over 8388608 bytes' singa inspect long.json
}

run it_lists_tensors_without_a_backend
run it_describes_a_data_folder
run it_shows_the_layers_of_a_model
run control_characters_never_reach_the_terminal
run damage_is_named
run a_net_past_the_limit_is_refused
finish
