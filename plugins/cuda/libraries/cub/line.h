/* A REDUCE, SCAN or SORT as one call of CUB. */
#ifndef SINGA_CUDA_LINE_H
#define SINGA_CUDA_LINE_H

#include "../staging.h"
#include "calls.h"

/* A shorter line is a few blocks' work, which gains nothing from CUB's several launches. */
enum { SHORTEST_LINE = 1 << 14 };

typedef struct line {
    cub_call call;
    place x;
    place y;
    place positions;
} line;

/* Returns NULL, or why CUB does not take the request. */
const char *describe_line(const singa_request *request, line *described, staging *staged);

#endif
