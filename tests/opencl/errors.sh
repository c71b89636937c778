#!/bin/bash
# What the plugin says when things go wrong, and what it costs when it is not chosen.

# shellcheck source=tests/opencl/common.sh
. "$TOP_SRCDIR/tests/opencl/common.sh"

fill() {
    singa conform --op fill --case 0
}

no_platform() {
    need_plugin
    mkdir vendors
    OCL_ICD_VENDORS=$PWD/vendors fails 1 'no OpenCL platform' fill
}

bad_index() {
    need_device
    SINGA_BACKEND=opencl:99 fails 1 'backend opencl has no device 99' fill
}

bad_settings() {
    need_device
    SINGA_KERNEL_STYLE=tpu fails 1 'it must be cpu or gpu' fill
    SINGA_KERNEL_INTERPRET=-1 fails 1 'it must be a number of elements' fill
}

a_failed_build_shows_its_log() {
    need_pocl
    SINGA_CACHE_MB=0 POCL_EXTRA_BUILD_FLAGS=-Dcoordinates=planted.mistake fill >output 2>&1 || true
    cat output
    grep -q '^not ok' output
    grep -q 'did not build' output
    grep -q 'error: .*:[0-9]*:[0-9]*' output
}

exhausted_memory() {
    need_pocl
    POCL_MEMORY_LIMIT=1 TAP_ONLY=memory passes tests/opencl/device
}

# default_run: leaves in `loaded` the libraries that a run with no backend named loads.
default_run() {
    env -u SINGA_BACKEND LD_DEBUG=files LD_DEBUG_OUTPUT="$PWD/debug" \
        "$TOP_BUILDDIR/cli/singa" conform --op fill --case 0 --json >json
    cat debug.* >loaded
    rm debug.*
    [ "$(field json backend)" != opencl ]
    grep -q singa-opencl loaded
}

the_default_backend_loads_pocl_only_when_something_changed() {
    need_pocl
    export XDG_CACHE_HOME=$PWD/cache OCL_ICD_VENDORS=$PWD/vendors
    cp -r /etc/OpenCL/vendors vendors
    default_run
    grep -q libpocl loaded
    default_run
    none libpocl loaded
    touch vendors/new
    default_run
    grep -q libpocl loaded
}

run no_platform
run bad_index
run bad_settings
run a_failed_build_shows_its_log
run exhausted_memory
run the_default_backend_loads_pocl_only_when_something_changed
finish
