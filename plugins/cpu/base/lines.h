/* For the ops that work along one axis. They take neighbouring lines as a bundle, so that memory is
 * read well whichever way the axis lies. */
#ifndef SINGA_CPU_LINES_H
#define SINGA_CPU_LINES_H

#include "loops.h"
#include "walk.h"

enum {
    BUNDLE = 16,   /* lines: a cache line of float32 */
    STRETCH = 128, /* elements of each line at a time */
    LINE_OPERANDS = 3
};

typedef struct lines_kernel lines_kernel;

/* Each matrix has a line in each row. The input comes first, and then the outputs. */
typedef void bundle_task(const lines_kernel *kernel, const strided operands[LINE_OPERANDS],
                         int64_t lines, void *scratch);

struct lines_kernel {
    cpu_kernel base;
    /* Set by the op. */
    bundle_task *task;
    int64_t scratch_bytes; /* for each slice */
    union {
        singa_arg_reduce_parameters arg_reduce;
        singa_scan_parameters scan;
        singa_sort_parameters sort;
    } parameters;
    /* Set by finish_lines. */
    walk starts;
    int64_t length;
    int64_t strides[LINE_OPERANDS];
    int slices;
};

/* `work` is the cost of an element, in the units of slices_for. */
singa_status finish_lines(const cpu_device *device, const singa_request *request,
                          singa_prepared *prepared, const char *name, lines_kernel *kernel,
                          int axis, int64_t work);

/* Positions [first, first + count) of each line, to and from packed rows of wide values. */
void read_lines(const lines_kernel *kernel, wide_value *values, strided x, int64_t lines,
                int64_t first, int64_t count);
void write_lines(const lines_kernel *kernel, strided y, const wide_value *values, int64_t lines,
                 int64_t first, int64_t count);

#endif
