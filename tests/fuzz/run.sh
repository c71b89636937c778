#!/bin/bash
# Fuzzes each target, or all, for that much processor time, and fails if anything was found.
# FOLDER/TARGET keeps the corpus, the findings and the last run's log.
# Usage: run.sh FUZZER FOLDER SECONDS [TARGET...]
set -euo pipefail

fuzzer=$1 folder=$2 seconds=$3
shift 3
targets=("$@")
[ $# -gt 0 ] || mapfile -t targets < <("$fuzzer" --list)

# In memory, syncing a file costs nothing.
TMPDIR=$(mktemp -d /dev/shm/singa-XXXXXX 2>/dev/null || mktemp -d)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR XDG_CACHE_HOME=$TMPDIR UBSAN_OPTIONS=print_stacktrace=1
# Clang 14 misreads newer glibc's thread-local storage. Short stacks make malloc quick.
export ASAN_OPTIONS=intercept_tls_get_addr=0:malloc_context_size=8:quarantine_size_mb=32

# fuzz TARGET: prints one line of results.
fuzz() {
    local own=$folder/$1 flags status=0 TIMEFORMAT='seconds: %U %S'
    mkdir -p "$own/corpus" "$own/findings"
    "$fuzzer" --target="$1" --prepare="$own" || return
    mapfile -t flags <"$own/flags"
    # No input of a few kilobytes has a reason to take this much memory.
    { time "$fuzzer" --target="$1" --seconds="$seconds" "${flags[@]}" -dict="$own/dictionary" \
        -malloc_limit_mb=512 -rss_limit_mb=2048 -print_final_stats=1 -print_funcs=0 \
        -entropic_scale_per_exec_time=1 -report_slow_units=1200 \
        -artifact_prefix="$own/findings/" "$own/corpus"; } \
        >"$own/log" 2>&1 || status=$?
    awk -v target="$1" -v status=$status -v log_file="$own/log" '
        $3 == "cov:" { edges = $4 }
        $1 == "stat::number_of_executed_units:" { inputs = $2 }
        $1 == "seconds:" { seconds = $2 + $3 }
        END {
            printf "%s: %d seconds, %d inputs, %d edges, %s\n", target, seconds, inputs, edges,
                status ? "FOUND something; see " log_file : "nothing found"
        }' "$own/log"
    return $status
}

result=0
for target in "${targets[@]}"; do
    fuzz "$target" || result=1
done
exit $result
