#!/bin/bash
# With fallback allowed, every case must be served: on cpu, and on a plugin with base ops alone,
# where each composite is its decomposition.

# shellcheck source=tests/conform/common.sh
. "$TOP_SRCDIR/tests/conform/common.sh"

cpu_with_fallback() {
    conforms --fallback --threads 2 --seed 700 --cases 32
    none 'declined|SKIP' tap
}

composites_from_base_ops() {
    export SINGA_PLUGIN_PATH=$TOP_BUILDDIR/tests/plugins/example/.libs
    conforms --fallback --backend example --seed 800 --cases 32
    none 'declined|SKIP' tap
    none '^#   by' <(sed -n '/ - conv: /,$p' tap)
}

run cpu_with_fallback
run composites_from_base_ops
finish
