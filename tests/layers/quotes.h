/* Descriptions in these tests write ' for the double quote. */
#ifndef SINGA_TESTS_LAYERS_QUOTES_H
#define SINGA_TESTS_LAYERS_QUOTES_H

#include <singa/module.h>
#include <stdlib.h>
#include <string.h>

/* `batch` is the shape of a batch, or a scalar for none. */
static inline singa_load_options options_for(singa_shape batch, int64_t outputs)
{
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    for (int axis = 1; axis < batch.rank; axis++)
        options.input_shape.sizes[options.input_shape.rank++] = batch.sizes[axis];
    options.outputs = outputs;
    return options;
}

static inline singa_module *parse_quoted(singa_scope *owner, const char *description,
                                         singa_load_options options)
{
    char *text = strdup(description);
    for (char *quote = text; quote && (quote = strchr(quote, '\''));)
        *quote = '"';
    singa_module *module = singa_module_parse(owner, text, &options);
    free(text);
    return module;
}

#endif
