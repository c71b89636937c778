# shellcheck shell=bash
# Commands with a deadline and a log, and the rows of the table. Part of run.sh.
# shellcheck disable=SC2154 # run.sh sets the settings

GRACE_SECONDS=2 # between asking a late command to stop, and killing it
DETAIL_WIDTH=150

now() {
    printf '%(%s)T' -1
}

# row STAGE ITEM RESULT DETAIL
row() {
    local detail=${4//[$'\t\n|']/ }
    printf '%s\t%s\t%s\t%s\n' "$1" "$2" "$3" "${detail:0:DETAIL_WIDTH}" >>"$scratch/$1.rows"
}

# limited COMMAND...: ends it at $deadline, and then gives the status 124.
limited() {
    local left=$((deadline - $(now))) status=0
    [ $left -gt 0 ] || return 124
    timeout --kill-after=$GRACE_SECONDS $left "$@" </dev/null &
    # timeout starts a process group, which an interruption of run.sh would not reach.
    local marker=$scratch/running/$!
    touch "$marker"
    wait $! || status=$?
    rm -f "$marker"
    [ $status -eq 137 ] && [ "$(now)" -ge "$deadline" ] && return 124
    return $status
}

# job NAME COMMAND...: runs one of the bundle's programs, and keeps its output and status.
job() {
    local name=$1 status=0
    shift
    echo "\$ ./with.sh $*" >"$logs/$name.log"
    limited "$bundle/with.sh" "$@" >>"$logs/$name.log" 2>&1 || status=$?
    echo "exit status $status" >>"$logs/$name.log"
    echo $status >"$scratch/$name.status"
    return $status
}

# complaint LOG: its most telling line.
complaint() {
    grep -m 1 -E '^not ok|^=+ .*(Invalid|Error|Warning|hazard)|^(singa|timed|prim): ' "$1" ||
        tail -n 2 "$1"
}

# jobs_passed STAGE ITEM PREFIX: if any job of that prefix did not pass, writes the row and fails.
jobs_passed() {
    local file log late=0 count=0 reached=
    for file in "$scratch/$3"-*.status; do
        log=$(basename "$file" .status).log
        count=$((count + 1))
        if [ "$(<"$file")" = 124 ] && ! grep -q '^not ok' "$logs/$log"; then
            late=$((late + 1))
            reached=$(sed -n 's/^ok [0-9]* - \([^:]*\).*/\1/p' "$logs/$log" | tail -n 1)
        elif [ "$(<"$file")" != 0 ]; then
            row "$1" "$2" FAIL "$log: $(complaint "$logs/$log")"
            return 1
        fi
    done
    [ $late -eq 0 ] && return
    row "$1" "$2" TIMEOUT "$late of $count processes ran out of time${reached:+, one after $reached}; see $3-*.log"
    return 1
}
