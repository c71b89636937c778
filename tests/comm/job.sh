#!/bin/bash
# Jobs of several ranks. Launches are slow, so most run a whole program of tests.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"
# shellcheck source=tests/comm/common.sh
. "$TOP_SRCDIR/tests/comm/common.sh"

built=$TOP_BUILDDIR/tests/comm
export SINGA_THREADS=1 SINGA_PLUGIN_PATH=$TOP_BUILDDIR/tests/plugins/example/.libs

# passes RANKS PROGRAM ARGUMENT...: every rank runs its tests to the end, and none fails.
passes() {
    launch "$1" --tag-output "$built/$2" "${@:3}" 2>&1 | tee log
    [ "$(grep -c ':1\.\.[1-9]' log)" -eq "$1" ]
}

only_when_long() {
    [ "$TEST_DEPTH" = long ] || skip "it is for make check-long"
}

in_host_memory_and_staged() {
    need_mpi
    passes 3 ranks cpu example
}

on_more_ranks_over_tcp() {
    need_mpi
    only_when_long
    OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo passes 5 ranks cpu
}

inside_a_program_that_uses_mpi() {
    need_mpi
    passes 3 host
}

between_devices_on_standins() {
    need_mpi
    [ -e "$built/standin/.libs/libnccl.so.2" ] || skip "this build has no cuda plugin with NCCL"
    local standins=$built/standin/.libs:$TOP_BUILDDIR/tests/cuda/driver/.libs
    export LD_LIBRARY_PATH=$standins${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    SINGA_CUDA_LIBRARIES=none passes 3 devices
}

a_rank_ends_the_job() {
    need_mpi
    need_time
    fails 7 'rank 1 ends the job: the disk is full' launch 2 "$built/scene" end
}

a_rank_never_opens() {
    need_mpi
    only_when_long
    SINGA_COMM_TIMEOUT=1 fails 1 'MPI did not start within 1 s' \
        launch 1 "$built/scene" open : -np 1 sleep 300
}

a_rank_never_exits() {
    need_mpi
    only_when_long
    SINGA_COMM_TIMEOUT=5 fails 1 'waiting for the other ranks to exit' \
        launch 2 "$built/scene" linger
}

payloads_pass_two_gibibytes() {
    need_mpi
    only_when_long
    [ "$(awk '/^MemAvailable/ { print $2 }' /proc/meminfo)" -gt 9000000 ] ||
        skip "it needs 9 GB of memory"
    launch 2 "$built/scene" large
}

a_launcher_of_another_mpi_is_noticed() {
    need_mpi
    need_time
    export ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}detect_leaks=0
    OMPI_MCA_ess_singleton_isolated=1 PMI_SIZE=4 \
        fails 1 'PMI_SIZE says 4 processes, but MPI sees only this one' "$built/scene" open
}

# A copy of the core, which has no plugins beside it.
the_module_is_absent_or_unfit() {
    cp "$TOP_BUILDDIR"/libsinga-core/.libs/libsinga-core.so.1 .
    LD_LIBRARY_PATH=$PWD "$built/scene" open
    for variable in OMPI_COMM_WORLD_SIZE PMI_SIZE SLURM_STEP_NUM_TASKS; do
        fails 1 libopenmpi-dev env LD_LIBRARY_PATH="$PWD" $variable=2 "$built/scene" open
        grep -F "$(pwd -P)/singa/comm-mpi.so" stderr
    done
    export OMPI_COMM_WORLD_SIZE=2
    echo "no library" >comm-mpi.so
    SINGA_PLUGIN_PATH=$PWD fails 1 'cannot load the MPI module' "$built/scene" open
    LD_LIBRARY_PATH=$PWD SINGA_PLUGIN_PATH=. fails 1 'there is no' "$built/scene" open
    cp "$TOP_BUILDDIR/tests/plugins/example/.libs/singa-example.so" comm-mpi.so
    SINGA_PLUGIN_PATH=$PWD fails 1 'is not version 1 of' "$built/scene" open
}

run in_host_memory_and_staged
run on_more_ranks_over_tcp
run inside_a_program_that_uses_mpi
run between_devices_on_standins
run a_rank_ends_the_job
run a_rank_never_opens
run a_rank_never_exits
run payloads_pass_two_gibibytes
run a_launcher_of_another_mpi_is_noticed
run the_module_is_absent_or_unfit
finish
