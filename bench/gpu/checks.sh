# shellcheck shell=bash
# The stages that check, which run side by side. Part of run.sh.
# shellcheck disable=SC2154 # run.sh sets the settings

SANITIZER_CASES=6 # of each op: the tools make kernels slow
SANITIZER_SHARDS=2
REPLAY_STEPS=6
REPLAY_BATCH=4

# conform_in_shards PREFIX SHARDS COMMAND...
conform_in_shards() {
    local prefix=$1 count=$2 shard
    shift 2
    for ((shard = 1; shard <= count; shard++)); do
        job "$prefix-$shard" "$@" --backend "$backend" --threads 1 --shard "$shard/$count" &
    done
    wait
}

# cases_passed PREFIX
cases_passed() {
    awk '/^# [0-9]+ passed/ { passed += $2; declined += $4 }
        END { printf "%d cases passed, %d declined\n", passed, declined }' "$logs/$1"-*.log
}

# cases_served_by LIBRARY [OP_PATTERN]
cases_served_by() {
    awk -v ops="${2:-.}" '/^ok / { op = $4 } /^#   by / && op ~ ops' "$logs"/conform-*.log |
        grep -oE "\b$1\b[^ ]* \([0-9]+\)" |
        awk -F '[()]' '{ sum += $2 } END { print sum + 0 }'
}

# conform_with PREFIX ITEM NVIDIA_LIBRARIES
conform_with() {
    conform_in_shards "$1" "$shards" env SINGA_CUDA_LIBRARIES="$3" \
        singa conform ${cases:+--cases "$cases"}
    jobs_passed "$1" "$2" "$1" && row "$1" "$2" PASS "$(cases_passed "$1")"
}

# A library that cannot be loaded only warns, and the shared kernels then pass in its place.
stage_conform() {
    local library served warning
    conform_with conform "as installed" "" || return 0
    [ "$backend" = cuda ] || return 0
    for library in $(<"$bundle/nvidia-libraries"); do
        served=$(cases_served_by "$library")
        if [ "$served" -gt 0 ]; then
            row conform "$library" PASS "served $served cases"
        else
            warning=$(grep -iwhm 1 "$library" "$logs"/conform-*.log)
            row conform "$library" FAIL "served no case. $warning"
        fi
    done
    served=$(cases_served_by cudnn attention)
    if [ "$served" -gt 0 ]; then
        row conform "cudnn's attention" PASS "served $served cases"
    else
        row conform "cudnn's attention" SKIP "served no case; cuDNN or the card may be too old"
    fi
}

stage_kernels() {
    if [ "$backend" = cuda ]; then
        conform_with kernels "without NVIDIA's libraries" none
    else
        row kernels "" SKIP "only cuda has libraries to leave out"
    fi
}

# sanitize TOOL ITEM NVIDIA_LIBRARIES CLEAN_SUMMARY
sanitize() {
    local tool=$1 item=$2 prefix=$1-${3:-all} program dirty
    program=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer)
    if [ "$backend" != cuda ] || [ -z "$program" ]; then
        row "$tool" "$item" SKIP "needs the cuda backend and compute-sanitizer"
        return
    fi
    # One case asks for absurd memory on purpose, so a refused call is no finding.
    conform_in_shards "$prefix" $SANITIZER_SHARDS env SINGA_CUDA_LIBRARIES="$3" \
        "$program" --tool "$tool" --error-exitcode 99 --report-api-errors no --launch-timeout 0 \
        singa conform --cases "${cases:-$SANITIZER_CASES}"
    if grep -q 'Device not supported' "$logs/$prefix"-*.log; then
        row "$tool" "$item" SKIP "compute-sanitizer does not support this device"
        return
    fi
    jobs_passed "$tool" "$item" "$prefix" || return 0
    dirty=$(grep -LF "$4" "$logs/$prefix"-*.log | head -n 1)
    if [ -n "$dirty" ]; then
        row "$tool" "$item" FAIL "${dirty##*/} lacks '$4'"
    else
        row "$tool" "$item" PASS "$(cases_passed "$prefix"); $4"
    fi
}

stage_memcheck() {
    (sanitize memcheck "as installed" "" "ERROR SUMMARY: 0 errors") &
    (sanitize memcheck "without NVIDIA's libraries" none "ERROR SUMMARY: 0 errors") &
    wait
}

stage_racecheck() {
    sanitize racecheck "without NVIDIA's libraries" none "(0 errors, 0 warnings)"
}

# for_each_workload FUNCTION: side by side. resnet50 is only timed.
for_each_workload() {
    local workload
    for workload in "${workloads[@]}"; do
        [ "$workload" = resnet50 ] || "$1" "$workload" &
    done
    wait
    [ "${workloads[*]}" != resnet50 ] || row "$1" resnet50 SKIP "it is only timed"
}

agree() {
    job "agree-$1-step" env SINGA_THREADS=1 agree "$backend" "$1"
    jobs_passed agree "$1" "agree-$1" &&
        row agree "$1" PASS "$(grep -o 'worst error.*' "$logs/agree-$1-step.log")"
}

stage_agree() {
    for_each_workload agree
}

# random_bytes COUNT LOWEST HIGHEST
random_bytes() {
    LC_ALL=C awk -v count="$1" -v lowest="$2" -v highest="$3" 'BEGIN {
        srand(1)
        while (count-- > 0)
            printf "%c", lowest + int(rand() * (highest - lowest + 1))
    }'
}

# 64 images of 28 x 28 as IDX files, and a text: in both, more than the steps will use.
write_replay_data() {
    mkdir "$scratch/images"
    {
        printf '\0\0\x08\x03\0\0\0\x40\0\0\0\x1c\0\0\0\x1c'
        random_bytes $((64 * 28 * 28)) 1 255
    } >"$scratch/images/train-images-idx3-ubyte"
    {
        printf '\0\0\x08\x01\0\0\0\x40'
        random_bytes 64 1 9
    } >"$scratch/images/train-labels-idx1-ubyte"
    random_bytes 20000 32 126 >"$scratch/text.txt"
}

# train_counted NAME WORKLOAD OPTION...
train_counted() {
    local data=$scratch/images
    [[ $2 != lstm && $2 != gpt ]] || data=$scratch/text.txt
    job "$1" env SINGA_PLUGIN_PATH="$scratch/counting" \
        COUNTED_PLUGIN="$bundle/lib/singa/singa-$backend.so" \
        singa train "${@:2}" --data "$data" --backend "$backend" --threads 1 --no-eval \
        --steps $REPLAY_STEPS --batch $REPLAY_BATCH --out "$scratch/$1"
}

# replay_in WORKLOAD PRECISION
replay_in() {
    local item="$1 $2" prefix=replay-$1-$2 launches
    train_counted "$prefix-plan" "$1" --precision "$2"
    train_counted "$prefix-eager" "$1" --precision "$2" --eager
    jobs_passed replay "$item" "$prefix" || return 0
    launches=$(sed -n 's/^graph launches: //p' "$logs/$prefix-plan.log")
    if ! cmp "$scratch/$prefix"-{plan,eager}/model.safetensors >>"$logs/$prefix-plan.log" 2>&1; then
        row replay "$item" FAIL "the weights differ after $REPLAY_STEPS steps"
    elif [ -z "$launches" ] && [ "$backend" != cuda ]; then
        row replay "$item" PASS "same bits after $REPLAY_STEPS steps; $backend has no graphs"
    elif [ "${launches:-0}" -lt $((REPLAY_STEPS - 1)) ]; then # the first step is never a graph
        row replay "$item" FAIL "only ${launches:-0} graph launches in $REPLAY_STEPS steps"
    else
        row replay "$item" PASS "same bits after $REPLAY_STEPS steps; $launches graph launches"
    fi
}

replay() {
    replay_in "$1" f32
    replay_in "$1" bf16
}

stage_replay() {
    mkdir "$scratch/counting"
    ln -s "$bundle/lib/counter.so" "$scratch/counting/singa-$backend.so"
    write_replay_data
    for_each_workload replay
}
