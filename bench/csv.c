/* Opens a table as a data set, and prints the seconds, the rows, the inputs and the peak KiB. */
#include <singa/data.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* getrusage would give no less than the size of the process that started this one. */
static long peak_kibibytes(void)
{
    static const char key[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    long peak = 0;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, key, strlen(key)) == 0)
            peak = strtol(line + strlen(key), NULL, 10);
    if (status)
        fclose(status);
    return peak;
}

int main(int count, char **arguments)
{
    if (count != 3) {
        fprintf(stderr, "usage: %s FILE MEMORY_LIMIT\n", arguments[0]);
        return 2;
    }
    singa_scope *scope = singa_scope_create("none");
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.memory_limit = strtoll(arguments[2], NULL, 10);
    double start = now();
    singa_dataset *dataset = singa_dataset_open(scope, arguments[1], &options);
    double seconds = now() - start;
    const singa_dataset_info *info = singa_dataset_describe(dataset);
    int status = dataset ? 0 : 1;
    if (dataset)
        printf("%f %" PRId64 " %" PRId64 " %ld\n", seconds, info->sizes[SINGA_TRAIN],
               info->sample_shape.sizes[0], peak_kibibytes());
    else
        fprintf(stderr, "%s\n", singa_scope_error(scope));
    singa_dataset_destroy(dataset);
    singa_scope_destroy(scope);
    return status;
}
