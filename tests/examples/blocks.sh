#!/bin/bash
# Every block of C in the README and docs/ compiles, whole programs print what the page shows, and
# every net in JSON can be built.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

export SINGA_THREADS=1 LC_ALL=C
pages=("$TOP_SRCDIR"/README.md "$TOP_SRCDIR"/docs/*.md)
blocks=$tap_scratch/blocks
contexts=$TOP_SRCDIR/tests/examples/context

# Each fenced block becomes PAGE.NUMBER.LANGUAGE. The compiler's messages point into the page.
mkdir "$blocks"
awk -v folder="$blocks" '
    FNR == 1 { page = FILENAME; gsub(/.*\/|\.md$/, "", page); count = 0 }
    /^ *```/ && file { close(file); file = ""; next }
    /^ *```/ {
        language = $0
        gsub(/[ `]/, "", language)
        file = folder "/" page "." ++count "." language
        if (language == "c")
            printf "#line %d \"%s\"\n", FNR + 1, FILENAME >file
        next
    }
    file { print >file }' "${pages[@]}"

# Fragments leave results unused, and their variables may hide those of the context.
compile() {
    $BUILD_CC -std=gnu11 -Wall -Wextra -Werror -Wno-unused -Wno-unused-parameter \
        -I"$TOP_SRCDIR"/{libsinga-core,io,model,plugins/opencl/prim}/include \
        -I"$TOP_SRCDIR/plugins/kernels" "$@"
}

is_program() {
    grep -q '^int main(' "$1"
}

# unit_of PAGE: its fragments, after their context. Those that define no function are put in one.
unit_of() {
    local context=$contexts/$1.h
    [ -e "$context" ] || context=$contexts/common.h
    echo "#include \"$context\""
    for block in "$blocks/$1".*.c; do
        if is_program "$block"; then
            continue
        elif grep -qx '{' "$block"; then
            cat "$block"
        else
            printf 'void fragment_%d(void)\n{\n%s\n}\n' $((++fragments)) "$(<"$block")"
        fi
    done
}

# compiles PAGE...
compiles() {
    for page; do
        unit_of "$page" >"$page.c"
        for block in "$blocks/$page".*.c; do
            ! is_program "$block" || cp "$block" .
        done
    done
    compile -fsyntax-only ./*.c
}

# The tutorial's blocks make one program, which make builds and docs.sh runs.
the_c_compiles() {
    mapfile -t names < <(basename -a "$blocks"/*.c | cut -d . -f 1 | sort -u |
        grep -vxE 'tutorial|primitives')
    compiles "${names[@]}"
}

the_c_of_the_primitives_compiles() {
    [ -e "$TOP_BUILDDIR/plugins/opencl/prim/libsinga-prim.la" ] || skip "built without OpenCL"
    compiles primitives
}

no_c_hides_in_another_kind_of_block() {
    local statement='\bsinga_[a-z0-9_]+\(.*\);'
    none "^    .*$statement" < <(awk '/^ *```/ { inside = !inside } !inside' "${pages[@]}")
    none -r --exclude='*.c' --exclude='*.cpp' "$statement" "$blocks"
}

has_pool() {
    grep -q '^#define HAVE_POOL ' "$TOP_BUILDDIR/config.h"
}

# Those that a block of text follows.
programs_print_what_their_pages_show() {
    local links
    read -ra links <<<"$BUILD_FLAGS"
    for library in model/model io/io libsinga-core/core; do
        folder=$TOP_BUILDDIR/${library%/*}/.libs
        links+=(-L"$folder" "-Wl,-rpath,$folder" -lsinga-"${library#*/}")
    done
    for block in "$blocks"/*.c; do
        IFS=. read -r page number _ <<<"${block##*/}"
        shown=$blocks/$page.$((number + 1)).text
        [ "$page" != pool ] || has_pool || continue
        if [ -e "$shown" ] && is_program "$block"; then
            compile "$block" "${links[@]}" -o "$page"
            "./$page" | diff "$shown" -
        fi
    done
    [ -x README ]
}

the_nets_can_be_built() {
    grep -l '"layers"' "$blocks"/*.json | while read -r net; do
        "$TOP_BUILDDIR/tests/examples/read_net" "$net"
    done
}

run the_c_compiles
run the_c_of_the_primitives_compiles
run no_c_hides_in_another_kind_of_block
run programs_print_what_their_pages_show
run the_nets_can_be_built
finish
