#!/bin/bash
# libsinga-prim as a user meets it: its rules, its example, and clients built from its .pc alone.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

sources=$TOP_SRCDIR/plugins/opencl/prim
library=$TOP_BUILDDIR/plugins/opencl/prim/.libs/libsinga-prim.so
example=$TOP_BUILDDIR/examples/prim/softmax

exports_what_it_declares() {
    grep -v '^static inline' "$sources/include/singa/prim.h" | grep -v '^#' |
        grep -oE '\bsinga_prim_[a-z_]+\(' | tr -d '(' | sort >declared
    nm --dynamic --defined-only --format=posix "$library" | cut -d ' ' -f 1 | sort | diff declared -
}

needs_no_other_part_and_is_silent() {
    readelf --dynamic "$library" >entries
    grep -E 'SONAME.*libsinga-prim\.so\.[0-9]+' entries
    none 'NEEDED.*singa' entries
    none -r '#include <singa/' "$sources/include"
    nm --dynamic --undefined-only --format=posix "$library" | sed 's/[@ ].*//' >imported
    grep -x clBuildProgram imported
    none '^(abort|_?exit|__assert.*|perror|stdout|stderr|(__)?v?printf(_chk)?|puts|singa_.*)$' imported
}

# run_on_a_device COMMAND...
run_on_a_device() {
    "$@" >output 2>errors && return
    cat errors
    if grep -E 'no OpenCL platform' errors; then
        skip "there is no OpenCL device"
    fi
    return 1
}

example_agrees_with_the_host() {
    run_on_a_device "$example"
    grep '^750 of 750 ' output
}

no_platform_is_a_clear_error() {
    mkdir vendors
    fails 1 'there is no OpenCL platform; install' \
        env -u OCL_ICD_FILENAMES OCL_ICD_VENDORS="$PWD/vendors" "$example"
}

# Only this library's files, where `make install` would put them.
stage() {
    mkdir -p "staged$LIB_DIR" "staged$INCLUDE_DIR/singa" "staged$PKGCONFIG_DIR"
    cp -P "$library"* "staged$LIB_DIR"
    cp "$sources/include/singa/prim.h" "staged$INCLUDE_DIR/singa"
    cp "$TOP_BUILDDIR/pkgconfig/singa-prim.pc" "staged$PKGCONFIG_DIR"
    export PKG_CONFIG_LIBDIR=$PWD/staged$PKGCONFIG_DIR PKG_CONFIG_PATH=
}

# manuals_client_works COMPILER_VARIABLE LANGUAGE STANDARD
manuals_client_works() {
    ${!1} --version || skip "there is no $2 compiler"
    stage
    awk '/^```/ { inside = $0 == "```c" && !seen++; next } inside' \
        "$TOP_SRCDIR/docs/primitives.md" >client.source
    # shellcheck disable=SC2046,SC2086 # lists of flags
    ${!1} $BUILD_FLAGS -std="$3" -Wall -Wextra -pedantic -Werror -x "$2" client.source -x none \
        $(pkg-config --cflags --libs singa-prim) \
        -Wl,-rpath,"$(pkg-config --variable=libdir singa-prim)" -o client
    run_on_a_device ./client
    [ "$(cat output)" = "3 4 8 9 14" ]
}

work_group_functions_are_also_cxx() {
    $BUILD_CXX --version || skip "there is no C++ compiler"
    cat >kernels.cpp <<'END'
#define __global
#define __local
enum { CLK_LOCAL_MEM_FENCE };
void barrier(int);
unsigned long get_local_id(unsigned);
unsigned long get_local_size(unsigned);
template <typename Type> Type shuffle(Type value, unsigned lane);
#define SINGA_PRIM_SHUFFLE shuffle
#include "work_group.cl"
struct pair { int first, second; };
pair join(pair a, pair b);
SINGA_PRIM_DEFINE_TRANSFER(tile, pair)
SINGA_PRIM_DEFINE_SCAN(scan, pair, join)
SINGA_PRIM_DEFINE_REDUCE(largest, float, SINGA_PRIM_MAX)
END
    $BUILD_CXX -Wall -Wextra -Werror -Wno-unused-function -fsyntax-only -I"$sources" \
        -DSINGA_PRIM_LANES=32 kernels.cpp
}

run exports_what_it_declares
run needs_no_other_part_and_is_silent
run example_agrees_with_the_host
run no_platform_is_a_clear_error
run manuals_client_works BUILD_CC c c11
run manuals_client_works BUILD_CXX c++ c++11
run work_group_functions_are_also_cxx
finish
