#!/usr/bin/env bash
# Trains over TCP between two network namespaces, kills a rank, and resumes. It needs root.

# shellcheck source=tests/parallel/common.sh
. "$TOP_SRCDIR/tests/parallel/common.sh"

near=10.77.0.1
far=10.77.0.2
train=(train cnn --data "$data/images" --batch 16 --schedule constant --warmup 0 --resume --json)

# A host has its own network and name, and lasts as long as the process that holds them.
on_host() {
    nsenter --target "$1" --net --uts "${@:2}"
}

has_name() {
    [ "$(on_host "$1" hostname)" = "$2" ]
}

# Sets near_host and far_host. The wire between them is their only link.
make_hosts() {
    unshare --net --uts sh -c 'hostname near && exec sleep 600' &
    near_host=$!
    unshare --net --uts sh -c 'hostname far && exec sleep 600' &
    far_host=$!
    trap 'kill $near_host $far_host' EXIT
    await has_name "$near_host" near
    await has_name "$far_host" far
    on_host "$near_host" ip link add wire type veth peer name wire netns "$far_host"
    on_host "$near_host" ip address add $near/24 dev wire
    on_host "$far_host" ip address add $far/24 dev wire
    for host in "$near_host" "$far_host"; do
        on_host "$host" ip link set lo up
        on_host "$host" ip link set wire up
    done

    # It stands in for ssh, whose first argument is the host.
    printf '#!/bin/sh\nshift\nexec nsenter --target %s --net --uts sh -c "$*"\n' "$far_host" >agent
    chmod +x agent
    printf '%s slots=1\n' $near $far >hosts
}

across() {
    on_host "$near_host" mpirun --timeout 300 --hostfile hosts -np 2 --mca plm_rsh_agent "$PWD/agent" \
        --mca btl self,tcp --mca btl_tcp_if_include wire --mca oob_tcp_if_include wire "$@" </dev/null
}

bytes_received_afar() {
    on_host "$far_host" cat /proc/self/net/dev | sed -n 's/^ *wire: *\([0-9]*\).*/\1/p'
}

a_killed_job_resumes_across_a_network() {
    need_mpi
    command -v ip nsenter || skip "it needs ip and nsenter"
    unshare --net --uts true || skip "it needs root, to make network namespaces"
    make_hosts

    across "${named_rank[@]}" "${train[@]}" --out run --steps 1000000 --checkpoint-every 5 >log 2>&1 &
    local job=$!
    await test -e run/checkpoint.safetensors.previous
    [ "$(readlink "/proc/$(cat pid.1)/ns/net")" = "$(readlink "/proc/$far_host/ns/net")" ]
    kill -KILL "$(cat pid.1)"
    ends_badly $job
    cat log
    grep 'ranks    2, of which 1 on this host' log
    grep 'rank 1 .* exited on signal 9' log

    singa "${train[@]}" --out run --steps 0 >place.json
    local saved before steps
    saved=$(field place.json steps)
    steps=$((saved + 40))
    before=$(bytes_received_afar)
    across "$program" "${train[@]}" --out run --steps $steps >resumed.json
    holds "$(field resumed.json resumed_steps) == $saved && $saved >= 10"
    holds "$(field resumed.json test_accuracy) > 0.9"
    holds "$(field resumed.json bytes_sent) > 40 * 4 * $(field resumed.json parameters)"
    holds "$(bytes_received_afar) - $before > $(field resumed.json bytes_sent)"

    launch 2 "$program" "${train[@]}" --out whole --steps $steps
    cmp run/model.safetensors whole/model.safetensors
}

run a_killed_job_resumes_across_a_network
finish
