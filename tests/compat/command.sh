#!/bin/bash
# The command still has the flags, the JSON keys and the variables of version 1.0.
# shellcheck source=tests/compat/common.sh
. "$TOP_SRCDIR/tests/compat/common.sh"
all_need_time

# listed FILE NAME: the words on that file's lines that start with "NAME:". There must be some.
listed() {
    sed -n "s/^$2: //p" "$frozen/$1" | tr ' ' '\n' | grep .
}

# The help is made from the table that the parser reads.
the_flags_stay() {
    local name words
    cut -d : -f 1 "$frozen/flags.txt" | uniq >names
    while read -r name; do
        read -r -a words <<<"$name"
        singa "${words[@]}" --help >help
        {
            grep -oE '^  (-[a-z], )? *--[a-z0-9-]+' help | tr -s ' ,' '\n'
            tr -cs 'a-z0-9-' '\n' <help | grep -v '^-'
        } >offered
        echo "singa $name lacks:"
        listed flags.txt "$name" >wanted
        none -vxf offered wanted
    done <names
}

the_variables_stay() {
    local name
    while read -r name; do
        echo "$name"
        grep -rqF --include='*.c' "\"$name\"" "$TOP_SRCDIR"/{libsinga-core,io,model,plugins}
    done <"$frozen/variables.txt"
}

# has_keys NAME COMMAND...: its JSON has the paths that keys.txt lists under that name.
has_keys() {
    local path steps
    "${@:2}" --json >"$1.json"
    listed keys.txt "$1" >paths
    while read -r path; do
        IFS=. read -r -a steps <<<"$path"
        field "$1.json" "${steps[@]}" >value || {
            echo "$1 lacks $path"
            return 1
        }
    done <paths
}

the_keys_of_models_stay() {
    unpack
    has_keys train train_plants --steps 10 --out plants --resume --profile
    has_keys train-text singa train letters.safetensors --data letters.txt --steps 1
    has_keys eval singa eval plants --data plants.csv --confusion
    has_keys eval-text singa eval letters.safetensors --data letters.txt
    singa train linear.json --data plants.csv --label height --missing drop --out heights
    has_keys eval-numbers singa eval heights --data plants.csv --missing drop
    has_keys run singa run plants plants.csv --top 2
    has_keys run-values singa run plants plants.csv --top 0
    has_keys run-out singa run plants plants.csv --out outputs
    has_keys generate singa generate letters.safetensors --prompt a --length 2
    has_keys cpd singa cpd visits.csv --rank 1 --iters 1
}

the_keys_of_files_stay() {
    unpack
    has_keys convert singa convert matrix.npy again.npz
    has_keys inspect-tensors singa inspect matrix.safetensors
    has_keys inspect-net singa inspect linear.json
    has_keys inspect-data singa inspect plants.csv --label kind
    has_keys inspect-sparse singa inspect visits.csv --value count
    need PROTOBUF
    has_keys inspect-onnx singa inspect plants.onnx
    has_keys inspect-records singa inspect pictures.rec
}

the_keys_of_pools_stay() {
    need POOL
    unpack
    has_keys pool-create singa pool create new --byte-size 16K
    has_keys pool-put singa pool put new x matrix.npy
    has_keys pool-put-each singa pool put new all matrix.npz --each
    has_keys pool-get singa pool get new x x.npy
    has_keys pool-move singa pool move new x --to block
    has_keys pool-ls singa pool ls new
    has_keys pool-check singa pool check new
    has_keys pool-rm singa pool rm new x
}

the_keys_of_backends_stay() {
    has_keys version singa --version
    has_keys devices singa devices
    has_keys conform singa conform --op fill --case 0
}

run the_flags_stay
run the_variables_stay
run the_keys_of_models_stay
run the_keys_of_files_stay
run the_keys_of_pools_stay
run the_keys_of_backends_stay
finish
