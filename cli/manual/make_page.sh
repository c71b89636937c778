#!/bin/sh
# Prints the man page: the template, with the command's own help in it.
# Usage: make_page.sh SINGA TEMPLATE
set -eu
singa=$1
template=$2
folder=$(dirname "$0")

# section PART COMMAND...: that part of the command's help, as roff.
section() {
    part=$1
    shift
    help=$("$singa" "$@" --help)
    printf '%s\n' "$help" | "${AWK:-awk}" -v part="$part" -f "$folder/help_to_roff.awk"
}

# describe COMMAND...: a subsection for each command or action under it.
describe() {
    names=$(section names "$@")
    for name in $names; do
        section command "$@" "$name"
        (describe "$@" "$name")
    done
}

version=$("$singa" --version)
sed -e "s/@VERSION@/${version#singa }/" -e '/^@OPTIONS@$/,$d' "$template"
section common
sed -e '1,/^@OPTIONS@$/d' -e '/^@COMMANDS@$/,$d' "$template"
describe
sed -e '1,/^@COMMANDS@$/d' "$template"
