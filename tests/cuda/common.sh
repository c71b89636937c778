# shellcheck shell=bash
# What the scripts that run the cuda plugin on the stand-in driver share.

# shellcheck source=tests/conform/common.sh
. "$TOP_SRCDIR/tests/conform/common.sh"

built=$TOP_BUILDDIR/tests/cuda
if [ ! -e "$built/driver/.libs/libcuda.so.1" ]; then
    echo "1..0 # SKIP this build has no cuda plugin"
    exit 0
fi
export SINGA_BACKEND=cuda SINGA_THREADS=1 SINGA_CUDA_LIBRARIES=none

look_first_in() {
    export LD_LIBRARY_PATH=$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

# with_cards CAPABILITIES: the stand-in is the driver.
with_cards() {
    look_first_in "$built/driver/.libs"
    export STANDIN_CUDA_CARDS=$1
}

# The plugin seeks CUB's module beside itself.
with_libraries() {
    local standins=$built/libraries/standin/.libs
    cp "$TOP_BUILDDIR/plugins/.libs/singa-cuda.so" "$standins/cuda-cub.so" .
    look_first_in "$standins"
    export SINGA_PLUGIN_PATH=$PWD SINGA_CUDA_LIBRARIES=
}

only_when_long() {
    [ "$TEST_DEPTH" = long ] || skip "it is for make check-long"
}

# compiles CAPABILITY NVRTC_OPTION OPTION...: every kernel that these conformance cases ask for
# compiles without a remark, loads, and takes its arguments. None runs, so the results are wrong.
compiles() {
    [ "$TEST_DEPTH" != quick ] || skip "a sanitizer sees nothing of NVRTC"
    with_cards "$1"
    mkdir programs
    local status=0
    STANDIN_CUDA_IDLE=1 SINGA_NVRTC_OPTION=$2 SINGA_KERNEL_DUMP=programs \
        singa conform "${@:3}" >tap 2>log || status=$?
    cat log
    [ $status -le 1 ]
    grep -q '^1\.\.' tap
    none 'NVRTC [0-9]|nvrtc|CUDA_ERROR|of a kernel has' --max-count=3 tap log
    compgen -G 'programs/*.cl' >/dev/null
}

# shellcheck disable=SC2034
basic_ops=device,copy,fill,random,pointwise,reduce,arg_reduce,gather,scatter,scan,sort,pool,pool_gradient

# compiles_to_ptx CAPABILITY OPS. Optimising would take five times as long.
compiles_to_ptx() {
    compiles "$1" --Ofast-compile=max --op "$2"
}

# compiles_to_machine_code CAPABILITY OP: a sample of that op, or at the long depth all of all ops.
compiles_to_machine_code() {
    local cases=(--op "$2" --cases 2)
    [ "$TEST_DEPTH" != long ] || cases=()
    compiles "$1" -Xptxas=-warn-spills "${cases[@]}"
}
