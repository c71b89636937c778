#!/bin/bash
# Installs the project, moves the install, and uses it as a programmer and a vendor would.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"
all_need_time

unset MAKEFLAGS MAKELEVEL LD_LIBRARY_PATH
moved=$(realpath "$tap_scratch")/moved
libraries=$moved$LIB_DIR
plugins=$libraries/singa
clients=$TOP_SRCDIR/tests/install
kit=$moved$DOC_DIR
export PATH=$moved$BIN_DIR:$PATH SINGA_THREADS=1
export PKG_CONFIG_LIBDIR=$moved$PKGCONFIG_DIR PKG_CONFIG_PATH=

# build_client SOURCE PACKAGE [ARGUMENT...]
build_client() {
    # shellcheck disable=SC2046,SC2086 # lists of flags
    $BUILD_CC $BUILD_FLAGS "$1" $(pkg-config --cflags --libs "$2") \
        -Wl,-rpath,"$(pkg-config --variable=libdir "$2")" "${@:3}" -o client
}

# computes BACKEND, with the client that the example plugin's first test leaves behind.
computes() {
    SINGA_BACKEND=$1 "$tap_scratch/client" | grep -x "$1 30"
}

listing_of() {
    singa devices | awk -v RS= -v name="$1" '$1 == name'
}

usable() {
    singa devices | awk -v RS= '$2 != "(unavailable)" { print $1 }'
}

# without BACKEND COMMAND...: runs the command while that plugin's file is gone.
without() {
    local file=$plugins/singa-$1.so status=0
    mv "$file" removed
    "${@:2}" || status=$?
    mv removed "$file"
    return $status
}

installs_and_moves() {
    make -C "$TOP_BUILDDIR" install DESTDIR="$PWD/staged"
    mv staged "$moved"
    [ -f "$libraries/singa/singa-cpu.so" ]
}

installs_every_public_header() {
    find "$TOP_SRCDIR"/{libsinga-core,io,model}/include -name '*.h' -printf '%f\n' >public
    if [ -e "$libraries/libsinga-prim.so" ]; then
        printf '%s\n' prim.h work_group.cl >>public
    fi
    sort -o public public
    find "$moved$INCLUDE_DIR/singa" -type f -printf '%f\n' | sort | diff public -
}

installs_no_libtool_files_or_test_plugins() {
    [ -z "$(find "$moved" -name '*.la' -o -name '*.a')" ]
    [ ! -e "$libraries/singa/singa-example.so" ]
    [ ! -e "$moved/nowhere" ]
}

core_client_finds_the_plugin() {
    build_client "$clients/core_client.c" singa-core
    ./client | tee output
    grep -x 'cpu 30' output
    [ "$(realpath "$(grep singa-cpu.so output)")" = "$libraries/singa/singa-cpu.so" ]
}

client_uses_all_three_libraries() {
    build_client "$clients/client.c" singa
    [ "$(./client)" = "2 4 6" ]
    [ "$(ldd client | grep -cF "=> $moved/")" -eq 3 ]
}

command_runs_from_the_moved_install() {
    "$moved$BIN_DIR/singa" devices --json | grep -F "$moved/"
}

installs_the_man_page_and_completion() {
    grep '^\.TH SINGA 1' "$moved$MAN_DIR/man1/singa.1"
    grep '^complete .* singa$' "$moved$COMPLETION_DIR/singa"
}

# CMake takes a compiler's launcher, such as ccache, from CC too.
cmake_example_finds_the_install() {
    command -v cmake || skip "cmake is missing"
    CC=$BUILD_CC CFLAGS="$BUILD_FLAGS -Wall -Wextra -Werror" \
        cmake -S "$TOP_SRCDIR/examples/cmake" -B .
    cmake --build .
    [ "$(./fit_line)" = 'y = 3.00 x + 1.00' ]
    ldd fit_line | grep -F "libsinga-model.so.1 => $moved/"
}

an_absent_backend_names_its_package() {
    without cpu fails 1 singa-plugin-cpu computes cpu
    fails 1 'is not installed' computes nonsense
    none singa-plugin- stderr
}

plugin_package_names_no_library() {
    [ -z "$(pkg-config --libs singa-plugin | tr -d ' ')" ]
    [ "$(realpath "$(pkg-config --variable=plugindir singa-plugin)")" = "$libraries/singa" ]
}

example_plugin_builds_outside_the_tree() {
    cp "$kit"/examples/plugin/* .
    make CC="$BUILD_CC" CFLAGS='-O2 -Wall -Wextra -Werror' LDFLAGS=-Wl,--no-undefined
    build_client "$clients/core_client.c" singa-core
    cp client "$tap_scratch"
    fails 1 singa-example.so computes example
    SINGA_PLUGIN_PATH=$PWD computes example
    make install
    computes example
    listing_of example | grep -E '^  device 0 +Example device$'
}

# A backend that declined everything would pass too, so each base op must have run.
example_plugin_conforms() {
    singa conform --backend example | tee report
    for op in copy fill random pointwise reduce arg_reduce matmul gather scatter scan sort; do
        grep -A 1 -E "^ok [0-9]+ - $op: " report | grep 'by plain'
    done
}

example_plugin_agrees_with_cpu() {
    local workloads=(mlp cnn resnet20 lstm gpt)
    build_client "$kit/tests/vendor/agree.c" singa "$kit/tests/support/tap.c" -lm
    SINGA_FALLBACK=error ./client example "${workloads[@]}" | tee report
    [ "$(grep -c '^ok' report)" -eq ${#workloads[@]} ]
    grep ' ran ' report | none -v ': example ran '
}

# blocks LANGUAGE: the manual's fenced blocks in that language.
blocks() {
    awk -v fence="\`\`\`$1" '/^```/ { inside = $0 == fence; next } inside' \
        "$kit/docs/plugins.md" | grep ''
}

the_manuals_first_plugin_conforms() {
    blocks c >ramp.c
    blocks sh >commands
    mkdir tools
    printf '#!/bin/sh\nPATH="%s" exec %s -Wall -Werror "$@"\n' "$PATH" "$BUILD_CC" >tools/cc
    chmod +x tools/cc
    PATH=$PWD/tools:$PATH bash -e commands | tee printed
    grep 'My first device' printed
    grep 'by loop' printed
    cp singa-ramp.so "$plugins"
}

# Of the others, only those that lean on cpu may be lost, and only with cpu.
deleting_a_plugin_leaves_the_others_working() {
    usable >before
    grep -x example before
    for file in "$plugins"/singa-*.so; do
        name=$(basename "$file" .so)
        name=${name#singa-}
        lost=$name
        [ "$name" != cpu ] || lost='cpu|onednn|ramp'
        without "$name" usable | diff <(grep -vxE "$lost" before) -
        without "$name" fails 1 "\"$name\" is not installed" computes "$name"
        grep -xE 'cpu|example|onednn' before | grep -vxE "$lost" | while read -r other; do
            without "$name" computes "$other"
        done
    done
}

says_that_it_needs_cpu() {
    [ -f "$plugins/singa-$1.so" ] || skip "the $1 backend was not built"
    without cpu listing_of "$1" | grep 'reason .*needs the cpu backend'
    without cpu fails 1 'needs the cpu backend' computes "$1"
}

devices_explains_each_unusable_plugin() {
    head -c 4096 "$plugins/singa-example.so" >singa-short.so
    cp "$plugins/singa-example.so" singa-renamed.so
    cp "$plugins/singa-example.so" singa-example.so
    ln -s nowhere singa-dangling.so
    echo 'int nothing;' | $BUILD_CC -shared -fPIC -x c - -o singa-empty.so
    SINGA_PLUGIN_PATH=$PWD singa devices | tee listing
    while read -r name reason; do
        awk -v RS= -v name="$name" '$1 == name' listing | grep "reason .*$reason"
    done <<'END'
short truncated
renamed must be named singa-example.so
example hidden by
dangling No such file
empty does not export singa_plugin_entry
END
    [ "$(grep -c '(unavailable)$' listing)" -eq "$(grep -c '^  reason  *[^ ]' listing)" ]
    SINGA_PLUGIN_PATH=$PWD computes cpu
}

uninstall_leaves_no_file() {
    rm -f "$plugins"/singa-{example,ramp}.so
    make -C "$TOP_BUILDDIR" uninstall DESTDIR="$moved"
    find "$moved" ! -type d | tee left
    [ ! -s left ]
}

run installs_and_moves
run installs_every_public_header
run installs_no_libtool_files_or_test_plugins
run core_client_finds_the_plugin
run client_uses_all_three_libraries
run command_runs_from_the_moved_install
run installs_the_man_page_and_completion
run cmake_example_finds_the_install
run plugin_package_names_no_library
run example_plugin_builds_outside_the_tree
run example_plugin_conforms
run example_plugin_agrees_with_cpu
run the_manuals_first_plugin_conforms
run deleting_a_plugin_leaves_the_others_working
run an_absent_backend_names_its_package
run says_that_it_needs_cpu ramp
run says_that_it_needs_cpu onednn
run devices_explains_each_unusable_plugin
run uninstall_leaves_no_file
finish
