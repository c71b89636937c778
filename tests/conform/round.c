/* One round of singa conform, for a cross build that lacks the command's libraries.
 * Usage: round INSTRUCTION_SET */
#include "../../cli/conform/conform.h"
#include "../support/tap.h"

#include <string.h>

static const char *instruction_set;

static void every_case_passes_on_that_instruction_set(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_scope_set_strict(scope, true);
    int own_kernels = 0;
    const conform_op *entry;
    for (size_t index = 0; (entry = conform_op_at(index)); index++) {
        for (int number = 0; number < entry->cases; number++) {
            conform_result result = conform_run(scope, entry->op, number, NULL);
            CHECK_THAT(result.outcome != CONFORM_FAILED, "%s, case %d: %s", conform_name(entry->op),
                       number, result.reason);
            own_kernels += strstr(result.implementation, instruction_set) != NULL;
        }
    }
    tap_note("%d cases ran on %s kernels", own_kernels, instruction_set);
    CHECK(own_kernels > 0);
    singa_scope_destroy(scope);
}

int main(int count, char **arguments)
{
    instruction_set = count > 1 ? arguments[1] : "no instruction set";
    RUN(every_case_passes_on_that_instruction_set);
    return tap_finish();
}
