#!/bin/bash
# Today's ABI only adds to the recorded one. Changes are planted to show that the check tells which
# are allowed.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"
# shellcheck source=tests/compat/abi/common.sh
. "$TOP_SRCDIR/tests/compat/abi/common.sh"
all_need_time

obstacle=$(abi_obstacle)
if [ -n "$obstacle" ]; then
    echo "1..0 # SKIP $obstacle"
    exit 0
fi

only_adds() {
    [ "$1" != prim ] || [ -e "$TOP_BUILDDIR/$(libraries_of prim)" ] || skip "built without OpenCL"
    gather "$1"
    compare "$1"
}

# edit FILE SED_SCRIPT: it is an error that nothing changes.
edit() {
    sed -E "$2" "$1" >edited
    ! cmp -s edited "$1" && mv edited "$1"
}

# append HEADER STRUCT FIELD
append() {
    edit "singa/$1.h" "/^(typedef )?struct $2 \{/,/^\}/ s/^\}/    $3;\n}/"
}

additions_pass() {
    gather singa
    edit singa/core.h 's/^SINGA_END_DECL/#define SINGA_LATER 5\nint singa_later(void);\n&/'
    echo libsinga_core_so_1 singa_later >>exports
    edit singa/types.h 's/SINGA_BOOL = 7/&, SINGA_INT8 = 8/'
    append core singa_plan_options 'int64_t later'
    edit singa/core.h 's/(singa_plan_options\), true, false)/\1, 0/'
    append core singa_profile_row 'int64_t later'
    append plugin singa_math_vtable 'void (*later)(void)'
    append opset singa_sort_parameters 'int32_t later'
    compare singa
}

# is_caught CHANGE NAME: the report has that name.
is_caught() {
    gather singa
    "$1"
    ! compare singa >report && grep -F "$2" report
}

a_removed_export() { edit exports '/ singa_relu$/d'; }
an_export_in_another_library() { edit exports 's/_core_(.* singa_relu)$/_model_\1/'; }
a_widened_parameter() { edit singa/core.h 's/(singa_set_threads\()int/\1int64_t/'; }
a_changed_slot() { edit singa/plugin.h 's/(\(\*close\)\(void \*device)/\1, int flags/'; }
a_renamed_field() { edit singa/core.h 's/bool fuse;/bool merge;/'; }
a_renumbered_enumerator() { edit singa/opset.h 's/SINGA_OP_TOP_K = 54/SINGA_OP_TOP_K = 99/'; }
swapped_enumerators() { edit singa/types.h 's/INT32 = 4/INT32 = 5/; s/INT64 = 5/INT64 = 4/'; }
a_removed_enumerator() { edit singa/opset.h '/SINGA_FN_TAN = /d'; }
a_renumbered_flag() { edit singa/pool.h 's/SINGA_POOL_PEEK = 32/SINGA_POOL_PEEK = 64/'; }
a_changed_limit() { edit singa/plugin.h 's/(define SINGA_ALIGNMENT) .*/\1 128/'; }
a_changed_default() { edit singa/optim.h 's/"sgd", 1e-3/"adam", 1e-3/'; }
a_changed_text() { edit singa/checkpoint.h 's/"\.previous"/".old"/'; }
a_renamed_macro() { edit singa/core.h 's/SINGA_ALL_AXES/SINGA_EVERY_AXIS/'; }
a_field_in_the_padding() { append core singa_plan_options 'bool later'; }
a_grown_element() { append plugin singa_known_op 'int64_t later'; }
a_grown_value() { append data singa_batch 'int64_t later'; }

swapped_fields_beside_growth() {
    edit singa/plugin.h '/^    size_t scratch_bytes;/ { h; d }; /^    size_t state_bytes;/ G'
    append plugin singa_prepared 'int64_t later'
}

run only_adds singa
run only_adds prim
run is_caught swapped_fields_beside_growth scratch_bytes
if [ "${TEST_DEPTH-}" = long ]; then
    run additions_pass
    run is_caught a_removed_export singa_relu
    run is_caught an_export_in_another_library singa_relu
    run is_caught a_widened_parameter singa_set_threads
    run is_caught a_changed_slot close
    run is_caught a_renamed_field merge
    run is_caught a_renumbered_enumerator SINGA_OP_TOP_K
    run is_caught swapped_enumerators SINGA_INT32
    run is_caught a_removed_enumerator SINGA_FN_TAN
    run is_caught a_renumbered_flag SINGA_POOL_PEEK
    run is_caught a_changed_limit SINGA_ALIGNMENT
    run is_caught a_changed_default SINGA_RECIPE_DEFAULTS
    run is_caught a_changed_text SINGA_CHECKPOINT_PREVIOUS
    run is_caught a_renamed_macro SINGA_ALL_AXES
    run is_caught a_field_in_the_padding later
    run is_caught a_grown_element singa_known_op
    run is_caught a_grown_value singa_batch
fi
finish
