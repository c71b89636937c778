#!/bin/bash
# The tutorial does what it says, and the API reference lists what the libraries export.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

export SINGA_THREADS=1 LC_ALL=C

# blocks LANGUAGE: the tutorial's fenced blocks in that language.
blocks() {
    awk -v fence="\`\`\`$1" '/^```/ { inside = $0 == fence; next } inside' \
        "$TOP_SRCDIR/docs/tutorial.md" | grep ''
}

the_tutorial_prints_what_it_shows() {
    "$TOP_BUILDDIR/examples/tutorial" >printed
    blocks text | diff - printed
}

the_commands_of_the_tutorial_work() {
    "$TOP_BUILDDIR/examples/tutorial"
    blocks json >net.json
    blocks sh >commands
    PATH=$TOP_BUILDDIR/cli:$PATH bash -e commands | tee printed
    [ "$(grep -Ec '^test accuracy +(0\.9[5-9]|1\.0)' printed)" = 3 ]
}

# "HEADER FUNCTION" for each row of the reference.
listed() {
    awk -F '[`<>(]' '/^## `</ { header = $3 } /^\| `singa_/ { print header, $2 }' \
        "$TOP_SRCDIR/docs/api.md"
}

the_reference_lists_each_exported_function_once() {
    nm --dynamic --defined-only --format=posix \
        "$TOP_BUILDDIR"/{libsinga-core,io,model}/.libs/libsinga-*.so |
        awk '/^singa_/ { print $1 }' | sort | grep . >exported
    listed | cut -d ' ' -f 2 | sort | diff exported -
}

each_function_is_under_its_own_header() {
    listed | grep . >rows
    while read -r header name; do
        grep -qE "^[A-Za-z].*\b$name\(|^$name\(" "$TOP_SRCDIR"/*/include/"$header" || echo "$name"
    done <rows | none .
}

run the_tutorial_prints_what_it_shows
run the_commands_of_the_tutorial_work
run the_reference_lists_each_exported_function_once
run each_function_is_under_its_own_header
finish
