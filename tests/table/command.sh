#!/bin/bash
# A table through the command: what train learns is what eval and run apply.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

singa() {
    "$TOP_BUILDDIR/cli/singa" "$@" --threads 1
}

# The kind follows from the colour and the size, and the price from the size.
write_table() {
    echo size,colour,kind,price
    for size in 1001 1002 1003 1007 1008 1009; do
        echo "$size.5,red,$([ $size -lt 1005 ] && echo cherry || echo '"apple, red"'),${size}00.5"
        echo "$size.5,green,pear,${size}00.5"
    done
}

classes_are_predicted_for_a_file_of_another_form() {
    write_table >fruit.csv
    singa train mlp --data fruit.csv --label KIND --ignore price --steps 60 --out classes
    printf 'Basket\r\n\r\nColour;Size\r\nred;1008,5\r\ngreen;1002\r\nred;1001,5\r\n' >new.csv
    singa run classes new.csv | tee printed
    [ "$(grep -oE 'apple, red|pear|cherry' printed | paste -sd '|')" = 'apple, red|pear|cherry' ]
    singa eval classes --data fruit.csv --json | grep -E '"test_accuracy": ?1(\.0*)?\b'
}

numbers_are_predicted_in_their_own_units() {
    write_table >fruit.csv
    singa train mlp --data fruit.csv --label price --ignore 2,3 --steps 100 --out numbers
    printf 'size\n1008.5\n' >new.csv
    singa run numbers new.csv | grep -E '100[78][0-9][0-9]\b'
}

a_new_head_learns_another_label_from_the_same_inputs() {
    write_table >fruit.csv
    singa train mlp --data fruit.csv --label kind --ignore price --steps 20 --out old
    printf 'size,colour\n1008.5,red\n' >new.csv

    # With one colour left, only the saved preparation gives the model its three inputs.
    grep -v green fruit.csv | sed 's/cherry/small/; s/"apple, red"/large/' >sizes.csv
    singa train old --data sizes.csv --new-head --steps 60 --out renamed
    singa run renamed new.csv | grep '^1,large,'

    singa train mlp --weights old --data fruit.csv --new-head --label price --steps 150 --out price
    singa run price new.csv | grep -E '^1,100[78][0-9][0-9]\b'
    singa eval price --data fruit.csv --json | grep -E '"test_r2": ?(0\.9|1)'

    sed '1s/kind/fruit/' fruit.csv >other.csv
    singa train price --data other.csv --new-head --label fruit --steps 60 --out back
    singa eval back --data other.csv --json | grep -E '"test_accuracy": ?1(\.0*)?\b'
}

an_input_of_a_trained_model_has_no_other_use() {
    write_table >fruit.csv
    singa train mlp --data fruit.csv --label kind --ignore price --steps 0 --out run
    singa eval run --data fruit.csv --label kind --ignore price
    fails 1 '"size" as an input, so it cannot be ignored' \
        singa eval run --data fruit.csv --ignore price,SIZE
    fails 1 '"colour" as an input, so it cannot be the label' \
        singa eval run --data fruit.csv --label colour
    fails 1 '"colour" as an input, so it cannot be the label' \
        singa train run --data fruit.csv --label 2 --new-head
    fails 1 '"size" as an input, so it cannot be ignored' singa eval run --data fruit.csv --ignore 1
}

the_label_of_a_file_without_a_header_may_be_another_column() {
    printf '%s\n' 1.5,0,1 2.5,0,1 8.5,1,0 9.5,1,0 >plain.csv
    singa train mlp --data plain.csv --label 2 --ignore 3 --steps 40 --out run
    singa eval run --data plain.csv --json | grep -E '"test_accuracy": ?1(\.0*)?\b'
    singa eval run --data plain.csv --label 3 --json | grep -E '"test_accuracy": ?0(\.0*)?,'
    fails 1 'cannot be the label' singa eval run --data plain.csv --label 1
}

a_stray_word_is_placed() {
    write_table | sed '4s/^1002/l002/' >fruit.csv
    if singa train mlp --data fruit.csv --label kind --steps 1 2>errors; then
        return 1
    fi
    grep -F 'fruit.csv: line 4, column 1 (size): "l002.5" is not a number' errors
}

run classes_are_predicted_for_a_file_of_another_form
run numbers_are_predicted_in_their_own_units
run a_new_head_learns_another_label_from_the_same_inputs
run an_input_of_a_trained_model_has_no_other_use
run the_label_of_a_file_without_a_header_may_be_another_column
run a_stray_word_is_placed
finish
