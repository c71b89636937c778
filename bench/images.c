/* Loads one epoch of a folder of images, and prints what that took as JSON; for images.py. */
#include <singa/data.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* getrusage would count the memory of the process that this one was forked from. */
static long peak_kilobytes(void)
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
    if (count != 4) {
        fprintf(stderr, "usage: %s FOLDER TRANSFORM BATCH\n", arguments[0]);
        return 2;
    }
    singa_scope *scope = singa_scope_create("cpu");
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.transform = arguments[2];
    singa_loader_options loading = SINGA_LOADER_DEFAULTS;
    loading.batch_size = strtol(arguments[3], NULL, 10);

    double start = seconds_now();
    singa_dataset *dataset = singa_dataset_open(scope, arguments[1], &options);
    double opened = seconds_now();
    singa_loader *loader = singa_loader_create(scope, dataset, SINGA_TRAIN, &loading);
    int64_t images = 0;
    for (int64_t batch = 0; loader && batch < singa_loader_batches(loader); batch++)
        images += singa_loader_next(scope, loader).size;
    double end = seconds_now();

    bool has_failed = singa_scope_status(scope) != SINGA_OK;
    if (has_failed)
        fprintf(stderr, "bench: %s\n", singa_scope_error(scope));
    else
        printf("{\"images\": %" PRId64 ", \"opening\": %g, \"epoch\": %g, \"kilobytes\": %ld}\n",
               images, opened - start, end - opened, peak_kilobytes());
    singa_loader_destroy(loader);
    singa_dataset_destroy(dataset);
    singa_scope_destroy(scope);
    return has_failed;
}
