/* The processes of one job that share this host, as their launcher's environment tells. */
#include "device/device.h"

#include <limits.h>
#include <stdlib.h>

/* The innermost launcher comes first, since mpirun may start its daemons through srun. */
static const struct {
    const char *rank;
    const char *count;
} launchers[] = {
    {"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"SLURM_LOCALID",
     "SLURM_STEP_TASKS_PER_NODE"}, /* as "4(x2),3": the first host stands for all */
};

/* The number that the variable starts with, or -1. */
static int number_in(const char *variable)
{
    const char *text = getenv(variable);
    long number = text && *text >= '0' && *text <= '9' ? strtol(text, NULL, 10) : -1;
    return number <= INT_MAX ? (int)number : -1;
}

struct neighbours find_neighbours(void)
{
    for (size_t index = 0; index < sizeof launchers / sizeof *launchers; index++) {
        struct neighbours found = {number_in(launchers[index].rank),
                                   number_in(launchers[index].count)};
        if (found.rank >= 0 && found.count >= 1)
            return found;
    }
    return (struct neighbours){.rank = 0, .count = 1};
}
