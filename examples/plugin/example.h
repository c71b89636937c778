/* The example backend: every base op, written plainly. singa builds the other ops from these. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <singa/plugin.h>

/* An element of any dtype: floats are held as `real`, and the others as `integer`. */
typedef union number {
    double real;
    int64_t integer;
} number;

/* Elements along one axis of an operand. */
typedef struct line {
    char *first;
    int64_t step; /* in bytes */
    int64_t length;
    singa_dtype dtype;
} line;

/* What prepare keeps of a request. Every op walks its operands as lines along `axis`. */
typedef struct kernel {
    singa_op op;
    int axis;
    int input_count;
    singa_operand inputs[SINGA_MAX_PROGRAM_INPUTS];
    singa_operand outputs[2];
    union {
        singa_fill_parameters fill;
        singa_pointwise_parameters pointwise;
        singa_reduce_parameters reduce;
        singa_arg_reduce_parameters arg_reduce;
        singa_matmul_parameters matmul;
        singa_gather_parameters gather;
        singa_scatter_parameters scatter;
        singa_scan_parameters scan;
        singa_sort_parameters sort;
    } parameters;
} kernel;

/* device.c */
extern const singa_host *example_host;
char *address_of(singa_buffer buffer);

/* prepare.c */
extern const singa_math_vtable example_math;

/* elements.c. `axes` has bit k for axis k, and positions on them count in row-major order. */
int64_t count_over(const singa_operand *operand, uint32_t axes);
int64_t offset_of(const singa_operand *operand, uint32_t axes, int64_t position);
int64_t line_count(const singa_operand *operand, int axis);
line line_of(const singa_operand *operand, singa_buffer buffer, int axis, int64_t position);
number convert(number value, singa_dtype from, singa_dtype to);
number get(const line *source, int64_t index);
void put(const line *destination, int64_t index, number value, singa_dtype from);

/* pointwise.c */
bool is_known_function(singa_function function);
number evaluate(singa_function function, singa_dtype dtype, number a, number b, number c);
void run_pointwise(const kernel *self, const singa_arguments *arguments);

/* kernels.c */
enum { PANEL_WIDTH = 16 }; /* columns of a product whose sums fit in registers together */
void run_fill(const kernel *self, const singa_arguments *arguments);
void run_random(const kernel *self, const singa_arguments *arguments);
void run_reduce(const kernel *self, const singa_arguments *arguments);
void run_arg_reduce(const kernel *self, const singa_arguments *arguments);
void run_matmul(const kernel *self, const singa_arguments *arguments);
void run_gather(const kernel *self, const singa_arguments *arguments);
void run_scatter(const kernel *self, const singa_arguments *arguments);
void run_scan(const kernel *self, const singa_arguments *arguments);
void run_sort(const kernel *self, const singa_arguments *arguments);

#endif
