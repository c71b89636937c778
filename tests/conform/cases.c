/* The cases of singa conform: they are fixed, varied, and leave out no op. */
#include "../../cli/conform/trial.h"
#include "../support/tap.h"

#include <string.h>

static void a_case_depends_on_its_op_and_number_alone(void)
{
    singa_scope *scope = singa_scope_create("cpu");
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
    CHECK_EQUAL(conform_op_at(0)->op, CONFORM_DEVICE);
    size_t listed = 1;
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

/* Wherever a round starts, since --seed and --rounds move it. */
static void every_round_has_plain_large_and_repeated_cases(void)
{
    enum { ROUNDS = 20 };
    const conform_op *entry;
    for (size_t index = 0; (entry = conform_op_at(index)); index++) {
        for (int round = 0; round < ROUNDS; round++) {
            int plain = 0;
            int large = 0;
            int repeated = 0;
            for (int offset = 0; offset < entry->cases; offset++) {
                conform_trial trial = begin_trial(NULL, tap_random());
                number_trial(&trial, round * entry->cases + offset);
                plain += trial.plain && trial.tidy && !trial.empty;
                large += trial.large;
                repeated += trial.repeats;
            }
            CHECK_THAT(plain >= entry->cases / 4 && large > 0 && repeated > 0, "%s, round %d",
                       conform_name(entry->op), round);
        }
    }
}

int main(void)
{
    RUN(a_case_depends_on_its_op_and_number_alone);
    RUN(every_op_and_function_that_the_core_names_has_cases);
    RUN(every_round_has_plain_large_and_repeated_cases);
    return tap_finish();
}
