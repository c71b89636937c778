#!/bin/bash
# Installs the project, moves the install, and uses it as a programmer and a vendor would.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

unset MAKEFLAGS MAKELEVEL LD_LIBRARY_PATH
moved=$(realpath "$tap_scratch")/moved
libraries=$moved$LIB_DIR
export PKG_CONFIG_LIBDIR=$moved$PKGCONFIG_DIR PKG_CONFIG_PATH=

# build_client SOURCE PACKAGE
build_client() {
    # shellcheck disable=SC2046,SC2086 # lists of flags
    $BUILD_CC $BUILD_FLAGS "$TOP_SRCDIR/tests/install/$1" $(pkg-config --cflags --libs "$2") \
        -Wl,-rpath,"$(pkg-config --variable=libdir "$2")" -o client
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
    build_client core_client.c singa-core
    ./client | tee output
    grep -x 'cpu 30' output
    [ "$(realpath "$(grep singa-cpu.so output)")" = "$libraries/singa/singa-cpu.so" ]
}

client_uses_all_three_libraries() {
    build_client client.c singa
    [ "$(./client)" = "2 4 6" ]
    [ "$(ldd client | grep -cF "=> $moved/")" -eq 3 ]
}

command_runs_from_the_moved_install() {
    "$moved$BIN_DIR/singa" devices --json | grep -F "$moved/"
}

plugin_package_names_no_library() {
    [ -z "$(pkg-config --libs singa-plugin | tr -d ' ')" ]
    [ "$(realpath "$(pkg-config --variable=plugindir singa-plugin)")" = "$libraries/singa" ]
}

example_plugin_builds_outside_the_tree() {
    cp "$TOP_SRCDIR"/examples/plugin/{Makefile,*.[ch]} .
    make CC="$BUILD_CC" CFLAGS='-Wall -Wextra -Werror' LDFLAGS=-Wl,--no-undefined
    build_client core_client.c singa-core
    fails 1 singa-example.so env SINGA_BACKEND=example ./client
    SINGA_BACKEND=example SINGA_PLUGIN_PATH=$PWD ./client | grep -x 'example 30'
    make install
    SINGA_BACKEND=example ./client | grep -x 'example 30'
    rm "$libraries/singa/singa-example.so"
}

uninstall_leaves_no_file() {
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
run plugin_package_names_no_library
run example_plugin_builds_outside_the_tree
run uninstall_leaves_no_file
finish
