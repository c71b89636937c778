#!/bin/bash
# The architecture's rules on what each part may include, link to, import and export.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

declare -A folder_of=([core]=libsinga-core [io]=io [model]=model)

library() {
    find "$TOP_BUILDDIR/${folder_of[$1]}" -name "libsinga-$1.so" | grep .
}

plugins() {
    find "$TOP_BUILDDIR"/{plugins,tests/plugins/example} -name 'singa-*.so' | grep .
}

sources() {
    find "${@/#/$TOP_SRCDIR/}" -name '*.[ch]' | grep .
}

dynamic_entries() {
    readelf --dynamic "$2" | sed -n "s/.*($1).*\[\(.*\)\]/\1/p"
}

exports() {
    nm --dynamic --defined-only --format=posix "$1" | cut -d ' ' -f 1 | sort
}

# A declaration starts in the first column; inline functions and function types are no symbols.
declarations() {
    grep -hE '^[A-Za-z]' "$TOP_SRCDIR/$1"/include/singa/*.h | grep -vE '^(static|inline|typedef)' |
        grep -oE '\bsinga_[a-z0-9_]+\(' | tr -d '(' | grep -vx singa_plugin_entry | sort
}

# includes_only FOLDER PART...: the folder includes its own files, the system's headers, and the
# public headers of these parts, or with no parts the plugin headers.
includes_only() {
    local folder=$1 part file header
    shift
    for part; do
        (cd "$TOP_SRCDIR/${folder_of[$part]}/include" && ls singa/*.h)
    done >allowed
    if [ $# -eq 0 ]; then
        printf 'singa/%s.h\n' plugin opset types prim >allowed
    fi
    sources "$folder" | xargs -d '\n' grep -HE '^# *include' >includes
    sed -n 's/.*[<"]\(singa\/.*\)[>"].*/\1/p' includes | sort -u >used
    sort allowed | comm -13 - used | none .

    printf '%s\n' /config.h /onnx/onnx.pb-c.h /records/messages.pb-c.h >own # the build makes these
    sources "$folder" >>own
    # Jansson's values cannot pass through a public header, so both libraries link their reader.
    # How they start a thread is no matter for an export either.
    if [ "$folder" = model ]; then
        printf '%s\n' /io/json/text.h /io/thread.h >>own
    fi
    sed -n 's/^\(.*\):# *include "\(.*\)".*/\2 \1/p' includes | sort -u -k 1,1 >quoted
    while read -r header file; do
        echo "$file includes $header"
        grep -qF "/${header##*../}" own
    done <quoted
}

vendor_names_stay_in_plugins() {
    local files
    sources libsinga-core io model cli >list
    mapfile -t files <list
    none 'blas\b|blas_|cuda|cudnn|opencl|\bcl_|onednn|dnnl' --ignore-case "${files[@]}"
}

is_versioned() {
    dynamic_entries SONAME "$(library "$1")" | grep -E "^libsinga-$1\.so\.[0-9]+$"
}

exports_what_it_declares() {
    declarations "${folder_of[$1]}" >declared
    exports "$(library "$1")" >exported
    diff declared exported
}

# The others on the list are parts of older C libraries, or come with a sanitizer.
core_needs_only_libc_and_libm() {
    dynamic_entries NEEDED "$(library core)" >needed
    grep '^libc\.' needed
    sed -E '/^(lib(c|m|dl|pthread|asan|ubsan)\.|ld-linux)/d' needed | none .
}

libraries_link_one_way_and_to_no_vendor() {
    dynamic_entries NEEDED "$(library io)" >needed_by_io
    dynamic_entries NEEDED "$(library model)" >needed_by_model
    grep libsinga-core needed_by_*
    none libsinga-model needed_by_io
    none 'blas|cuda|OpenCL|dnnl' needed_by_*
}

never_aborts_exits_or_prints() {
    nm --dynamic --undefined-only --format=posix "$1" | sed 's/[@ ].*//' >imported
    grep -q . imported
    none '^(abort|_?_?[eE]xit|quick_exit|__assert.*|v?(err|warn)x?|error|perror)$' imported
    none '^(stdout|stderr|(__)?v?printf(_chk)?|puts|putchar)$' imported
}

library_is_silent() {
    never_aborts_exits_or_prints "$(library "$1")"
}

plugins_stand_alone() {
    plugins >list
    while read -r plugin; do
        echo "$plugin"
        [ "$(exports "$plugin")" = singa_plugin_entry ]
        dynamic_entries NEEDED "$plugin" | none singa
        never_aborts_exits_or_prints "$plugin"
        none '^singa_' imported
    done <list
}

run includes_only libsinga-core core
run includes_only io core io
run includes_only model core io model
run includes_only cli core io model
run includes_only plugins
run includes_only examples/plugin
run vendor_names_stay_in_plugins
run core_needs_only_libc_and_libm
run libraries_link_one_way_and_to_no_vendor
for part in core io model; do
    run is_versioned $part
    run exports_what_it_declares $part
    run library_is_silent $part
done
run plugins_stand_alone
finish
