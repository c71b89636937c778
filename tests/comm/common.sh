# shellcheck shell=bash
# Starts jobs on this host alone, over shared memory and loopback.

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
# Or else mpirun pauses twice while it ends a job that has failed.
export OMPI_MCA_odls_base_sigkill_timeout=0
# Probing for these devices would load their vendors' libraries.
export HWLOC_COMPONENTS=-opencl,-gl,-cuda,-nvml

need_mpi() {
    [ -e "$TOP_BUILDDIR/plugins/.libs/comm-mpi.so" ] || skip "this build has no MPI module"
    mpirun --version 2>&1 | grep -E 'Open (MPI|RTE)' || skip "Open MPI's mpirun is not installed"
}

# launch RANKS COMMAND... Open MPI leaks from components that it has unloaded, where no suppression
# can name them, so the leak checker is off.
launch() {
    local ranks=$1
    shift
    ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}detect_leaks=0 \
        mpirun --timeout 600 -np "$ranks" "$@" </dev/null
}
