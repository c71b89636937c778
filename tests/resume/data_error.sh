#!/bin/bash
# A corrupt image in the middle of a run costs none of the steps before it.

# shellcheck source=tests/parallel/common.sh
. "$TOP_SRCDIR/tests/parallel/common.sh"

# The limit keeps these small images from being decoded at the start.
train=("$program" train mlp --data photos --memory-limit 1 --batch 10 --epochs 2 --no-shuffle)

# choose SPLIT CLASS NUMBER: makes the folder, and picks that image.
choose() {
    grep -q 'define HAVE_PNG' "$TOP_BUILDDIR/config.h" || skip "built without libpng"
    singa convert "$data/images" photos
    victim=$(find "photos/$1/$2" -name '*.png' | sort | sed -n "$3p")
    cp "$victim" sound.png
}

# Damages its pixels, which only decoding shows.
spoil() {
    printf 'rot' | dd of="$victim" bs=1 seek=50 conv=notrunc status=none
}

saved_steps() {
    sed -n 's/.*saved after step \([0-9,]*\);.*/\1/p' stderr | tr -d ,
}

goes_on_once_repaired() {
    spoil
    fails 1 "$victim" "${train[@]}" --out run
    steps=$(saved_steps)
    [ "$(wc -l <run/metrics.csv)" -ge "$steps" ]
    [ ! -e run/model.safetensors ]
    cp sound.png "$victim"
    fails 0 "resumed  after step" "${train[@]}" --out run --resume
    "${train[@]}" --out whole
    diff -r -x '*.previous' run whole
}

a_training_image_is_repaired() {
    choose train 2 1
    goes_on_once_repaired
    [ "$steps" -eq $(($(find photos/train/[01] -type f | wc -l) / 10)) ]
}

a_test_image_is_repaired() {
    need_time
    choose test 1 1
    goes_on_once_repaired
    [ "$steps" -eq 20 ]
}

# A checkpoint reads the first eight samples too, and this is one of them.
an_image_is_skipped() {
    choose train 0 7
    spoil
    local options=(--batch 2 --epochs 1 --validation 0.1 --out run --resume --json)
    fails 1 "saved after step" "${train[@]}" "${options[@]}"
    fails 0 "images that are left out was unset and is now 1" \
        "${train[@]}" "${options[@]}" --skip-unreadable
    holds "$(field stdout resumed_steps) > 0 && $(field stdout steps) == 90"
}

# The image falls to the second rank, in each epoch's third step. Ranks compare the whole of so
# small a set at the start, so it must rot later.
one_rank_meets_it_and_all_save() {
    [ "${TEST_DEPTH-}" = long ] || skip "only in make check-long, for the time that launches take"
    need_mpi
    choose train 0 28
    launch 2 "${train[@]}" --epochs 100000 --checkpoint-every 10 --out run 2>stderr &
    await test -e run/checkpoint.safetensors
    spoil
    ends_badly $!
    cat stderr
    grep -F "rank 1: $victim" stderr
    [ $(($(saved_steps) % 20)) -eq 2 ]
    singa inspect run/checkpoint.safetensors --json >json
    field json metadata singa.checkpoint.trainer | grep "\"steps\": $(saved_steps),"
}

run a_training_image_is_repaired
run a_test_image_is_repaired
run an_image_is_skipped
run one_rank_meets_it_and_all_save
finish
