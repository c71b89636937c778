/* The table of ops, each with the function that draws a case and works out its answer. */
#include "trial.h"

#define ROW(op, case_count, check) {{op, case_count}, check},

static const struct {
    conform_op listed;
    void (*check)(conform_trial *trial);
} checks[] = {EACH_CHECK(ROW)};

const char *conform_name(singa_op op)
{
    return op == CONFORM_DEVICE ? "device" : singa_op_name(op);
}

const conform_op *conform_op_at(size_t index)
{
    return index < LENGTH(checks) ? &checks[index].listed : NULL;
}

conform_result conform_run(singa_scope *scope, singa_op op, int case_number,
                           conform_announcer announce)
{
    size_t row = 0;
    while (row < LENGTH(checks) && checks[row].listed.op != op)
        row++;

    conform_trial current = begin_trial(scope, (uint64_t)op << 32 | (uint32_t)case_number);
    number_trial(&current, case_number);
    current.announce = announce;
    if (singa_scope_status(scope) != SINGA_OK) {
        conclude(&current, CONFORM_FAILED, "%s", singa_scope_error(scope));
    } else if (row == LENGTH(checks)) {
        conclude(&current, CONFORM_FAILED, "op %d has no cases", (int)op);
    } else {
        singa_mark mark = singa_scope_mark(scope);
        checks[row].check(&current);
        singa_scope_clear_error(scope);
        singa_scope_unwind(scope, mark, NULL);
    }
    end_trial(&current);
    return current.result;
}
