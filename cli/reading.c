/* The options that say how to read a data set. */
#include "reading.h"

/* In the order of the library's values. */
const char *const label_kinds[] = {"auto", "classes", "numbers", NULL};
const char *const missing_policies[] = {"fill", "drop", "refuse", NULL};

const char *const decimal_marks[] = {"point", "comma", NULL};

singa_dataset_options read_dataset_options(const invocation *call)
{
    const option_value *values = call->values;
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.memory_limit = values[MEMORY_LIMIT].integer;
    options.context = values[CONTEXT].integer;
    options.label = values[LABEL].text;
    options.label_kind = (singa_label_kind)values[LABEL_KIND].integer;
    options.ignored = values[IGNORED].text;
    options.categorical = values[CATEGORICAL].text;
    options.missing = (singa_missing_policy)values[MISSING].integer;
    if (values[DECIMAL_MARK].given)
        options.decimal_mark = ".,"[values[DECIMAL_MARK].integer];
    options.image_size = values[IMAGE_SIZE].integer;
    options.channels = values[CHANNELS].integer;
    options.transform = values[TRANSFORM].text;
    options.skip_unreadable = values[SKIP_UNREADABLE].given;
    return options;
}
