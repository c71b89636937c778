/* Plain descriptions of the work around a library's call: copies that put operands into a layout
 * that it takes, and a pointwise pass for the part of an epilogue that it does not. */
#ifndef SINGA_CUDA_STAGING_H
#define SINGA_CUDA_STAGING_H

#include "../../common/operands.h"

#include <singa/plugin.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* The fastest kernels of all three libraries move this many bytes at a time. */
enum { VECTOR_BYTES = 16 };

/* Where something will be in a run's arguments. */
typedef struct place {
    enum { NOWHERE, IN_INPUTS, IN_OUTPUTS, IN_SCRATCH, IN_STATE } area;
    int slot;
    size_t offset;
} place;

typedef struct view {
    singa_operand layout;
    place place;
} view;

/* A COPY or a POINTWISE for the plugin's own kernels. */
enum { MOST_AID_INPUTS = 4 };
typedef struct aid {
    singa_op op;
    singa_pointwise_parameters program;
    int input_count;
    view inputs[MOST_AID_INPUTS];
    view output;
    bool follows; /* the library's call */
} aid;

/* The gradient of attention may need a copy of each of its eight operands. */
enum { MOST_AIDS = 8 };
typedef struct staging {
    int aid_count;
    aid aids[MOST_AIDS];
    size_t scratch_bytes;
} staging;

/* The parts of an epilogue that are still to be done. Each view has the result's shape. */
typedef struct epilogue {
    view bias;
    view residual;
    singa_function activation;
    view gate;
} epilogue;

/* The ways to divide a call with an epilogue, best first. */
typedef enum division {
    INTO_OUTPUT,  /* the library writes y, with as much of the epilogue as is safe */
    INTO_SCRATCH, /* it writes the bare result, unrounded, and a pointwise pass makes y of it */
    DIVISION_COUNT
} division;

static inline bool is_present(const view *operand)
{
    return operand->place.area != NOWHERE;
}

static inline bool is_narrow(singa_dtype dtype)
{
    return dtype == SINGA_FLOAT16 || dtype == SINGA_BFLOAT16;
}

view input_view(const singa_request *request, int slot);
view output_view(const singa_request *request, int slot);

/* The same shape without gaps. `order` lists the axes from the outermost; NULL is row-major. */
singa_operand dense_layout(const singa_operand *like, const int *order);
bool same_strides(const singa_operand *a, const singa_operand *b);
/* With its last two axes swapped. */
view transposed(view matrices);

place reserve_scratch(staging *staged, size_t bytes);
view scratch_view(staging *staged, singa_operand layout);

/* Whether it has that dtype and those strides, and a vector's alignment. */
bool serves_as(const singa_operand *given, const singa_operand *wanted);

/* These give the operand itself if it serves, and else a place in scratch, which is copied before
 * the call or after it. */
view stage_input(staging *staged, view input, singa_operand layout);
view stage_output(staging *staged, view output, singa_operand layout);

/* Queues a copy before the call. */
void stage_copy(staging *staged, view source, view destination);

/* The bias is as the request has it. */
epilogue epilogue_of(const singa_request *request, singa_function activation);
bool overwrites_residual(const epilogue *rest, view result);
/* Whether storing the result there, ahead of the rest, changes nothing. */
bool can_finish(const epilogue *rest, view result);
/* Queues whatever it takes to turn `result`, which may be y, into y. */
void stage_epilogue(staging *staged, const epilogue *rest, view result, view y);

#endif
