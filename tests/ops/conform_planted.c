/* The checker itself: it passes a right kernel, fails wrong ones, and leaves out no op. */
#include "../support/tap.h"
#include "../../cli/conform/number.h"
#include "driver.h"

#include <stdlib.h>
#include <string.h>

enum { CASES = 128 };

typedef struct outcomes {
    int counts[CONFORM_DECLINED + 1];
    conform_result last_failure;
} outcomes;

static outcomes run_with_flaw(const char *flaw)
{
    setenv("PLANTED_FLAW", flaw, true);
    singa_scope *scope = singa_scope_create("planted");
    singa_scope_set_strict(scope, true);
    CHECK_OK(scope);
    outcomes found = {0};
    for (int index = 0; index < CASES; index++) {
        conform_result result = conform_run(scope, SINGA_OP_COPY, index, NULL);
        found.counts[result.outcome]++;
        if (result.outcome == CONFORM_FAILED)
            found.last_failure = result;
    }
    singa_scope_destroy(scope);
    return found;
}

static void a_right_kernel_passes_and_declined_cases_count_apart(void)
{
    outcomes found = run_with_flaw("none");
    CHECK_THAT(found.counts[CONFORM_FAILED] == 0, "%s", found.last_failure.reason);
    CHECK(found.counts[CONFORM_PASSED] > 0);
    CHECK(found.counts[CONFORM_DECLINED] > 0);
}

static void each_planted_flaw_fails_and_is_named(void)
{
    static const char *const flaws[][2] = {
        {"last bit", "not within 0 of"},
        {"unwritten element", "nan, not within"},
        {"overrun", "stray write to the memory around y, -1 elements"},
        {"changed input", "stray write to the input x"},
    };
    for (size_t index = 0; index < LENGTH(flaws); index++) {
        outcomes found = run_with_flaw(flaws[index][0]);
        CHECK_CONTAINS(found.last_failure.reason, flaws[index][1]);
        CHECK_CONTAINS(found.last_failure.description, "x float32[");
        CHECK_CONTAINS(found.last_failure.implementation, "planted");
    }
}

static void a_case_depends_on_its_op_and_number_alone(void)
{
    singa_scope *scope = singa_scope_create("planted");
    singa_scope_set_strict(scope, true);
    conform_result first = conform_run(scope, SINGA_OP_CONV, 7, NULL);
    conform_result other = conform_run(scope, SINGA_OP_CONV, 8, NULL);
    conform_result again = conform_run(scope, SINGA_OP_CONV, 7, NULL);
    CHECK(strcmp(first.description, again.description) == 0);
    CHECK(strcmp(first.description, other.description) != 0);
    singa_scope_destroy(scope);
}

static void every_op_and_function_that_the_core_names_has_cases(void)
{
    size_t listed = 0;
    for (int op = 1; op < SINGA_OP_MAP; op++) {
        if (!singa_op_name((singa_op)op))
            continue;
        const conform_op *entry = conform_op_at(listed++);
        CHECK_THAT(entry && (int)entry->op == op, "no cases for %s", singa_op_name((singa_op)op));
    }
    listed = 0;
    for (int code = SINGA_FN_CAST + 1; code <= UINT8_MAX; code++) {
        singa_function function = (singa_function)code;
        if (!singa_function_name(function))
            continue;
        CHECK_THAT(listed < FUNCTION_COUNT && functions[listed].function == function &&
                       traits_of(function) == &functions[listed],
                   "no reference for %s", singa_function_name(function));
        listed++;
    }
    CHECK_EQUAL(listed, FUNCTION_COUNT);
}

int main(void)
{
    use_plugins_in("tests/ops/planted");
    RUN(a_right_kernel_passes_and_declined_cases_count_apart);
    RUN(each_planted_flaw_fails_and_is_named);
    RUN(a_case_depends_on_its_op_and_number_alone);
    RUN(every_op_and_function_that_the_core_names_has_cases);
    return tap_finish();
}
