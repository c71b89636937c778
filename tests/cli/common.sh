# shellcheck shell=bash
# What the tests of the command share: the program, its data, and reading its JSON.

# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

export SINGA_THREADS=1
data=$tap_scratch/data
mkdir "$data"
(cd "$data" && "$TOP_BUILDDIR/tests/cli/make_data") || echo "Bail out! make_data failed"

singa() {
    "$TOP_BUILDDIR/cli/singa" "$@"
}

# field FILE KEY...: prints that part of the JSON in the file.
field() {
    "$TOP_BUILDDIR/tests/cli/json_field" "${@:2}" <"$1"
}

# holds CONDITION: arithmetic on real numbers. A null is no number, and makes it fail.
holds() {
    echo "checking $1"
    [[ $1 != *null* ]] && LC_ALL=C awk "BEGIN { exit !($1) }"
}
