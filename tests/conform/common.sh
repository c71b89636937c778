# shellcheck shell=bash
# What the tests of singa conform share.

# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

# The cases are many and short, and waiting threads would spin between them.
export OMP_WAIT_POLICY=passive

singa() {
    "$TOP_BUILDDIR/cli/singa" "$@"
}

# field FILE KEY...: prints that part of the JSON in the file.
field() {
    "$TOP_BUILDDIR/tests/cli/json_field" "${@:2}" <"$1"
}

# conforms OPTION...: passes as many cases as TEST_DEPTH asks for, and leaves the TAP in `tap`.
# A --cases among the options counts at the normal depth alone.
conforms() {
    local amount=()
    case ${TEST_DEPTH-} in
    quick) amount=(--cases 6) ;;
    long) amount=(--rounds 10 --cases 1000) ;;
    esac
    singa conform "$@" "${amount[@]}" | tee tap
}

# plant FLAW: makes the backend with that flaw the default one.
plant() {
    export SINGA_PLUGIN_PATH=$TOP_BUILDDIR/tests/conform/planted/.libs
    export SINGA_BACKEND=planted SINGA_THREADS=1 PLANTED_FLAW=$1
}
