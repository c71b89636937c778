#!/bin/bash
# What version 1.0 stored opens whole. write_files.sh made the files. The contents expected here are
# those that went into them; the outputs and losses are those of version 1.0's unbroken runs.
# shellcheck source=tests/compat/common.sh
. "$TOP_SRCDIR/tests/compat/common.sh"
# shellcheck source=tests/comm/common.sh
. "$TOP_SRCDIR/tests/comm/common.sh"
all_need_time

# column NUMBERS: those of the CSV on standard input, without its header, on one line.
column() {
    tail -n +2 | cut -d , -f "$1" | paste -s -d ' '
}

holds_the_matrix() {
    singa convert "$1" matrix.csv
    is "$(cat matrix.csv)" $'1,-2.5,3\n0.125,5,1024'
}

tensors_open() {
    [ "$1" != bin ] || need PROTOBUF
    unpack
    holds_the_matrix "matrix.$1"
}

# pictures_open FILE LABELS PICTURES OPTION...: pixel n of all the pictures is 37 n modulo 256.
pictures_open() {
    [ "$1" = pictures.npz ] || need PROTOBUF PNG
    unpack
    singa convert "$1" pictures.csv "${@:4}"
    is "$(column 17 <pictures.csv)" "$2"
    local picture pixel pixels=()
    for picture in $3; do
        for pixel in {0..15}; do
            pixels+=($(((16 * picture + pixel) * 37 % 256)))
        done
    done
    is "$(column 1-16 <pictures.csv | tr , ' ')" "${pixels[*]}"
}

a_table_model_predicts() {
    [ "$1" = plants ] || need PROTOBUF
    unpack
    singa run "$1" plants.csv >output
    is "$(column 2 <output)" "herb tree herb tree herb tree"
    near "$(column 3 <output)" "0.98092 0.980005 0.614887 0.998862 0.564219 0.983968"
}

a_libsvm_model_predicts() {
    unpack
    is "$(singa run points.safetensors points.svm | column 2)" "1 -1 1 -1"
}

a_language_model_generates() {
    unpack
    is "$(singa generate letters.safetensors --prompt b --length 7 --temperature 0)" bcdabcda
}

# With text.json, layers.json has every built-in type.
every_layer_keeps_its_meaning() {
    need PROTOBUF PNG
    unpack
    near "$(singa run layers.safetensors pictures.rec --top 0 | column 2-)" \
        "-0.437267,0.563349 -0.673600,2.690424 -3.945254,-3.368992
        -4.676168,-0.438532 -2.185870,-1.566600 -0.978134,0.606413"
}

# resumed FILE STEPS LOSS: the JSON of a run that went on after so many steps.
resumed() {
    is "$(field "$1" resumed_steps)" "$2"
    near "$(field "$1" loss)" "$3"
}

every_layer_resumes() {
    need PROTOBUF PNG
    unpack
    mkdir run
    cp layers.safetensors run/checkpoint.safetensors
    train_layers --steps 6 --out run --resume >result
    resumed result 3 0.395409
}

a_run_resumes_with_its_history() {
    unpack
    cp plants/metrics.csv earlier.csv
    train_plants --steps 12 --out plants --resume >result
    resumed result 9 0.0118002
    near "$(field result validation_loss),$(field result best_epoch)" 0.424477,6
    # Later versions may add columns.
    head -n 10 plants/metrics.csv | cut -d , -f 1-9 | diff - earlier.csv
}

two_ranks_resume() {
    need_mpi
    unpack
    mkdir run
    cp ranks.safetensors run/checkpoint.safetensors
    launch 2 "$TOP_BUILDDIR/cli/singa" train linear.json --data points.svm --schedule constant \
        --seed 1 --optimizer sgd --momentum 0.5 --lr 0.1 --sparse-share 0.3 --steps 6 --out run \
        --resume --json >result
    resumed result 3 0.327883
}

a_decomposition_resumes() {
    unpack
    singa cpd visits.csv --rank 2 --iters 2 --tol 0 --out factors --resume
    diff factors/mode1.ids.csv <(printf '%s\n' who ann bob cy)
    near "$(cat factors/*.mat)" "$(cat "$frozen"/files/factors/*.mat)"
    singa cpd visits.csv --rank 2 --iters 4 --tol 0 --out factors --resume --json >result 2>notes
    grep 'resumed  after iteration 2' notes
    near "$(field result fit)" 0.808268
}

a_sparse_tensor_opens() {
    unpack
    singa convert visits.tns dense.npy
    singa convert dense.npy dense.csv
    is "$(cat dense.csv)" $'3,0,0,1\n0,2,5,0\n4,0,0,6'
}

need_a_pool() {
    need POOL
    [ "$(printf '\1\0' | od -An -td2)" -eq 1 ] || skip "this pool is of a little-endian machine"
}

a_pool_opens_and_takes_more() {
    need_a_pool
    unpack
    singa pool ls pool --json >listing
    local at key facts=()
    for at in 0 1 2; do
        for key in name tier kind pinned; do
            facts+=("$(field listing objects $at $key)")
        done
    done
    is "${facts[*]}" "far block cache false near byte durable true snapshot byte durable false"
    is "$(field listing byte_size) $(field listing cache_quota)" "16384 1048576"
    singa pool put pool later matrix.npy
    singa pool check pool
    for key in far near later; do
        singa pool get pool $key got.npy
        holds_the_matrix got.npy
    done
    singa pool get pool snapshot got.safetensors
    cmp got.safetensors plants/checkpoint.safetensors
}

# raise FILE TEXT: makes the version after that text a 2.
raise() {
    LC_ALL=C sed -E "s/($2)1/\12/" "$1" >raised
    ! cmp -s raised "$1" && mv raised "$1"
}

a_later_model_is_refused() {
    unpack
    local reason='singa.version is "2", not "1"; a later singa may read it'
    raise points.safetensors 'singa.version":"'
    fails 1 "$reason" singa run points.safetensors points.svm
    fails 1 "$reason" singa train linear.json --data points.svm --weights points.safetensors
    need PROTOBUF
    raise plants.onnx 'singa.version..'
    fails 1 "$reason" singa run plants.onnx plants.csv
}

run tensors_open npy
run tensors_open npz
run tensors_open safetensors
run tensors_open idx
run tensors_open bin
run pictures_open pictures.npz '0 1 1 0 1 0' '0 1 2 3 4 5'
for records in pictures.rec pictures.lmdb; do
    run pictures_open $records 'cat cat cat dog dog dog' '0 3 5 1 2 4' --channels 1 --image-size 4
done
run a_table_model_predicts plants
run a_table_model_predicts plants.onnx
run a_table_model_predicts imported.safetensors
run a_libsvm_model_predicts
run a_language_model_generates
run every_layer_keeps_its_meaning
run every_layer_resumes
run a_run_resumes_with_its_history
run two_ranks_resume
run a_decomposition_resumes
run a_sparse_tensor_opens
run a_pool_opens_and_takes_more
run a_later_model_is_refused
finish
