#!/bin/bash
# Each program in examples/ finds what is known to be in its data.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

export SINGA_THREADS=1 LC_ALL=C

example() {
    "$TOP_BUILDDIR/examples/$1" "${@:2}" | tee output
}

# between LOW HIGH LABEL: the output has that label, and then a number in that range.
between() {
    grep -E "^$3 -?[0-9.]+$" output |
        awk -v low="$1" -v high="$2" '{ exit !($NF >= low && $NF <= high) }'
}

logistic_regression_classifies_unseen_bags() {
    example logistic
    between 0.9 1 'test accuracy'
}

kmeans_finds_the_four_corners() {
    example kmeans
    [ "$(awk '{ printf "%.0f,%.0f\n", $2, $3 }' output | sort | xargs)" = "-5,-5 -5,5 5,-5 5,5" ]
}

the_rbm_repairs_its_patterns() {
    example rbm
    between 0.08 0.12 'wrong bits before'
    between 0 0.01 'wrong bits after'
}

the_gan_matches_the_mean_and_the_deviation() {
    need_time
    example gan
    between 2.9 3.1 mean
    between 0.45 0.55 deviation
}

the_gpt_recites_its_text() {
    need_time
    local sentence='the quick brown fox jumps over the lazy dog. '
    for _ in $(seq 200); do
        printf %s "$sentence"
    done >text
    example gpt text 150 'the quick'
    between 0 0.2 'test loss'
    grep -qF "$sentence$sentence" output
    fails 1 "absent: cannot open it" example gpt absent 1 the
}

each_thread_gets_its_own_answer() {
    example threads model.safetensors
    [ "$(awk '{ print $2 $NF }' output | xargs)" = "0:3 1:2 2:1 3:0" ]
}

a_missing_backend_is_reported() {
    for name in logistic kmeans rbm gan; do
        SINGA_BACKEND=absent fails 1 absent example $name
    done
}

run logistic_regression_classifies_unseen_bags
run kmeans_finds_the_four_corners
run the_rbm_repairs_its_patterns
run the_gan_matches_the_mean_and_the_deviation
run the_gpt_recites_its_text
run each_thread_gets_its_own_answer
run a_missing_backend_is_reported
finish
