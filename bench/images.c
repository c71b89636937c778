/* Loads one epoch of a folder of images, and prints what that took as JSON; for images.py. */
#include "gauges.h"

#include <singa/data.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
    singa_loader *loader = singa_loader_create(scope, dataset, SINGA_SPLIT_TRAIN, &loading);
    int64_t images = 0;
    for (int64_t batch = 0; loader && batch < singa_loader_batches(loader); batch++)
        images += singa_loader_next(scope, loader).size;
    double end = seconds_now();

    bool has_failed = singa_scope_status(scope) != SINGA_OK;
    if (has_failed)
        fprintf(stderr, "bench: %s\n", singa_scope_error(scope));
    else
        printf("{\"images\": %" PRId64 ", \"opening\": %g, \"epoch\": %g, \"kilobytes\": %ld}\n",
               images, opened - start, end - opened, peak_kibibytes());
    singa_loader_destroy(loader);
    singa_dataset_close(dataset);
    singa_scope_destroy(scope);
    return has_failed;
}
