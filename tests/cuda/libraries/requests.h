/* Requests built by hand, and offered to one library with no core in between. */
#ifndef SINGA_TESTS_REQUESTS_H
#define SINGA_TESTS_REQUESTS_H

#include "../../../plugins/cuda/libraries/context.h"
#include "../../support/tap.h"

/* An operand of rank 0 is absent. */
typedef struct offer {
    singa_op op;
    union {
        char padding[SINGA_PARAMETER_BYTES];
        singa_matmul_parameters matmul;
        singa_conv_parameters conv;
        singa_attention_parameters attention;
    } parameters;
    singa_operand inputs[6];
    singa_operand outputs[3];
    bool keep_state;
    bool allow_tf32;
    const void *forward;
} offer;

/* y [rows, columns] = a [rows, depth] b [depth, columns], all row-major. */
offer matmul_offer(singa_dtype dtype, int64_t rows, int64_t depth, int64_t columns);
/* A broadcast vector for a product, and a plain one for a convolution. */
void add_bias(offer *call);
void add_residual(offer *call, bool aliases_y);

/* Square images and kernels, in the core's own layouts. */
typedef struct conv_sizes {
    int64_t batch, inputs, outputs, image, kernel, stride, pad_before, pad_after, dilation, groups;
} conv_sizes;
offer conv_offer(singa_op op, singa_dtype dtype, conv_sizes sizes);

/* Two sequences of four heads, which lie inside their positions. */
offer attention_offer(singa_dtype dtype, int64_t queries, int64_t keys, int64_t features);
offer attention_gradient_offer(const offer *forward, const void *forward_kernel);

/* Valid until the next call on this thread. */
const singa_request *request_of(const offer *call);

typedef struct client {
    const nvidia_library *library;
    library_device lent;
    void *context;
} client;

/* Opening forgets the messages so far. */
singa_status open_client(client *opened, const nvidia_library *library, int compute_capability);
void close_client(client *closed);

singa_status prepare_offer(const client *to, const offer *call, singa_prepared *prepared);
/* Prepares and releases. Returns the implementation's name, or why it was declined. */
const char *outcome_of(const client *to, const offer *call);

/* Runs on operands of zeros. */
singa_status run_offer(const client *to, const offer *call, const singa_prepared *prepared,
                       void *stream);

#define CHECK_TAKEN(to, call, implementation)                                                      \
    check_taken(__FILE__, __LINE__, outcome_of(to, call), implementation)
void check_taken(const char *file, int line, const char *outcome, const char *implementation);

/* For a sanitizer. The real libraries leak when they find no GPU. */
void ignore_leaks(void);

/* What the library has told the host. */
extern _Thread_local char last_failure[1024];
extern char last_warning[1024];
extern int warning_count;

#endif
