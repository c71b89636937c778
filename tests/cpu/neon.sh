#!/bin/bash
# Builds the core and the cpu plugin for aarch64, and runs their tests under qemu.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

target=aarch64-linux-gnu
build=$TOP_BUILDDIR/tests/neon
programs=(tests/cpu/{accuracy,bits,device,layouts} tests/product/{conv,matmul})
if ! command -v $target-gcc >/dev/null || ! command -v qemu-aarch64 >/dev/null; then
    echo "1..0 # SKIP install gcc-$target, libc6-dev-arm64-cross and qemu-user"
    exit 0
fi

# libsinga-io is not built, so configure is told that its libraries need no flags.
builds() {
    mkdir -p "$build"
    cd "$build"
    PKG_CONFIG_LIBDIR=$build "$TOP_SRCDIR/configure" --quiet --host=$target --enable-werror \
        --without-{openblas,onednn,opencl,cuda,mpi} CFLAGS=-O2 \
        {ZLIB,LIBZIP,JANSSON}_{CFLAGS,LIBS}=' '
    MAKEFLAGS='' make -j "$(nproc)" TEST_DEPTH=quick plugins/singa-cpu.la "${programs[@]}" \
        tests/conform/round tests/network/kernels
}

passes() {
    # At any other depth these would also load the 16-lane plugin, which is not built.
    [[ $1 != tests/cpu/* ]] || export TEST_DEPTH=quick
    SINGA_THREADS=3 qemu-aarch64 -L /usr/$target "$build/$1" "${@:2}" | tee results
    grep -q '^ok' results
    none '^not ok' results
}

run builds
run passes tests/conform/round neon
run passes tests/network/kernels neon 3
for program in "${programs[@]}"; do
    run passes "$program"
done
finish
