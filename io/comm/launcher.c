/* Tells from the environment whether a launcher started this process as one of several. */
#include "comm/runtime.h"

#include <limits.h>
#include <stdlib.h>

/* The innermost launcher comes first, since mpirun may start its daemons through srun.
 * SLURM_NTASKS is left out: a batch script has it too, and is a single process. */
static const char *const size_variables[] = {
    "OMPI_COMM_WORLD_SIZE", /* Open MPI's mpirun */
    "PMI_SIZE",             /* MPICH's and Intel's */
    "SLURM_STEP_NUM_TASKS", /* srun */
};

bool launch_detect(singa_scope *scope, launch *job)
{
    *job = (launch){.size = 1};
    for (size_t index = 0; index < sizeof size_variables / sizeof *size_variables; index++) {
        const char *text = getenv(size_variables[index]);
        if (!text || !*text)
            continue;
        char *end;
        long size = strtol(text, &end, 10);
        if (*end || size < 1 || size > INT_MAX) {
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s is \"%s\", which is no count of processes",
                       size_variables[index], text);
            return false;
        }
        *job = (launch){.size = (int)size, .variable = size_variables[index]};
        break;
    }
    return true;
}
