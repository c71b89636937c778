# shellcheck shell=bash
# What the tests of the command on several ranks share.

# shellcheck source=tests/cli/common.sh
. "$TOP_SRCDIR/tests/cli/common.sh"
# shellcheck source=tests/comm/common.sh
. "$TOP_SRCDIR/tests/comm/common.sh"

program=$TOP_BUILDDIR/cli/singa

# await COMMAND...: tries it until it succeeds, for up to a minute.
await() {
    local tries
    for ((tries = 0; tries < 3000; tries++)); do
        "$@" && return
        sleep 0.02
    done
    return 1
}

# A rank leaves its process number in pid.RANK.
# shellcheck disable=SC2016,SC2034
named_rank=(bash -c 'echo $$ >"pid.$OMPI_COMM_WORLD_RANK"; exec "$@"' - "$program")

# ends_badly PID: waits for that job, which must fail.
ends_badly() {
    local status=0
    wait "$1" || status=$?
    [ $status -ne 0 ]
}
