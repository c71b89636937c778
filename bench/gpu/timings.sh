# shellcheck shell=bash
# The stages that time, which have the machine to themselves. Part of run.sh.
# shellcheck disable=SC2154 # run.sh sets the settings

PRIM_COUNT=$((1 << 26)) # several times a GPU's cache
REPORT_SECONDS=5        # for contest.py to write its last rows and stop its workers

# contest WARM_BY STAGE...: the stages product and bench. They warm up until the checks have ended.
contest() {
    local warm_by=$1 options=() status=0 stage
    shift
    [[ $* != *product* ]] || options+=(--size "$size")
    [[ $* != *bench* ]] || options+=(${batch:+--batch "$batch"} --workloads "${workloads[@]}")
    limited "$PYTHON" "$bundle/bench/contest.py" --backend "$backend" \
        --launcher "$bundle/with.sh" --scratch "$scratch" --quiet "$scratch/quiet" \
        --warm-by "$warm_by" --end-by $((deadline - REPORT_SECONDS)) "${options[@]}" \
        >"$scratch/contest" 2>"$logs/contest.log" || status=$?
    for stage in versions "$@"; do
        grep "^$stage"$'\t' "$scratch/contest" >>"$scratch/$stage.rows"
    done
    for stage; do
        case $status in
        0) ;;
        124) row "$stage" "" TIMEOUT "contest.py ran out of time" ;;
        *) row "$stage" "" FAIL "contest.log: $(tail -n 1 "$logs/contest.log")" ;;
        esac
    done
}

stage_prim() {
    local log=$logs/prim-cub.log work ours peer ratio
    if [ "$backend" != cuda ] || [ ! -x "$bundle/bin/prim" ]; then
        row prim "" SKIP "needs the cuda backend, and a build with OpenCL and CUB"
        return
    fi
    # Containers often have NVIDIA's OpenCL driver, but not the file that registers it.
    mkdir "$scratch/vendors"
    echo libnvidia-opencl.so.1 >"$scratch/vendors/nvidia.icd"
    job prim-cub env OCL_ICD_VENDORS="$scratch/vendors" prim $PRIM_COUNT
    if grep -q 'are not timed' "$log"; then
        row prim "" SKIP "NVIDIA's OpenCL driver is missing, or sees no device"
        return
    fi
    grep -E '^\| (reduce|scan|sort) ' "$log" | while IFS='|' read -r _ work ours peer ratio _; do
        row prim "${work// /} of $PRIM_COUNT" TIMED \
            "${ratio:1:-1}x:${ours}ms, CUB${peer}ms"
    done
    jobs_passed prim "" prim
}
