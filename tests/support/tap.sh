# shellcheck shell=bash
# TAP for shell tests. A test is a function that stops at its first failing command.
# Each one runs in an empty folder of its own.

tap_count=0
tap_scratch=$(mktemp -d)
trap 'rm -rf "$tap_scratch"' EXIT

run() {
    tap_count=$((tap_count + 1))
    local folder=$tap_scratch/$tap_count
    mkdir "$folder"
    # Not part of a condition, where bash would ignore `set -e`.
    (
        set -eEo pipefail
        trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR
        cd "$folder"
        "$@"
    ) >"$folder.log" 2>&1
    case $? in
    0) echo "ok $tap_count - $*" ;;
    77) echo "ok $tap_count - $* # SKIP $(tail -n 1 "$folder.log")" ;;
    *)
        echo "not ok $tap_count - $*"
        sed 's/^/# /' "$folder.log"
        ;;
    esac
}

skip() {
    echo "$1"
    exit 77
}

need_time() {
    [ "${TEST_DEPTH-}" != quick ] || skip "too slow for a quick run"
}

# The same for a whole script, before its first test.
all_need_time() {
    [ "${TEST_DEPTH-}" = quick ] || return 0
    echo "1..0 # SKIP too slow for a quick run"
    exit 0
}

# fails STATUS TEXT COMMAND...: the command ends with that status, and says TEXT on standard error.
fails() {
    local expected=$1 text=$2 status=0
    shift 2
    "$@" >stdout 2>stderr || status=$?
    cat stderr
    [ "$status" -eq "$expected" ] && grep -qF -- "$text" stderr
}

# none GREP_ARGUMENT...: fails, and shows the lines, if any matches.
none() {
    local status=0
    grep -E "$@" || status=$?
    [ $status -eq 1 ]
}

finish() {
    echo "1..$tap_count"
}
