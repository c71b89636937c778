/* Runs the conformance cases as TAP tests. */
#include "driver.h"

#include "../support/tap.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* More than any setup's round, so that longer runs of two setups share no case. */
enum { ROUND_SPACING = 16 };

static setup current;
static const conform_op *current_op;
static char test_name[128];

typedef struct tally {
    int cases;
    int native;
    int declined;
} tally;

static int number_from_environment(const char *name, int absent)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : absent;
}

static conform_result run_case(singa_scope *scope, int number, tally *counts)
{
    conform_result result = conform_run(scope, current_op->op, number, NULL);
    bool excused = result.outcome == CONFORM_DECLINED && current.strict;
    CHECK_THAT(result.outcome == CONFORM_PASSED || excused,
               "%s\n#   in %s\n#   by %s\n#   repeat: TAP_ONLY='%s' CONFORM_CASE=%d %s",
               result.reason, result.description,
               *result.implementation ? result.implementation : "fallback", test_name, number,
               program_invocation_name);
    counts->cases++;
    counts->declined += result.outcome == CONFORM_DECLINED;
    counts->native += result.outcome != CONFORM_DECLINED && *result.implementation;
    return result;
}

static void run_cases(singa_scope *scope)
{
    tally counts = {0};
    int only = number_from_environment("CONFORM_CASE", -1);
    if (only >= 0) {
        tap_note("%s", run_case(scope, only, &counts).description);
        return;
    }
    for (int turn = 0; turn < number_from_environment("CONFORM_ROUNDS", 1); turn++) {
        int first = (turn * ROUND_SPACING + current.round) * current_op->cases;
        for (int number = first; number < first + current_op->cases; number++)
            run_case(scope, number, &counts);
    }
    tap_note("%d cases: %d by the plugin's own kernel, %d declined", counts.cases, counts.native,
             counts.declined);
    if (current.native == BASE_OPS_ALONE && current_op->op >= SINGA_OP_CONV)
        CHECK_EQUAL(counts.native, 0);
    else if (current.native != ANY_OPS)
        CHECK(counts.native > 0);
}

static void test_op(void)
{
    singa_set_threads(current.threads);
    singa_scope *scope = singa_scope_create(current.backend);
    singa_scope_set_strict(scope, current.strict);
    if (CHECK_OK(scope)) {
        if (current.device && !strstr(singa_scope_device(scope), current.device))
            tap_skip("this machine or build lacks the instruction set");
        else if (CHECK_EQUAL(singa_scope_threads(scope), current.threads))
            run_cases(scope);
    }
    singa_scope_destroy(scope);
}

void run_conformance(setup given)
{
    current = given;
    for (size_t index = 0; (current_op = conform_op_at(index)); index++) {
        snprintf(test_name, sizeof test_name, "%s %s", singa_op_name(current_op->op), given.label);
        tap_run(test_name, test_op);
    }
}

void use_plugins_in(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s/.libs", BUILD_FOLDER, folder);
    setenv("SINGA_PLUGIN_PATH", path, true);
}
