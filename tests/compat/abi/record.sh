#!/bin/bash
# `make abi-record`: adds what is new in the ABI to the records. It refuses anything else.
set -euo pipefail
# shellcheck source=tests/compat/abi/common.sh
. "$TOP_SRCDIR/tests/compat/abi/common.sh"

obstacle=$(abi_obstacle)
if [ -n "$obstacle" ]; then
    echo "cannot record the ABI: $obstacle" >&2
    exit 1
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for part; do
    mkdir "$scratch/$part"
    cd "$scratch/$part"
    gather "$part"
    if [ -e "$abi_folder/$part.abi.gz" ]; then
        compare "$part"
    else
        describe >whole.abi
    fi
    gzip -9 --no-name <whole.abi >"$abi_folder/$part.abi.gz"
    echo "recorded tests/compat/abi/$part.abi.gz"
done
