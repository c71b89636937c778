#!/bin/bash
# Usage: write_files.sh SINGA CLIENT FOLDER
# Has the command and the compiled client write one small file of each format into a folder that
# holds the nets' descriptions. Run it for a release that changes a format; stored.sh reads them.
set -euo pipefail
# shellcheck source=tests/comm/common.sh
. "$(dirname "$0")/../comm/common.sh"

program=$(realpath "$1")
client=$(realpath "$2")
cd "$3"
export SINGA_BACKEND=cpu SINGA_THREADS=1

singa() {
    "$program" "$@"
}

bytes() {
    printf '%b' "$(printf '\\x%02x' "$@")"
}

# Six pictures of 4 x 4. Counting through them all, pixel n is 37 n modulo 256.
write_pictures() {
    local pixels
    mapfile -t pixels < <(seq 0 95 | awk '{ print $1 * 37 % 256 }')
    mkdir idx
    bytes 0 0 8 3 0 0 0 6 0 0 0 4 0 0 0 4 "${pixels[@]}" >idx/train-images-idx3-ubyte
    bytes 0 0 8 1 0 0 0 6 0 1 1 0 1 0 >idx/train-labels-idx1-ubyte
    singa convert idx pictures/
    mv pictures/0 pictures/cat
    mv pictures/1 pictures/dog
    singa convert pictures pictures.rec
    singa convert pictures pictures.lmdb
    singa convert idx pictures.npz
    rm -r idx pictures
}

write_tensors() {
    printf '%s\n' 1,-2.5,3 0.125,5,1024 >matrix.csv
    singa convert matrix.csv matrix.npy
    for ending in npz safetensors bin idx; do
        singa convert matrix.npy "matrix.$ending"
    done
    rm matrix.csv
}

write_runs() {
    printf '%s\n' 'height;soil;kind' '1,5;sand;herb' '20,25;clay;tree' ';sand;herb' \
        '31,0;loam;tree' '0,75;clay;herb' '18,5;loam;tree' >plants.csv
    printf '%s\n' '1 1:1 3:2' '-1 2:1.5' '1 1:2' '-1 2:0.5 3:-1' >points.svm
    printf 'abcd%.0s' {1..40} >letters.txt
    local usual=(--schedule constant --seed 1)

    singa train linear.json --data plants.csv --label kind "${usual[@]}" --optimizer adam \
        --lr 0.2 --batch 2 --validation 0.3 --keep-best --steps 9 --out plants
    singa train linear.json --data points.svm "${usual[@]}" --lr 0.5 --steps 20 --out points
    singa train text.json --data letters.txt --context 4 "${usual[@]}" --optimizer adam --lr 0.2 \
        --steps 60 --out letters
    singa train layers.json --data pictures.rec --channels 1 "${usual[@]}" --optimizer sgd \
        --transform 'resize:5 center-crop:4' --lr 0.002 --batch 4 --steps 3 --out layers
    singa convert plants/model.safetensors plants.onnx
    singa convert plants.onnx imported.safetensors
    mv points/model.safetensors points.safetensors
    mv letters/model.safetensors letters.safetensors
    mv layers/checkpoint.safetensors layers.safetensors
    rm -rf points letters layers plants/curves.svg plants/*.previous
}

# Each rank's unsent gradients are part of this checkpoint.
write_ranks() {
    launch 2 "$program" train linear.json --data points.svm --schedule constant --seed 1 \
        --optimizer sgd --momentum 0.5 --lr 0.1 --sparse-share 0.3 --steps 3 --out ranks
    mv ranks/checkpoint.safetensors ranks.safetensors
    rm -r ranks
}

write_decomposition() {
    printf '%s\n' who,what,when,count ann,tea,may,3 ann,jam,june,1 bob,tea,june,2 bob,jam,may,5 \
        cy,tea,may,4 cy,jam,june,6 >visits.csv
    singa cpd visits.csv --rank 2 --iters 2 --tol 0 --resume --out factors
    singa convert visits.csv visits.tns --value count
    rm -r visits.tns.ids
}

# The pool and the database are mostly zeros, so they are packed.
write_pool() {
    singa pool create pool --byte-size 16K --quota 1M
    singa pool put pool near matrix.npy --pin
    singa pool put pool far matrix.npy --cache
    singa pool move pool far --to block
    singa pool put pool snapshot plants/checkpoint.safetensors --raw
    rm -f pictures.lmdb/lock.mdb
    tar --create --owner=0 --group=0 --numeric-owner --mtime=@0 --sort=name pool pictures.lmdb |
        gzip -9 >databases.tar.gz
    rm -r pool pictures.lmdb
}

write_pictures
write_tensors
write_runs
write_ranks
"$client" loop
write_decomposition
write_pool
