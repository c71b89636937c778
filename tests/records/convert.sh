#!/bin/bash
# singa convert, and singa inspect on what it writes.

# shellcheck source=tests/cli/common.sh
. "$TOP_SRCDIR/tests/cli/common.sh"

need() {
    for library; do
        grep -q "define HAVE_$library 1" "$TOP_BUILDDIR/config.h" || skip "built without $library"
    done
}

tensors_pass_through_every_format() {
    need PROTOBUF
    singa convert "$data/line.npz" a.safetensors
    singa convert a.safetensors b.bin
    singa convert b c.npz
    singa convert c.npz d.idx --tensor x
    singa convert d.idx e.npy
    singa convert "$data/line.npz" direct.npy --tensor x
    cmp e.npy direct.npy
    singa inspect b | grep -q 'snapshot, 2 tensors, 800 values'
    gzip -dc "$data/images/train-images-idx3-ubyte.gz" >expected
    singa convert expected images.npy
    singa convert images.npy images-idx3-ubyte --json >json
    cmp expected images-idx3-ubyte
    [ "$(field json format)" = idx ]
}

a_snapshot_serves_as_weights() {
    need PROTOBUF
    echo '{"type": "sequential", "layers": [{"type": "linear", "outputs": 2},
           {"type": "batch_norm"}, {"type": "linear", "outputs": 1}]}' >net.json
    singa train net.json --data "$data/line.npz" --steps 3 --out run
    singa convert run weights.bin 2>stderr
    grep -q 'only the weights are kept' stderr
    grep -q 'it has no int64' stderr
    singa eval run --data "$data/line.npz" >expected
    singa eval net.json --weights weights --data "$data/line.npz" | diff expected -
}

images_pass_through_every_format() {
    need PROTOBUF PNG LMDB
    singa convert "$data/images" direct.npz
    mkdir set
    singa convert "$data/images" train.rec 2>stderr
    grep -q 'the test split is left out' stderr
    singa convert train.rec set/train.lmdb
    singa convert direct.npz set/test.bin --split test
    singa convert set back.npz --channels 1
    cmp direct.npz back.npz
    singa convert set/train.lmdb back.rec
    cmp train.rec back.rec
    singa inspect set/train.lmdb --json >json
    [ "$(field json format) $(field json records) $(field json first 0 shape)" = "lmdb 200 [8,8,1]" ]
    singa convert set folder
    [ "$(find folder/test -name '*.png' | wc -l)" = 40 ]
    singa inspect folder | grep -Eq '^class names +0, 1, 2, 3$'
}

jpegs_and_class_names_come_back_unchanged() {
    need PROTOBUF JPEG PNG
    printf '\0\0\10\3\0\0\0\1\0\0\0\2\0\0\0\3abcdef' >grey.idx
    printf '\0\0\10\3\0\0\0\2\0\0\0\1\0\0\0\3adbecf' >last.idx
    mkdir -p pets/{cat,dog}
    singa convert grey.idx pets/cat/a.JPG 2>stderr
    grep -q 'JPEG changes the pixels' stderr
    singa convert last.idx pets/dog/b.png
    singa convert pets/dog/b.png first.idx
    [ "$(tail -c 6 first.idx)" = aedcbf ]
    singa inspect pets/cat/a.JPG | grep -qF 'image, uint8 [1, 2, 3]'
    singa convert pets pets.rec
    singa inspect pets.rec | grep -Eq '^0000000001 .* \[2, 1, 3\] +1 +dog$'
    singa train mlp --data pets.rec --image-size 4 --steps 1 --out run
    singa run run pets.rec | grep -Eq '^1,(cat|dog),'
    singa convert pets.rec back
    cmp pets/cat/a.JPG back/cat/*.jpg
    cmp pets/dog/b.png back/dog/*.png
    singa convert pets.rec small.rec --image-size 5
    singa inspect small.rec | grep -qF '[5, 5, 3]'
    fails 1 'back: it exists' singa convert pets.rec back
    head -c 100 pets/cat/a.JPG >pets/cat/cut.jpg
    fails 1 cut.jpg singa convert pets other
    fails 1 cut.jpg singa inspect pets
    find . -name other -o -name '.singa*' | none .
}

tables_and_libsvm() {
    printf -- '-1 1:0.5 3:2\n+1 2:0.1\n' >sparse
    singa convert sparse dense.csv
    printf 'x1,x2,x3,label\n0.5,0,2,-1\n0,0.100000001,0,1\n' | diff - dense.csv
    singa inspect sparse --json >json
    [ "$(field json format) $(field json class_names)" = 'libsvm ["-1","1"]' ]
    printf 'size;colour\n1,5;red\n2,5;red\n;blue\n' >plain.csv
    singa inspect plain.csv >text
    grep -Eq '^size +number +1 +mean 2,' text
    grep -Eq '^colour +category' text
    singa convert dense.csv dense.npz 2>stderr
    grep -q scaled stderr
    singa convert dense.csv matrix.npy
    singa inspect matrix.npy | grep -Eq 'float64 +\[2, 4\]'
    singa convert "$data/line.npz" line.csv
    [ "$(head -n 1 line.csv) $(wc -l <line.csv)" = "x1,x2,x3,target 201" ]
    fails 1 'use .npz' singa convert sparse sparse.rec
}

any_records_are_shown_and_damage_is_named() {
    printf 'sg\1\0\2\0\0\0\0\0\0\0\0\33\3\0\0\0\0\0\0\0abc' >any
    singa inspect any | grep -Eq '^\\x00\\x1b +3$'
    head -c -1 any >cut.rec
    fails 1 'cut.rec: record 1: truncated' singa inspect cut.rec
    fails 1 'cut.rec: record 1: truncated' singa convert cut.rec copy.rec
    [ ! -e copy.rec ]
}

records_are_copied_from_snapshots_and_pipes() {
    need PROTOBUF
    singa convert "$data/line.npz" snapshot.bin
    singa convert snapshot.bin copy.rec
    cmp snapshot.bin copy.rec
    singa convert <(cat snapshot.bin) piped.rec
    cmp snapshot.bin piped.rec
    fails 1 'record 2: truncated' singa convert <(head -c -1 snapshot.bin) piped.rec
    fails 1 'does not start as a record file' singa convert <(echo text) piped.rec
    cmp snapshot.bin piped.rec
}

a_changed_checkpoint_is_found_out() {
    singa train mlp --data "$data/pair.npz" --steps 1 --checkpoint-every 1 --out run
    singa inspect run/checkpoint.safetensors | grep -q singa.checkpoint.random
    { head -c -4 run/checkpoint.safetensors && printf abcd; } >changed
    fails 1 'changed: corrupt: the tensors fail their checksum' singa inspect changed
}

run_takes_the_samples_of_a_data_set() {
    need PROTOBUF PNG LMDB
    singa train mlp --data "$data/images" --steps 3 --out model
    singa run model "$data/images/t10k-images-idx3-ubyte.gz" --top 0 >expected
    mkdir set
    singa convert "$data/images" test.rec --split test
    singa convert test.rec set/test.lmdb
    for input in "$data/images" test.rec set/test.lmdb set; do
        singa run model "$input" --top 0 | diff expected -
    done
    mkdir empty
    fails 1 'empty holds no image' singa run model empty
}

# The loader, which serves the IDX folder, is the reference for single files.
run_overrides_only_what_it_is_given_for_image_files() {
    need PNG
    singa train mlp --data "$data/images" --transform 'resize:8x8 normalize:0.4/0.1' --steps 3 \
        --out model
    singa convert "$data/images" folder
    for flag in --top=0 --image-size=8 --channels=1 '--transform=pad:2 random-crop:8 mirror'; do
        singa run model "$data/images" --top 0 --batch 1 "$flag" | cut -d , -f 2- | sort >expected
        singa run model folder/test --top 0 --batch 1 "$flag" | cut -d , -f 2- | sort >printed
        [ "$(wc -l <printed)" = 41 ]
        diff expected printed
    done
}

run_takes_a_batch_of_cifar() {
    for label in '\0' '\011'; do
        printf %b "$label"
        yes "$label" | head -c 3072 | tee -a pixels || true
    done >test_batch.bin
    { printf '\0\0\10\4\0\0\0\2\0\0\0\3\0\0\0\40\0\0\0\40' && cat pixels; } >same.idx
    singa train mlp --data test_batch.bin --steps 1 --out model
    singa run model same.idx --top 0 >expected
    singa run model test_batch.bin --top 0 | diff expected -
}

the_input_is_never_overwritten() {
    cp "$data/line.npz" a.npz
    ln -s a.npz link.npz
    fails 2 'would overwrite the input' singa convert a.npz link.npz
    mkdir set
    echo records | tee set/train.bin >net.bin
    fails 2 'would overwrite the input' singa convert set set/train.bin
    fails 2 'would overwrite the input' singa convert net net.bin
    cmp a.npz "$data/line.npz"
}

wrong_requests_say_what_would_work() {
    fails 2 'it holds a data set, for .npy, .csv, .tns, .sptensor, .mtx, .npz' \
        singa convert "$data/images" a.onnx
    fails 1 'with --tensor NAME' singa convert "$data/line.npz" a.npy
    fails 1 'absent: cannot open it' singa convert absent a.npz
    fails 2 'for converting tensors' singa convert "$data/images" a.npz --tensor x
}

run tensors_pass_through_every_format
run a_snapshot_serves_as_weights
run images_pass_through_every_format
run jpegs_and_class_names_come_back_unchanged
run tables_and_libsvm
run any_records_are_shown_and_damage_is_named
run records_are_copied_from_snapshots_and_pipes
run a_changed_checkpoint_is_found_out
run run_takes_the_samples_of_a_data_set
run run_overrides_only_what_it_is_given_for_image_files
run run_takes_a_batch_of_cifar
run the_input_is_never_overwritten
run wrong_requests_say_what_would_work
finish
