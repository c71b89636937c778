/* The only file that knows oneDNN's version. Version 3 made memory descriptors opaque, and dropped
 * the op descriptors from which version 2 makes its primitive descriptors. */
#include "adapter.h"

#include <stdlib.h>
#include <string.h>

#define VERSION_IS_AT_LEAST(major, minor)                                                          \
    (DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR >= (major)*100 + (minor))

static bool is_forward(const problem *posed)
{
    return posed->pass == dnnl_forward_training || posed->pass == dnnl_forward_inference;
}

static unsigned norm_flags(const problem *posed)
{
    unsigned flags = dnnl_use_scale | dnnl_use_shift | (posed->frozen ? dnnl_use_global_stats : 0);
#if VERSION_IS_AT_LEAST(3, 9)
    flags |= posed->rms ? dnnl_rms_norm : 0;
#endif
    return flags;
}

static dnnl_rnn_direction_t direction_of(const problem *posed)
{
    return posed->reverse ? dnnl_unidirectional_right2left : dnnl_unidirectional_left2right;
}

/* Runs of arguments that recur. A recurrent gradient lists its operands twice. */
#define PADDING(posed) (posed)->pad_before, (posed)->pad_after
#define CONV_WINDOW(posed) (posed)->stride, (posed)->gap, PADDING(posed)
#define POOL_WINDOW(posed) (posed)->stride, (posed)->kernel, (posed)->gap, PADDING(posed)
#define RESPONSE(posed) (posed)->size, (posed)->alpha, (posed)->beta, (posed)->k
#define RNN_OPERANDS(posed)                                                                        \
    (posed)->source, (posed)->hidden, (posed)->weights, (posed)->hidden_weights, (posed)->bias,    \
        (posed)->destination, (posed)->hidden
#define LSTM_OPERANDS(posed)                                                                       \
    (posed)->source, (posed)->hidden, (posed)->cell, (posed)->weights, (posed)->hidden_weights,    \
        NULL, NULL, (posed)->bias, (posed)->destination, (posed)->hidden, (posed)->cell

static void fill_facts(layout_facts *facts, int rank, const int64_t *shape, const int64_t *strides,
                       int block_count, const int64_t *block_sizes, const int64_t *block_axes)
{
    memcpy(facts->shape, shape, rank * sizeof *shape);
    memcpy(facts->strides, strides, rank * sizeof *strides);
    memcpy(facts->block_sizes, block_sizes, block_count * sizeof *block_sizes);
    memcpy(facts->block_axes, block_axes, block_count * sizeof *block_axes);
}

#if VERSION_IS_AT_LEAST(3, 0)

dnnl_status_t layout_create(layout *result, dnnl_data_type_t type, int rank, const int64_t *shape,
                            const int64_t *strides, dnnl_format_tag_t tag)
{
    dnnl_memory_desc_t made = NULL;
    dnnl_status_t status =
        strides ? dnnl_memory_desc_create_with_strides(&made, rank, shape, type, strides)
                : dnnl_memory_desc_create_with_tag(&made, rank, shape, type, tag);
    *result = made;
    return status;
}

void layout_destroy(layout created)
{
    dnnl_memory_desc_destroy((dnnl_memory_desc_t)created);
}

bool layout_read(layout subject, layout_facts *facts)
{
    dnnl_data_type_t type;
    int32_t rank;
    int32_t block_count;
    const int64_t *shape;
    const int64_t *strides;
    const int64_t *block_sizes;
    const int64_t *block_axes;
    if (dnnl_memory_desc_query(subject, dnnl_query_data_type, &type) ||
        dnnl_memory_desc_query(subject, dnnl_query_ndims_s32, &rank) ||
        dnnl_memory_desc_query(subject, dnnl_query_dims, &shape) ||
        dnnl_memory_desc_query(subject, dnnl_query_strides, &strides) ||
        dnnl_memory_desc_query(subject, dnnl_query_inner_nblks_s32, &block_count) ||
        dnnl_memory_desc_query(subject, dnnl_query_inner_blks, &block_sizes) ||
        dnnl_memory_desc_query(subject, dnnl_query_inner_idxs, &block_axes))
        return false;
    *facts = (layout_facts){.type = type};
    fill_facts(facts, rank, shape, strides, block_count, block_sizes, block_axes);
    return true;
}

static dnnl_status_t append_function(dnnl_post_ops_t list, const post_op *function)
{
    return dnnl_post_ops_append_eltwise(list, function->algorithm, function->alpha, function->beta);
}

#define FORWARD(name, ...)                                                                         \
    dnnl_##name##_primitive_desc_create(result, engine, __VA_ARGS__, attributes)
#define BACKWARD(name, ...) FORWARD(name, __VA_ARGS__, posed->forward)

static dnnl_status_t solve_forward(dnnl_primitive_desc_t *result, dnnl_engine_t engine,
                                   const problem *posed, const_dnnl_primitive_attr_t attributes)
{
    dnnl_prop_kind_t pass = posed->pass;
    dnnl_alg_kind_t algorithm = posed->algorithm;
    layout x = posed->source;
    layout y = posed->destination;
    switch (posed->kind) {
    case CONVOLUTION:
        return FORWARD(convolution_forward, pass, algorithm, x, posed->weights, posed->bias, y,
                       CONV_WINDOW(posed));
    case MATRIX_PRODUCT:
        return FORWARD(matmul, x, posed->weights, NULL, y);
    case INNER_PRODUCT:
        return FORWARD(inner_product_forward, pass, x, posed->weights, NULL, y);
    case POOLING:
        return FORWARD(pooling_forward, pass, algorithm, x, y, POOL_WINDOW(posed));
    case BATCH_NORM:
        return FORWARD(batch_normalization_forward, pass, x, x, posed->epsilon, norm_flags(posed));
    case LAYER_NORM:
        return FORWARD(layer_normalization_forward, pass, x, x, NULL, posed->epsilon,
                       norm_flags(posed));
    case RESPONSE_NORM:
        return FORWARD(lrn_forward, pass, algorithm, x, x, RESPONSE(posed));
    case SOFTMAX:
        return FORWARD(softmax_forward, pass, algorithm, x, x, posed->axis);
    case ELTWISE:
        return FORWARD(eltwise_forward, pass, algorithm, x, x, posed->alpha, posed->beta);
    case RECURRENCE:
        if (algorithm == dnnl_vanilla_lstm)
            return FORWARD(lstm_forward, pass, direction_of(posed), LSTM_OPERANDS(posed), 0);
        if (algorithm == dnnl_lbr_gru)
            return FORWARD(lbr_gru_forward, pass, direction_of(posed), RNN_OPERANDS(posed), 0);
        return FORWARD(vanilla_rnn_forward, pass, algorithm, direction_of(posed),
                       RNN_OPERANDS(posed), 0, 0, 0);
    }
    return dnnl_unimplemented;
}

static dnnl_status_t solve_backward(dnnl_primitive_desc_t *result, dnnl_engine_t engine,
                                    const problem *posed, const_dnnl_primitive_attr_t attributes)
{
    dnnl_prop_kind_t pass = posed->pass;
    dnnl_alg_kind_t algorithm = posed->algorithm;
    layout x = posed->source;
    layout y = posed->destination;
    switch (posed->kind) {
    case CONVOLUTION:
        if (pass == dnnl_backward_data)
            return BACKWARD(convolution_backward_data, algorithm, x, posed->weights, y,
                            CONV_WINDOW(posed));
        return BACKWARD(convolution_backward_weights, algorithm, x, posed->weights, NULL, y,
                        CONV_WINDOW(posed));
    case POOLING:
        return BACKWARD(pooling_backward, algorithm, x, y, POOL_WINDOW(posed));
    case BATCH_NORM:
        return BACKWARD(batch_normalization_backward, pass, x, x, x, posed->epsilon,
                        norm_flags(posed));
    case LAYER_NORM:
        return BACKWARD(layer_normalization_backward, pass, x, x, x, NULL, posed->epsilon,
                        norm_flags(posed));
    case RESPONSE_NORM:
        return BACKWARD(lrn_backward, algorithm, x, x, x, RESPONSE(posed));
    case SOFTMAX:
        return BACKWARD(softmax_backward, algorithm, x, x, x, posed->axis);
    case RECURRENCE:
        if (algorithm == dnnl_vanilla_lstm)
            return BACKWARD(lstm_backward, pass, direction_of(posed), LSTM_OPERANDS(posed),
                            LSTM_OPERANDS(posed), 0);
        if (algorithm == dnnl_lbr_gru)
            return BACKWARD(lbr_gru_backward, pass, direction_of(posed), RNN_OPERANDS(posed),
                            RNN_OPERANDS(posed), 0);
        return BACKWARD(vanilla_rnn_backward, pass, algorithm, direction_of(posed),
                        RNN_OPERANDS(posed), RNN_OPERANDS(posed), 0, 0, 0);
    default:
        return dnnl_unimplemented;
    }
}

static dnnl_status_t solve(dnnl_primitive_desc_t *result, dnnl_engine_t engine,
                           const problem *posed, const_dnnl_primitive_attr_t attributes)
{
    return (is_forward(posed) ? solve_forward : solve_backward)(result, engine, posed, attributes);
}

#else

dnnl_status_t layout_create(layout *result, dnnl_data_type_t type, int rank, const int64_t *shape,
                            const int64_t *strides, dnnl_format_tag_t tag)
{
    dnnl_memory_desc_t *made = malloc(sizeof *made);
    if (!made)
        return dnnl_out_of_memory;
    dnnl_status_t status = strides
                               ? dnnl_memory_desc_init_by_strides(made, rank, shape, type, strides)
                               : dnnl_memory_desc_init_by_tag(made, rank, shape, type, tag);
    if (status == dnnl_success)
        *result = made;
    else
        free(made);
    return status;
}

void layout_destroy(layout created)
{
    free((void *)created);
}

bool layout_read(layout subject, layout_facts *facts)
{
    const dnnl_memory_desc_t *whole = subject;
    const dnnl_blocking_desc_t *blocks = &whole->format_desc.blocking;
    if (whole->format_kind != dnnl_blocked)
        return false;
    *facts = (layout_facts){.type = whole->data_type};
    fill_facts(facts, whole->ndims, whole->dims, blocks->strides, blocks->inner_nblks,
               blocks->inner_blks, blocks->inner_idxs);
    return true;
}

static dnnl_status_t append_function(dnnl_post_ops_t list, const post_op *function)
{
    return dnnl_post_ops_append_eltwise(list, 1, function->algorithm, function->alpha,
                                        function->beta);
}

static dnnl_status_t describe_forward(void *op, const problem *posed)
{
    dnnl_prop_kind_t pass = posed->pass;
    dnnl_alg_kind_t algorithm = posed->algorithm;
    layout x = posed->source;
    layout y = posed->destination;
    switch (posed->kind) {
    case CONVOLUTION:
        return dnnl_dilated_convolution_forward_desc_init(op, pass, algorithm, x, posed->weights,
                                                          posed->bias, y, CONV_WINDOW(posed));
    case MATRIX_PRODUCT:
        return dnnl_matmul_desc_init(op, x, posed->weights, NULL, y);
    case INNER_PRODUCT:
        return dnnl_inner_product_forward_desc_init(op, pass, x, posed->weights, NULL, y);
    case POOLING:
        return dnnl_pooling_v2_forward_desc_init(op, pass, algorithm, x, y, POOL_WINDOW(posed));
    case BATCH_NORM:
        return dnnl_batch_normalization_forward_desc_init(op, pass, x, posed->epsilon,
                                                          norm_flags(posed));
    case LAYER_NORM:
        return dnnl_layer_normalization_forward_desc_init(op, pass, x, NULL, posed->epsilon,
                                                          norm_flags(posed));
    case RESPONSE_NORM:
        return dnnl_lrn_forward_desc_init(op, pass, algorithm, x, RESPONSE(posed));
    case SOFTMAX:
        return dnnl_softmax_v2_forward_desc_init(op, pass, algorithm, x, x, posed->axis);
    case ELTWISE:
        return dnnl_eltwise_forward_desc_init(op, pass, algorithm, x, posed->alpha, posed->beta);
    case RECURRENCE:
        if (algorithm == dnnl_vanilla_lstm)
            return dnnl_lstm_forward_desc_init_v3(op, pass, direction_of(posed),
                                                  LSTM_OPERANDS(posed), 0);
        if (algorithm == dnnl_lbr_gru)
            return dnnl_lbr_gru_forward_desc_init(op, pass, direction_of(posed),
                                                  RNN_OPERANDS(posed), 0);
        return dnnl_vanilla_rnn_forward_desc_init(op, pass, algorithm, direction_of(posed),
                                                  RNN_OPERANDS(posed), 0, 0, 0);
    }
    return dnnl_unimplemented;
}

static dnnl_status_t describe_backward(void *op, const problem *posed)
{
    dnnl_prop_kind_t pass = posed->pass;
    dnnl_alg_kind_t algorithm = posed->algorithm;
    layout x = posed->source;
    layout y = posed->destination;
    switch (posed->kind) {
    case CONVOLUTION:
        if (pass == dnnl_backward_data)
            return dnnl_dilated_convolution_backward_data_desc_init(
                op, algorithm, x, posed->weights, y, CONV_WINDOW(posed));
        return dnnl_dilated_convolution_backward_weights_desc_init(op, algorithm, x, posed->weights,
                                                                   NULL, y, CONV_WINDOW(posed));
    case POOLING:
        return dnnl_pooling_v2_backward_desc_init(op, algorithm, x, y, POOL_WINDOW(posed));
    case BATCH_NORM:
        return dnnl_batch_normalization_backward_desc_init(op, pass, x, x, posed->epsilon,
                                                           norm_flags(posed));
    case LAYER_NORM:
        return dnnl_layer_normalization_backward_desc_init(op, pass, x, x, NULL, posed->epsilon,
                                                           norm_flags(posed));
    case RESPONSE_NORM:
        return dnnl_lrn_backward_desc_init(op, algorithm, x, x, RESPONSE(posed));
    case SOFTMAX:
        return dnnl_softmax_v2_backward_desc_init(op, algorithm, x, x, x, posed->axis);
    case RECURRENCE:
        if (algorithm == dnnl_vanilla_lstm)
            return dnnl_lstm_backward_desc_init_v3(op, pass, direction_of(posed),
                                                   LSTM_OPERANDS(posed), LSTM_OPERANDS(posed), 0);
        if (algorithm == dnnl_lbr_gru)
            return dnnl_lbr_gru_backward_desc_init(op, pass, direction_of(posed),
                                                   RNN_OPERANDS(posed), RNN_OPERANDS(posed), 0);
        return dnnl_vanilla_rnn_backward_desc_init(op, pass, algorithm, direction_of(posed),
                                                   RNN_OPERANDS(posed), RNN_OPERANDS(posed), 0, 0,
                                                   0);
    default:
        return dnnl_unimplemented;
    }
}

static dnnl_status_t solve(dnnl_primitive_desc_t *result, dnnl_engine_t engine,
                           const problem *posed, const_dnnl_primitive_attr_t attributes)
{
    /* oneDNN copies as much as its largest descriptor, which is the recurrent one. */
    dnnl_rnn_desc_t op = {0};
    dnnl_status_t status = (is_forward(posed) ? describe_forward : describe_backward)(&op, posed);
    if (status != dnnl_success)
        return status;
    return dnnl_primitive_desc_create(result, &op, attributes, engine, posed->forward);
}

#endif

static dnnl_status_t set_post_ops(dnnl_primitive_attr_t attributes, const problem *posed)
{
    dnnl_post_ops_t list = NULL;
    dnnl_status_t status = dnnl_post_ops_create(&list);
    for (int index = 0; status == dnnl_success && index < posed->post_op_count; index++) {
        const post_op *next = &posed->post_ops[index];
        status = next->addend ? dnnl_post_ops_append_binary(list, dnnl_binary_add, next->addend)
                              : append_function(list, next);
    }
    if (status == dnnl_success)
        status = dnnl_primitive_attr_set_post_ops(attributes, list);
    dnnl_post_ops_destroy(list);
    return status;
}

static dnnl_status_t create_attributes(dnnl_primitive_attr_t *attributes)
{
    dnnl_status_t status = dnnl_primitive_attr_create(attributes);
    if (status == dnnl_success)
        status = dnnl_primitive_attr_set_scratchpad_mode(*attributes, dnnl_scratchpad_mode_user);
    /* Or ONEDNN_DEFAULT_FPMATH_MODE could round float32 operands to 16 bits. */
    if (status == dnnl_success)
        status = dnnl_primitive_attr_set_fpmath_mode(*attributes, dnnl_fpmath_mode_strict);
#if VERSION_IS_AT_LEAST(3, 4)
    if (status == dnnl_success)
        status = dnnl_primitive_attr_set_deterministic(*attributes, true);
#endif
    return status;
}

dnnl_status_t problem_solve(dnnl_primitive_desc_t *result, dnnl_engine_t engine,
                            const problem *posed)
{
    if (posed->rms && !VERSION_IS_AT_LEAST(3, 9))
        return dnnl_unimplemented;
    dnnl_primitive_attr_t attributes = NULL;
    dnnl_status_t status = create_attributes(&attributes);
    if (status == dnnl_success)
        status = set_post_ops(attributes, posed);
    if (status == dnnl_success)
        status = solve(result, engine, posed, attributes);
    dnnl_primitive_attr_destroy(attributes);
    return status;
}

dnnl_status_t reorder_solve(dnnl_primitive_desc_t *result, dnnl_engine_t engine, layout from,
                            layout to)
{
    dnnl_primitive_attr_t attributes = NULL;
    dnnl_status_t status = create_attributes(&attributes);
    if (status == dnnl_success)
        status = dnnl_reorder_primitive_desc_create(result, from, engine, to, engine, attributes);
    dnnl_primitive_attr_destroy(attributes);
    return status;
}
