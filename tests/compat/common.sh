# shellcheck shell=bash
# What the tests of compatibility share. Nothing under $frozen may change.

# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

frozen=$TOP_SRCDIR/tests/compat/1.0
export SINGA_THREADS=1

singa() {
    "$TOP_BUILDDIR/cli/singa" "$@"
}

# field FILE KEY...: prints that part of the JSON in the file.
field() {
    "$TOP_BUILDDIR/tests/cli/json_field" "${@:2}" <"$1"
}

# need FEATURE...: as config.h names them after HAVE_.
need() {
    local feature
    for feature; do
        grep -q "define HAVE_$feature 1" "$TOP_BUILDDIR/config.h" || skip "built without $feature"
    done
}

# Makes the working folder a copy of the stored files.
unpack() {
    cp -r "$frozen"/files/. .
    chmod -R u+w .
    tar --extract --gzip --no-same-owner --touch --file databases.tar.gz
}

# is TEXT EXPECTED
is() {
    echo "expected '$2', got '$1'"
    [ "$1" = "$2" ]
}

# near NUMBERS EXPECTED: two lists, equal but for another processor's rounding.
near() {
    echo "expected '$2', got '$1'"
    LC_ALL=C awk -v got="${1//$'\n'/ }" -v expected="${2//$'\n'/ }" 'BEGIN {
        count = split(expected, wanted, /[ ,]+/)
        if (count != split(got, found, /[ ,]+/))
            exit 1
        for (at = 1; at <= count; at++)
            if (found[at] !~ /^-?[0-9]/ || (found[at] - wanted[at]) ^ 2 > 1e-8 * (1 + wanted[at] ^ 2))
                exit 1
    }'
}

# The options with which 1.0/files/layers.safetensors was trained.
train_layers() {
    singa train layers.json --data pictures.rec --channels 1 --schedule constant --seed 1 \
        --optimizer sgd --transform 'resize:5 center-crop:4' --lr 0.002 --batch 4 --json "$@"
}

train_plants() {
    singa train linear.json --data plants.csv --label kind --schedule constant --seed 1 \
        --optimizer adam --lr 0.2 --batch 2 --validation 0.3 --keep-best --json "$@"
}
