#!/bin/bash
# What the user is told when a GPU cannot be had, or a part of CUDA is missing.

# shellcheck source=tests/cuda/common.sh
. "$TOP_SRCDIR/tests/cuda/common.sh"

open_it() {
    singa conform --op device --case 0 "$@"
}

# spoil NAME: the loader finds, in that library's place, one with none of its functions.
spoil() {
    local major
    for major in 9 12 13 14; do
        ln -s "$TOP_BUILDDIR/plugins/.libs/singa-cpu.so" "lib$1.so.$major"
    done
    look_first_in "$PWD"
}

without_a_driver_another_backend_serves() {
    singa devices >listing
    grep -q 'libcuda.so.1: cannot open' listing || skip "this machine has an NVIDIA driver"
    fails 1 "there is no NVIDIA driver; install one" open_it
    SINGA_BACKEND='' LD_DEBUG=files open_it >tap 2>loaded
    grep singa-cuda.so loaded
    none 'libnvrtc|libcublas|libcudnn|cuda-cub|warning' loaded
}

the_plugin_links_to_nothing_of_nvidias() {
    readelf --dynamic "$TOP_BUILDDIR/plugins/.libs/singa-cuda.so" | grep NEEDED >needed
    none 'libcu|libnv' needed
}

cubs_module_holds_code_for_each_architecture() {
    local module=$TOP_BUILDDIR/plugins/.libs/cuda-cub.so architecture
    [ -e "$module" ] || skip "this build leaves out CUB's kernels"
    grep '^CUB_ARCHITECTURE_FLAGS' "$TOP_BUILDDIR/Makefile" | grep -oE 'sm_[0-9]+' >architectures
    while read -r architecture; do
        grep -qaF -- "-arch $architecture " "$module"
    done <architectures
}

an_old_driver() {
    with_cards 91
    STANDIN_CUDA_VERSION=11080 fails 1 "driver is too old: it is for CUDA 11.8" open_it
}

no_card() {
    with_cards none
    fails 1 "sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES" open_it
}

cards_go_by_index() {
    with_cards 91,91
    open_it --backend cuda:1 2>&1 | tee log
    grep "Stand-in GPU 1" log
    fails 1 "has no device 2: it has 2" open_it --backend cuda:2
}

a_card_is_chosen_unless_it_is_too_old() {
    with_cards 91
    SINGA_BACKEND='' open_it 2>log
    grep "cuda: Stand-in GPU 0" log
    with_cards 35
    fails 1 "the GPU is too old: its compute capability is 3.5" open_it
    SINGA_BACKEND='' open_it 2>log
    grep "the GPU is too old" log
}

no_nvrtc() {
    with_cards 91
    spoil nvrtc
    fails 1 "NVRTC, which compiles the kernels, is missing; install" open_it
}

no_cublaslt() {
    with_cards 91
    spoil cublasLt
    SINGA_CUDA_LIBRARIES=cublaslt singa conform --op matmul --case 1 >tap 2>log
    grep "cuBLASLt cannot be used, so slower kernels serve" log
    grep "^ok .* 1 passed" tap
}

bad_settings() {
    with_cards 91
    SINGA_CUDA_LIBRARIES=cublaslt,magma fails 1 'names "magma"' open_it
    SINGA_NVRTC_OPTION=--frobnicate singa conform --op fill --case 1 >tap || true
    grep "cannot compile a kernel.*frobnicate" tap
}

# Storing an entry again would give it another inode.
kernels_are_cached_for_each_architecture() {
    export XDG_CACHE_HOME=$PWD
    with_cards 91
    singa conform --op random --case 1
    stat --format=%i singa/kernel-* >first
    singa conform --op random --case 1
    stat --format=%i singa/kernel-* | cmp - first
    with_cards 81
    singa conform --op random --case 1
    grep -a '^\.target sm_80' singa/kernel-*
    grep -a '^\.target sm_90' singa/kernel-*
}

run without_a_driver_another_backend_serves
run the_plugin_links_to_nothing_of_nvidias
run cubs_module_holds_code_for_each_architecture
run an_old_driver
run no_card
run cards_go_by_index
run a_card_is_chosen_unless_it_is_too_old
run no_nvrtc
run no_cublaslt
run bad_settings
run kernels_are_cached_for_each_architecture
finish
