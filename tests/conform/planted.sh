#!/bin/bash
# singa conform passes a right backend, and catches each flaw that is planted in it.

# shellcheck source=tests/conform/common.sh
. "$TOP_SRCDIR/tests/conform/common.sh"

a_lazy_backend_with_every_extension_passes() {
    plant none
    singa conform --op device,matmul,gather,pool_gradient
}

# allowed FLAW OPS
allowed() {
    plant "$1"
    singa conform --op "$2"
}

# caught FLAW TEXT OPTION...: a case fails for that reason, and so does the command printed with it.
caught() {
    if [ "${TEST_DEPTH-}" = quick ] && ((tap_count % 6)); then
        skip "the quick depth takes one flaw in six"
    fi
    plant "$1"
    fails 1 "failed" singa conform "${@:3}"
    grep -q '^not ok 1 ' stdout
    grep -E -m 1 -A 3 "^#     reason: .*$2" stdout >failure
    cat failure
    unset SINGA_PLUGIN_PATH SINGA_BACKEND SINGA_THREADS
    fails 1 "1 case failed" bash -c "$(sed -n 's/^#     repeat: //p' failure)"
    grep -E "^#     reason: .*$2" stdout
    grep -F "$(grep '^#     operands: ' failure)" stdout
}

# Each op's bounds are tight enough, in cases that are few. ARG_REDUCE has no float result.
every_op_fails_when_off_by_one_part_in_8192() {
    need_time
    plant "one part in 8192"
    fails 1 "failed" singa conform --cases 12
    none '^ok' <(grep -Ev 'arg_reduce|local_response_norm|topk' stdout)
}

# stopped FLAW CAUSE: the case is named, and its command ends in the same way.
stopped() {
    plant "$1"
    ulimit -c 0
    local status=0 again=0
    singa conform --op arg_reduce,matmul >stdout 2>stderr || status=$?
    cat stdout stderr
    [ $status -ne 0 ]
    grep -q '^ok 1 - arg_reduce' stdout
    grep -qx "Bail out! Ended by $2" stdout
    grep -E -A 2 "^singa: ended by $2 in case [0-9]+ of matmul$" stderr >words
    grep -q '^  operands: matmul; a float32\[' words
    bash -c "$(sed -n 's/^  repeat: //p' words)" >stdout 2>stderr || again=$?
    [ $again -eq $status ]
    grep -A 2 '^singa: ended' stderr | cmp - words
}

a_crash_before_any_case_says_so() {
    plant "crash on opening"
    ulimit -c 0
    singa conform --json >stdout 2>stderr && false
    grep -x 'singa: ended by SIGABRT while opening the backend' stderr
    [ ! -s stdout ]
}

a_backend_without_kernels_fails() {
    plant "no kernels but a fallback"
    fails 1 "the backend declined every case" singa conform --cases 3
    grep -Eq '^not ok [0-9]+ - nothing was checked' stdout
    fails 1 "the backend declined every case" singa conform --op reduce,conv --cases 12 --json
    [ "$(field stdout failed) $(field stdout conforms)" = "0 false" ]
    singa conform --op reduce --cases 12 --fallback
}

declined_cases_count_apart() {
    plant "no float64"
    singa conform --op fill --json >json
    # The 32 cases go through 8 dtypes, and none of float64's is empty.
    [ "$(field json passed) $(field json declined) $(field json failed)" = "28 4 0" ]
    singa conform --op fill --fallback --json >json
    [ "$(field json passed) $(field json declined)" = "32 0" ]
}

run a_lazy_backend_with_every_extension_passes
run allowed "flushed results" pointwise
run caught "last bit" "not within 0 of" --op copy --cases 30
run caught "flushed results" "is -?0, not within 0 of" --op copy --cases 60
run caught "20 roundings" "not within" --op pointwise --case 11
run caught "TF32 unasked" "not within" --op matmul --cases 10
run every_op_fails_when_off_by_one_part_in_8192
run caught "unwritten element" "nan, not within" --op softmax --cases 6
run caught "unwritten tile" "nan, not within" --op matmul --case 53
run caught "output that is read" "nan, not within" --op matmul --cases 10
run caught "dropped NaN" "is 0, not within 0 of -?nan" --op pool
run caught "dropped infinity" "not within 0 of -?inf" --op pointwise --cases 20
run caught "write before" "memory around y, -1 elements" --op fill
run caught "write after" "stray write to the memory around y, [0-9]" --op fill
run caught "changed input" "stray write to the input x" --op reduce --cases 10
run caught "input without offset" "not within" --op scan --cases 6
run caught "assumed alignment" "at an offset are wrong" --op device --case 3
run caught "scratch that is read" "nan, not within" --op conv --cases 10
run caught "write before scratch" "before the kernel's [0-9]+ bytes of scratch" --op conv --cases 10
run caught "write after scratch" "after the kernel's [0-9]+ bytes of scratch" --op conv --cases 10
run caught "write after state" "bytes of saved state" --op layer_norm_gradient --cases 10
run caught "unsteady bit" "a second run gave other bits in y" --op matmul --cases 40
run caught "unsteady bit" "a later run of a" --op device --case 10
run caught "kept value" "not within" --op conv --case 4
run caught "kept address" "a second run gave other bits in y" --op conv --case 4
run caught "silent fault" "went unreported" --op scatter --cases 24
run caught "cleared fault" "and then a good one, went unreported" --op device --case 11
run caught "no reduce" "training needs this base op" --op reduce --cases 12

run caught "upload of whole words" "a round trip changed" --op device --case 0
run caught "download of whole words" "wrote past them" --op device --case 0
run caught "upload without offset" "an upload to an offset" --op device --case 1
run caught "download without offset" "a download from an offset" --op device --case 1
run caught "overlapping blocks" "another allocation overwrote" --op device --case 2
run caught "misaligned memory" "at an offset are wrong" --op device --case 3
run caught "unwritten element" "over no terms" --op device --case 4
run caught "size cut to 32 bits" "were granted" --op device --case 5
run caught "exhaustion as another error" "must give SINGA_ERROR_MEMORY" --op device --case 5
run caught "death by exhaustion" "upload failed" --op device --case 5
run caught "upload that reads late" "after it had returned" --op device --case 6
run caught "upload that jumps the queue" "out of order" --op device --case 7
run caught "download that does not wait" "out of order" --op device --case 7
run caught "early free" "freed after it was queued" --op device --case 8
run caught "context on one thread" "beside other threads" --op device --case 9
run caught "capture that runs" "a replay is wrong" --op device --case 12
run caught "graph without its last kernel" "a replay is wrong" --op device --case 12
run caught "graph without its last kernel" "a second replay gave other bits" --op reduce --case 4
run caught "timer in nanoseconds" "the timer gave" --op device --case 13
run caught "one name for all layouts" "used before is wrong" --op device --case 14

run stopped crash SIGBUS
run stopped exit "a call of exit"
run a_crash_before_any_case_says_so
run a_backend_without_kernels_fails
run declined_cases_count_apart
finish
