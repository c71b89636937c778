#!/bin/bash
# Checks and times a backend within a time limit, and prints one table; see README.md beside it.
set -u

CHECKS=(conform kernels memcheck racecheck agree replay)
STAGES=("${CHECKS[@]}" product bench prim)
WORKLOADS=(mlp cnn resnet20 lstm gpt resnet50)
# Where each phase must have ended, in hundredths of the time limit.
CONFORM_ENDS=48
CHECKS_END=62
CONTEST_ENDS=93
PROBE_SECONDS=30
MOST_SHARDS=16 # more would compile faster, but each holds a context on the GPU

bundle=$(dirname "$(realpath "$0")")
# shellcheck source=bench/gpu/jobs.sh
. "$bundle/scripts/jobs.sh"
# shellcheck source=bench/gpu/checks.sh
. "$bundle/scripts/checks.sh"
# shellcheck source=bench/gpu/timings.sh
. "$bundle/scripts/timings.sh"

start=$(now)
backend=cuda
out=singa-gpu-results
seconds=570
cores=$(env -u OMP_NUM_THREADS nproc)
shards=$((cores < MOST_SHARDS ? cores : MOST_SHARDS))
cases=
batch=
size=8192
workloads=("${WORKLOADS[@]}")
stages=()
export PYTHON=${PYTHON:-python3}

usage() {
    cat <<END
Usage: run.sh [OPTION...] [STAGE...]
Stages, by default all: ${STAGES[*]}
  --out FOLDER       for table.md and logs.tar.gz ($out)
  --seconds N        the time limit ($seconds)
  --backend NAME     cuda or, to try the script, cpu or opencl ($backend)
  --workloads A,B    of ${WORKLOADS[*]} (all)
  --shards N         processes that share a conformance run ($shards)
  --cases N          conformance cases of each op (all; $SANITIZER_CASES under compute-sanitizer)
  --batch N          samples in a timed step (each workload's own)
  --size N           the side of the product's matrices ($size)
END
}

# stop STATUS MESSAGE
stop() {
    echo "run.sh: $2" >&2
    exit "$1"
}

# is_among WORD CHOICE...
is_among() {
    [[ $1 != *' '* && " ${*:2} " == *" $1 "* ]]
}

read_option() {
    [ -n "$2" ] || stop 2 "$1 needs a value"
    case $1 in
    --out) out=$2 ;;
    --backend) backend=$2 ;;
    --workloads) IFS=, read -ra workloads <<<"$2" ;;
    --seconds | --shards | --cases | --batch | --size)
        [[ $2 =~ ^[1-9][0-9]{0,5}$ ]] || stop 2 "$1 needs a number from 1 to 999999, not '$2'"
        printf -v "${1#--}" %s "$2"
        ;;
    *) stop 2 "there is no option $1; see --help" ;;
    esac
}

read_arguments() {
    local workload
    while [ $# -gt 0 ]; do
        case $1 in
        --help)
            usage
            exit
            ;;
        -*)
            read_option "$1" "${2-}"
            shift
            ;;
        *)
            is_among "$1" "${STAGES[@]}" || stop 2 "there is no stage '$1'; there are ${STAGES[*]}"
            stages+=("$1")
            ;;
        esac
        shift
    done
    [ ${#stages[@]} -gt 0 ] || stages=("${STAGES[@]}")
    for workload in "${workloads[@]}"; do
        is_among "$workload" "${WORKLOADS[@]}" ||
            stop 2 "there is no workload '$workload'; there are ${WORKLOADS[*]}"
    done
}

# chosen STAGE...: prints those that are to run, and fails if there are none.
chosen() {
    printf '%s\n' "$@" | grep -xF "$(printf '%s\n' "${stages[@]}")"
}

# moment SHARE: the time at which that share of the limit is spent.
moment() {
    echo $((start + seconds * $1 / 100))
}

# ---- The machine ----

find_device() {
    local deadline=$((start + PROBE_SECONDS)) listing
    job devices singa devices --json || stop 1 "singa cannot list devices: $(<"$logs/devices.log")"
    listing=$(grep -o "{\"backend\": \"$backend\"[^}]*}" "$logs/devices.log") ||
        stop 1 "this bundle was built without a backend named '$backend'"
    if [[ $listing != *'"available": true'* ]]; then
        listing=${listing#*\"reason\": \"}
        stop 1 "nothing was run, since $backend has no usable device: ${listing%%\", \"devices*}"
    fi
    listing=${listing#*\"devices\": [\"}
    row versions Device "" "${listing%%\"*}, through $backend; $cores cores"
    row versions Bundle "" "$(limited "$bundle/with.sh" singa --version)"
}

describe_nvidia() {
    local deadline=$((start + PROBE_SECONDS)) version file path
    version=$(limited nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null)
    row versions Driver "" "${version:-"unknown to nvidia-smi"}"
    for file in libnvrtc libcublasLt libcudnn; do
        path=$(tr : '\n' <<<"${LD_LIBRARY_PATH-}:$NVIDIA_FOLDERS" | while read -r folder; do
            compgen -G "$folder/$file.so.[0-9]*"
        done | head -n 1)
        [ -z "$path" ] || path=$(realpath "$path")
        row versions "$file" "" "${path:-"left to the system's loader"}"
    done
}

# ---- The run ----

# kernels follows conform, so that it finds most of its programs compiled.
run_conformance() {
    local first_deadline=$deadline
    [ -z "$(chosen kernels)" ] ||
        first_deadline=$((start + (deadline - start) * CONFORM_ENDS / CHECKS_END))
    [ -z "$(chosen conform)" ] || deadline=$first_deadline stage_conform
    [ -z "$(chosen kernels)" ] || stage_kernels
}

run_checks() {
    local stage
    run_conformance &
    for stage in $(chosen memcheck racecheck agree replay); do
        "stage_$stage" &
    done
    wait
}

# A phase that nothing follows may use the rest of the time.
run_stages() {
    local contests checks_end=100 contest_ends=100 deadline
    mapfile -t contests < <(chosen product bench)
    [ -z "$(chosen prim)" ] || contest_ends=$CONTEST_ENDS checks_end=$CONTEST_ENDS
    if [ ${#contests[@]} -gt 0 ]; then
        checks_end=$CHECKS_END
        deadline=$(moment $contest_ends)
        contest "$(moment $checks_end)" "${contests[@]}" 2>>"$logs/script.log" &
    fi
    deadline=$(moment $checks_end)
    run_checks 2>>"$logs/script.log" &
    wait $!
    touch "$scratch/quiet"
    echo "The checks ended after $(($(now) - start)) s." >&2
    wait
    deadline=$(moment 100)
    if [ -n "$(chosen prim)" ]; then
        stage_prim &
        wait
    fi
}

# ---- The report ----

print_report() {
    local stage
    awk -F '\t' '{ print "- " $2 ": " $4 }' "$scratch/versions.rows"
    echo "- Time: $(($(now) - start)) of $seconds s"
    echo
    for stage in $(chosen "${STAGES[@]}"); do
        [ -s "$scratch/$stage.rows" ] || row "$stage" "" FAIL "it gave no result"
        sort -s -t $'\t' -k 2,2 "$scratch/$stage.rows"
    done >"$scratch/table"
    awk -F '\t' '
        function line(a, b, c, d) { printf "| %-9s | %-26s | %-7s | %s |\n", a, b, c, d }
        BEGIN { line("Stage", "Item", "Result", "Detail"); print "|---|---|---|---|" }
        { line($1, $2, $3, $4) }' "$scratch/table"
}

has_result() {
    cut -f 3 "$scratch/table" | grep -qx "$1"
}

# With the scratch folder gone, a job that has not started yet can open no log.
clean_up() {
    local marker
    for marker in "$scratch"/running/*; do
        [ ! -e "$marker" ] || kill "${marker##*/}" 2>/dev/null
    done
    tar -C "$scratch" -czf "$out/logs.tar.gz" logs
    rm -rf "$scratch"
}

read_arguments "$@"
mkdir -p "$out"
[ -w "$out/." ] || stop 1 "cannot write in '$out'"
rm -f "$out/table.md"
scratch=$(mktemp -d) || exit
logs=$scratch/logs
mkdir "$logs" "$scratch/running"
trap clean_up EXIT
trap 'stop 130 interrupted' INT TERM

unset SINGA_BACKEND SINGA_FALLBACK SINGA_PLUGIN_PATH
export OMP_WAIT_POLICY=passive
if [ "$backend" = cuda ]; then
    NVIDIA_FOLDERS=$("$bundle/with.sh" printenv NVIDIA_FOLDERS)
fi
export NVIDIA_FOLDERS=${NVIDIA_FOLDERS-}
find_device
[ "$backend" != cuda ] || describe_nvidia
run_stages
print_report | tee "$out/table.md"
! has_result FAIL || stop 1 "a check failed; the logs are in $out/logs.tar.gz"
! has_result TIMEOUT || stop 3 "time ran out; choose fewer stages, or give more --seconds"
