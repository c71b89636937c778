/* What differs between oneDNN 2.6 and 3.x, behind one interface. The rest of its C API is the same
 * in both, and is called directly. */
#ifndef SINGA_ONEDNN_ADAPTER_H
#define SINGA_ONEDNN_ADAPTER_H

#include <oneapi/dnnl/dnnl.h>

#include <stdbool.h>

/* A memory descriptor, which both versions pass by address. */
typedef const void *layout;

/* By `strides` or, if that is NULL, by `tag`. */
dnnl_status_t layout_create(layout *result, dnnl_data_type_t type, int rank, const int64_t *shape,
                            const int64_t *strides, dnnl_format_tag_t tag);
void layout_destroy(layout created);

/* All that places an element. It has no padding, and unused entries are 0. */
typedef struct layout_facts {
    int64_t type;
    dnnl_dims_t shape;
    dnnl_dims_t strides;
    dnnl_dims_t block_sizes;
    dnnl_dims_t block_axes;
} layout_facts;

/* Returns false for a layout that oneDNN keeps opaque. */
bool layout_read(layout subject, layout_facts *facts);

typedef enum problem_kind {
    CONVOLUTION,
    MATRIX_PRODUCT,
    INNER_PRODUCT,
    POOLING,
    BATCH_NORM,
    LAYER_NORM,
    RESPONSE_NORM,
    SOFTMAX,
    ELTWISE,
    RECURRENCE
} problem_kind;

/* An eltwise function, or with an `addend` a sum. */
typedef struct post_op {
    dnnl_alg_kind_t algorithm;
    float alpha;
    float beta;
    layout addend;
} post_op;

enum { MOST_POST_OPS = 3 };

/* What a primitive is to compute. A gradient has the layout of what it is the gradient of. */
typedef struct problem {
    problem_kind kind;
    dnnl_prop_kind_t pass;
    dnnl_alg_kind_t algorithm;
    const_dnnl_primitive_desc_t forward; /* for a gradient */
    layout source;
    layout weights;
    layout bias;
    layout destination; /* unless it is like the source */

    /* Windows. A gap is the dilation less 1. */
    dnnl_dims_t kernel;
    dnnl_dims_t stride;
    dnnl_dims_t gap;
    dnnl_dims_t pad_before;
    dnnl_dims_t pad_after;

    float alpha; /* ELTWISE and RESPONSE_NORM */
    float beta;
    float k;      /* RESPONSE_NORM */
    int64_t size; /* RESPONSE_NORM */
    int axis;     /* SOFTMAX */

    /* BATCH_NORM and LAYER_NORM, which always scale and shift. */
    float epsilon;
    bool frozen;
    bool rms;

    /* RECURRENCE */
    layout hidden_weights;
    layout hidden;
    layout cell;
    bool reverse;

    int post_op_count;
    post_op post_ops[MOST_POST_OPS];
} problem;

/* oneDNN's best implementation, in true float32, with a scratchpad that the caller supplies. */
dnnl_status_t problem_solve(dnnl_primitive_desc_t *result, dnnl_engine_t engine,
                            const problem *posed);
dnnl_status_t reorder_solve(dnnl_primitive_desc_t *result, dnnl_engine_t engine, layout from,
                            layout to);

#endif
