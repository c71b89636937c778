#!/usr/bin/env bash
# singa cpd: its files, its messages, resuming, ranks and backends.

# shellcheck source=tests/parallel/common.sh
. "$TOP_SRCDIR/tests/parallel/common.sh"

export LC_ALL=C

# 12 x 10 x 8, with the third slice of the first mode empty.
tensor=$data/small.tns
awk 'BEGIN {
    for (i = 1; i <= 12; i++) for (j = 1; j <= 10; j++) for (k = 1; k <= 8; k++)
        if (i != 3 && (i * 7 + j * j + k * i) % 3 == 0) print i, j, k, 1 + (i * j + k * k) % 9 / 2
}' >"$tensor"

# fit_of FOLDER: the fit of its files, from every element of the tensor above.
fit_of() {
    awk 'FNR == 1 { file++ }
        file == 1 { x[$1, $2, $3] += $4 }
        file == 2 { weight[rank = FNR] = $1 }
        file > 2 { size[file] = FNR; for (r = 1; r <= NF; r++) a[file, FNR, r] = $r }
        END {
            for (i = 1; i <= size[3]; i++) for (j = 1; j <= size[4]; j++)
                for (k = 1; k <= size[5]; k++) {
                    rest = x[i, j, k]
                    norm += rest ^ 2
                    for (r = 1; r <= rank; r++)
                        rest -= weight[r] * a[3, i, r] * a[4, j, r] * a[5, k, r]
                    error += rest ^ 2
                }
            printf "%.15f", 1 - sqrt(error / norm)
        }' "$tensor" "$1"/lambda.mat "$1"/mode[123].mat
}

# alike FOLDER FOLDER TOLERANCE: every number of the factors.
alike() {
    paste <(cat "$1"/*.mat | tr -s ' ' '\n') <(cat "$2"/*.mat | tr -s ' ' '\n') |
        awk -v most="$3" 'NF != 2 || ($1 - $2) ^ 2 > most ^ 2 { print; bad = 1 }
            END { exit bad || NR < 30 }'
}

the_written_factors_have_the_reported_fit() {
    for precision in f64 f32; do
        singa cpd "$tensor" -r 4 -i 7 --tol 0 --precision $precision --out $precision --json \
            >result.json 2>log
        holds "($(field result.json fit) - $(fit_of $precision)) ^ 2 < 1e-16"
        [ "$(grep -c '^iteration .* fit 0\.' log)" -eq 7 ]
        awk 'NF != 4 || (NR == 3) != ($1 == 0) { bad = 1 } { squares += $2 ^ 2 }
            END { exit bad || NR != 12 || (squares - 1) ^ 2 > 1e-12 }' $precision/mode1.mat
    done
    [ "$(field result.json shape | tr -d ' ')" = '[12,10,8]' ]
    holds "$(field result.json nonzeros) == $(wc -l <"$tensor")"
    holds "$(field result.json iterations) == 7 && $(field result.json sweep_ms) > 0"
}

the_options_reach_the_library() {
    singa cpd "$tensor" --iters 5 --out plain
    [ "$(wc -l <plain/lambda.mat)" -eq 10 ]
    grep -qE '(^| )-' plain/mode2.mat
    singa cpd "$tensor" --iters 5 --nonnegative --out positive
    none '(^| )-' positive/*.mat
    singa cpd "$tensor" --iters 5 --reg 5 --out ridge
    holds "$(fit_of ridge) < $(fit_of plain) - 0.05"
    singa cpd "$tensor" --iters 5 --seed 1 --out other
    [ "$(fit_of other)" != "$(fit_of plain)" ]
    singa cpd "$tensor" --iters 5 --tune --tune-seconds 0.02 --out tuned
    alike plain tuned 1e-8
    singa cpd "$tensor" --tol 0.01 | grep 'after [2-9] iterations, converged'
}

a_table_of_ids_gets_its_maps() {
    printf '%s\n' when,who,what,stars 1,ann,tea,2 2,bo,tea,1 3,ann,jam,6 4,bo,jam,1 5,bo,jam,2 >t.csv
    singa cpd t.csv --ids who,what --value stars -r 1 --out run --json >result.json 2>log
    grep 'summed 1 duplicate ' log
    holds "$(field result.json nonzeros) == 4 && $(field result.json fit) > 0.999999"
    grep bo run/mode1.ids.csv
    grep jam run/mode2.ids.csv
    none '^columns' log
    singa cpd t.csv -i 0 2>&1 | grep 'ids in when, who, what; values in the last'
    singa cpd t.csv -i 0 --ids what,who 2>&1 | grep 'ids in what, who; each row counts 1'
}

bad_input_is_named() {
    printf '1 1 1 2\n2 1 2 nan\n' >nan.tns
    fails 1 'line 2' singa cpd nan.tns --out run
    [ ! -e run ]
    printf '1 2\n2 3\n' >vector.tns
    fails 1 "vector.tns: cpd: the tensor's order is 1" singa cpd vector.tns
    printf '1 1 2\n4000000000000000 2 3\n' >huge.tns
    singa cpd huge.tns -r 2 | grep -E '^fit (1|0\.99999)'
    fails 1 'no room for the factors' singa cpd huge.tns --out run
    fails 2 '--rank' singa cpd "$tensor" -r 0
    fails 2 '--resume needs --out' singa cpd "$tensor" --resume
}

an_earlier_run_is_kept_unless_overwritten() {
    singa cpd "$tensor" -i 2 --out run
    fails 1 'add --overwrite' singa cpd "$tensor" --out run
    fails 1 'no checkpoint to resume' singa cpd "$tensor" -r 3 --out run --resume
    singa cpd "$tensor" -i 2 --out run --overwrite --checkpoint-every 1
    fails 1 'rank was 10 and is now 3' singa cpd "$tensor" -r 3 --out run --resume
    printf '1 1 2\n2 2 3\n' >matrix.tns
    singa cpd matrix.tns -r 1 --out run --overwrite
    [ "$(echo run/*)" = 'run/lambda.mat run/mode1.mat run/mode2.mat' ]
}

# The first factor fits the limit, and the second does not.
a_full_disk_mixes_no_two_runs() {
    printf '1 1 2\n2 9000 3\n' >wide.tns
    singa cpd wide.tns -r 1 --out run
    cp -r run earlier
    (
        trap '' XFSZ
        ulimit -f 20
        fails 1 mode2.mat singa cpd wide.tns -r 2 --out run --overwrite
    )
    diff -r earlier run
}

an_interrupted_run_resumes_to_the_same_bits() {
    local cpd=(cpd "$tensor" -r 4 --tol 0) status=0 made
    "$program" "${cpd[@]}" -i 100000000 --out run 2>log &
    await grep -q '^iteration' log
    kill -TERM $!
    wait $! || status=$?
    [ $status -eq 143 ]
    [ ! -e run/lambda.mat ]
    made=$(sed -n 's/.*interrupted after iteration \([0-9,]*\), and saved.*/\1/p' log | tr -d ,)
    singa "${cpd[@]}" -i $((made + 3)) --out run --resume 2>log
    [ "$(grep -c '^iteration' log)" -eq 3 ]
    singa "${cpd[@]}" -i $((made + 3)) --out straight 2>log
    diff <(cat run/*.mat) <(cat straight/*.mat)
}

ranks_agree_with_one_process() {
    need_mpi
    launch 3 "$TOP_BUILDDIR/tests/decomp/library"
    [ "${TEST_DEPTH-}" != quick ] || return 0
    singa cpd "$tensor" -r 4 -i 5 --out one
    launch 2 "$program" cpd "$tensor" -r 4 -i 5 --out two --json >two.json
    holds "$(field two.json ranks) == 2 && $(field two.json nonzeros) == $(wc -l <"$tensor")"
    alike one two 1e-8
    [ "${TEST_DEPTH-}" = long ] || return 0
    launch 2 "$TOP_BUILDDIR/tests/decomp/library"
    launch 6 "$TOP_BUILDDIR/tests/decomp/library"
}

agrees_with_cpu() {
    [ "$1" = onednn ] || [ "${TEST_DEPTH-}" = long ] || skip "compiling kernels is for check-long"
    singa cpd "$tensor" -i 0 --backend "$1" || skip "there is no $1 device"
    for precision in f64:1e-8 f32:1e-3; do
        for backend in cpu "$1"; do
            SINGA_FALLBACK=error singa cpd "$tensor" -r 4 -i 5 --precision ${precision%:*} \
                --backend "$backend" --out "$backend" --overwrite
        done
        alike cpu "$1" ${precision#*:}
    done
}

run the_written_factors_have_the_reported_fit
run the_options_reach_the_library
run a_table_of_ids_gets_its_maps
run bad_input_is_named
run an_earlier_run_is_kept_unless_overwritten
run a_full_disk_mixes_no_two_runs
run an_interrupted_run_resumes_to_the_same_bits
run ranks_agree_with_one_process
for backend in onednn opencl cuda; do
    run agrees_with_cpu $backend
done
finish
