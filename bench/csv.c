/* Opens a table as a data set, and prints the seconds, the rows, the inputs and the peak KiB. */
#include "gauges.h"

#include <singa/data.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **arguments)
{
    if (count != 3) {
        fprintf(stderr, "usage: %s FILE MEMORY_LIMIT\n", arguments[0]);
        return 2;
    }
    singa_scope *scope = singa_scope_create("none");
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.memory_limit = strtoll(arguments[2], NULL, 10);
    double start = seconds_now();
    singa_dataset *dataset = singa_dataset_open(scope, arguments[1], &options);
    double seconds = seconds_now() - start;
    const singa_dataset_info *info = singa_dataset_get_info(dataset);
    int status = dataset ? 0 : 1;
    if (dataset)
        printf("%f %" PRId64 " %" PRId64 " %ld\n", seconds, info->sizes[SINGA_SPLIT_TRAIN],
               info->sample_shape.sizes[0], peak_kibibytes());
    else
        fprintf(stderr, "%s\n", singa_scope_error(scope));
    singa_dataset_close(dataset);
    singa_scope_destroy(scope);
    return status;
}
