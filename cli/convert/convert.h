/* The conversions of singa convert. Each warns of what it cannot keep. To add one, write a function
 * and give it a row in commands/convert.c. */
#ifndef SINGA_CLI_CONVERT_H
#define SINGA_CLI_CONVERT_H

#include "content.h"

enum { TENSOR = NONZEROS_OPTION_END, SPLIT, OPTION_COUNT };

typedef struct conversion {
    singa_scope *scope;
    const invocation *call;
    const char *input;
    content kind;
    const char *output;
    const char *format; /* the output's */
} conversion;

void convert_tensors(const conversion *job);
void convert_sparse(const conversion *job);
void convert_model(const conversion *job);
void convert_to_image(const conversion *job);
void convert_dataset(const conversion *job);
void convert_records(const conversion *job);

/* The input's only tensor, or the one that --tensor names. */
singa_tensor *load_one_tensor(const conversion *job);
singa_tensor *load_image(const conversion *job);

void warn_of_loss(const conversion *job, const char *format, ...) SINGA_PRINTF(2);

#endif
