#!/bin/bash
# singa convert to ONNX: the commands treat the file as they do the original.

# shellcheck source=tests/cli/common.sh
. "$TOP_SRCDIR/tests/cli/common.sh"

need_onnx() {
    grep -q 'define HAVE_PROTOBUF' "$TOP_BUILDDIR/config.h" || skip "built without protobuf-c"
}

# scores_alike DATA: of ./model and its export.
scores_alike() {
    singa convert model/model.safetensors model.onnx
    singa eval model --data "$1" --json >ours
    singa eval model.onnx --data "$1" --json >theirs
    [ "$(field ours test_samples)" = "$(field theirs test_samples)" ]
    holds "($(field ours test_loss) / $(field theirs test_loss) - 1) ^ 2 < 1e-10"
}

images_keep_their_scaling() {
    need_onnx
    singa train cnn --data "$data/images" --steps 3 --out model
    scores_alike "$data/images"

    singa train model.onnx --data "$data/images" --steps 3 --out tuned
    rm -r model model.onnx
    mv tuned model
    scores_alike "$data/images"
}

a_table_keeps_its_columns_and_classes() {
    need_onnx
    for size in $(seq 40); do
        echo "$size,town,$( ((size > 20)) && echo dear || echo cheap)"
    done | sed '1i size,place,verdict' >flats.csv
    printf 'place,size\ntown,39\ntown,2\n' >asked.csv
    singa train mlp --data flats.csv --label verdict --steps 30 --out model
    scores_alike flats.csv
    [ "$(singa run model.onnx asked.csv | cut -d , -f 2 | xargs)" = "class dear cheap" ]
}

text_keeps_its_context() {
    need_onnx
    seq 400 >numbers.txt
    singa train gpt --data numbers.txt --context 8 --batch 2 --steps 1 --out model
    scores_alike numbers.txt
}

run images_keep_their_scaling
run a_table_keeps_its_columns_and_classes
run text_keeps_its_context
finish
