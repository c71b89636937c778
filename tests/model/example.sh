#!/bin/bash
# The program in examples/ trains a net, and reports its errors.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

example=$TOP_BUILDDIR/examples/fashion
data=/usr/share/datasets/fashion-mnist

# shorten FILE HEADER_BYTES SAMPLE_BYTES: the first 4096 samples of an IDX file.
shorten() {
    gzip -dc "$data/$1.gz" >whole
    {
        head -c 4 whole
        printf '\0\0\20\0'
        head -c $(($2 + 4096 * $3)) whole | tail -c +9
    } >"part/$1"
}

learns_fashion_mnist() {
    [ -d "$data" ] || skip "the package dataset-fashion-mnist is not installed"
    need_time
    mkdir part
    for split in train t10k; do
        shorten "$split-images-idx3-ubyte" 16 784
        shorten "$split-labels-idx1-ubyte" 8 1
    done
    "$example" part model.safetensors | tee output
    awk '/^epoch 1: test accuracy/ && $NF >= 0.77 { good = 1 } END { exit !good }' output
    grep -qa singa.architecture model.safetensors
}

names_missing_data() {
    fails 1 nowhere "$example" nowhere model.safetensors
    [ ! -e model.safetensors ]
}

run learns_fashion_mnist
run names_missing_data
finish
