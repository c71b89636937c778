#!/bin/bash
# singa train, killed at seeded random moments and resumed, ends on the bytes of an undisturbed run.

# shellcheck source=tests/cli/common.sh
. "$TOP_SRCDIR/tests/cli/common.sh"

case ${TEST_DEPTH-} in
long) wanted=150 ;;
quick) wanted=2 ;;
*) wanted=8 ;;
esac

cat >"$data/net.json" <<'END'
{"version": 1, "type": "sequential", "layers": [
  {"type": "flatten"}, {"type": "linear", "outputs": 16}, {"type": "batch_norm"}, {"type": "relu"},
  {"type": "dropout", "probability": 0.2}, {"type": "linear"}]}
END

milliseconds() {
    echo $(($(date +%s%N) / 1000000))
}

# survives SIGNAL OPTION...: whole runs, until enough signals have met one that had a checkpoint.
survives() {
    local signal=$1 hits=0 tries=0 start span delay status
    local train=("$TOP_BUILDDIR/cli/singa" train "$data/net.json" --data "$data/images" --json
        --epochs 4 --batch 14 --optimizer adamw --lr 0.05 --schedule cosine "${@:2}")
    RANDOM=${TAP_SEED:-1}
    "${train[@]}" --out whole >whole.json
    start=$(milliseconds)
    "${train[@]}" --out timed --checkpoint-every 3 >/dev/null
    span=$(($(milliseconds) - start))
    while [ $hits -lt $wanted ]; do
        tries=$((tries + 1))
        [ $tries -le $((100 * wanted)) ]
        delay=$((1 + RANDOM * span / 32768))
        status=0
        timeout --foreground --preserve-status --signal "$signal" "${delay}e-3" \
            "${train[@]}" --out run --resume --checkpoint-every 3 >json 2>notes || status=$?
        none 'warning|singa: [^i]' notes
        if [ $status -eq 0 ]; then
            same_as_whole
            rm -r run
        else
            [ $status -eq $((128 + $(kill -l "$signal"))) ]
            [ ! -e run/checkpoint.safetensors ] || hits=$((hits + 1))
        fi
    done
    "${train[@]}" --out run --resume >json
    same_as_whole
}

same_as_whole() {
    for file in model.safetensors metrics.csv curves.svg; do
        cmp "whole/$file" "run/$file"
    done
    for key in steps loss test_loss; do
        [ "$(field json $key)" = "$(field whole.json $key)" ]
    done
    find run -name '*.tmp' | none .
}

survives_on_a_pool() {
    need_time
    grep -q 'define HAVE_POOL' "$TOP_BUILDDIR/config.h" || skip "this build has no pool"
    singa pool create pool --byte-size 1M
    survives KILL --augment --validation 0.2 --keep-best --pool pool
    singa pool check pool
    singa pool ls pool | none '^checkpoint/'
}

# Or else the runs below would say nothing about resuming it.
augmenting_changes_this_data() {
    singa train "$data/net.json" --data "$data/images" --steps 1 --json >plain
    singa train "$data/net.json" --data "$data/images" --steps 1 --json --augment >varied
    holds "$(field plain loss) != $(field varied loss)"
}

run augmenting_changes_this_data
run survives KILL
run survives KILL --augment --validation 0.2 --keep-best --patience 3
run survives TERM --augment --validation 0.2 --keep-best
run survives_on_a_pool
finish
