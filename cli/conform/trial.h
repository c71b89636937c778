/* What an op's check works with: seeded choices, operands in awkward layouts, and the call.
 * No expression makes two choices, since compilers would order them differently. */
#ifndef SINGA_CONFORM_TRIAL_H
#define SINGA_CONFORM_TRIAL_H

#include "conform.h"
#include "number.h"

typedef struct conform_trial {
    singa_scope *scope;
    conform_announcer announce;
    int number;
    uint64_t random_state;
    bool tidy;    /* every operand is dense and in the order that kernels like */
    bool plain;   /* tidy, with the dtypes, windows and round widths that libraries ask for */
    bool repeats; /* each call is rehearsed on zeros, and then repeated in other memory */
    bool large;   /* enough work for threads and cache blocks */
    bool empty;   /* draw_shape gives an axis of size 0 */
    bool ties;    /* values come from a coarse grid */
    bool special; /* sprinkle adds NaN, infinities, zeros and extreme integers */
    int operand_count;
    struct block *blocks;
    conform_result result;
} conform_trial;

conform_trial begin_trial(singa_scope *scope, uint64_t seed);
/* Makes the trial a numbered case, of the kind that its number says. */
void number_trial(conform_trial *trial, int case_number);
void end_trial(conform_trial *trial);

/* Zeroed memory that lasts until the trial ends. Ends the process if there is none. */
void *allocate(conform_trial *trial, int64_t count, size_t size);

/* Adds to the case's description. */
void describe(conform_trial *trial, const char *format, ...) SINGA_PRINTF(2);
/* The first conclusion stands. A trial without one has passed. */
void conclude(conform_trial *trial, conform_outcome outcome, const char *format, ...)
    SINGA_PRINTF(3);

/* ---- Choices. Ranges include both ends ---- */

uint64_t draw_bits(conform_trial *trial);
int64_t draw_between(conform_trial *trial, int64_t low, int64_t high);
double draw_real(conform_trial *trial, double low, double high);
bool one_in(conform_trial *trial, int odds);
#define DRAW_FROM(trial, array) ((array)[draw_between(trial, 0, LENGTH(array) - 1)])

/* One in so many trials that are not plain. */
bool unusual(conform_trial *trial, int odds);

/* Both favour float32. */
singa_dtype draw_dtype(conform_trial *trial);
singa_dtype draw_float_dtype(conform_trial *trial);

/* From 1 to `limit`, favouring primes and the neighbours of vector widths. */
int64_t draw_size(conform_trial *trial, int64_t limit);
/* The same, but in a plain trial a multiple of 8, and most often of 16. */
int64_t draw_width(conform_trial *trial, int64_t limit);
/* With at most `budget` elements, and near that many if the trial is large. */
singa_shape draw_sizes(conform_trial *trial, int rank, int64_t budget);
singa_shape draw_shape(conform_trial *trial, int least_rank, int most_rank);
/* One dense line, long enough for a device-wide primitive. Comes before the operands. */
singa_shape draw_long_line(conform_trial *trial);
int draw_axis(conform_trial *trial, singa_shape shape);
singa_axes draw_permutation(conform_trial *trial, int count);

/* ---- Row-major positions ---- */

int64_t count_of(singa_shape shape);
/* With an entry for each axis in place of its size. */
singa_shape index_of(singa_shape shape, int64_t position);

/* The runs of elements along an axis. */
typedef struct lines {
    int64_t count;
    int64_t length;
    int64_t step;
} lines;

lines lines_along(singa_shape shape, int axis);

static inline int64_t position_in(lines along, int64_t line, int64_t index)
{
    return (line / along.step * along.length + index) * along.step + line % along.step;
}

/* ---- Operands ---- */

typedef enum axis_order {
    ROW_MAJOR,
    CHANNELS_LAST,
    TRANSPOSED,
    BATCH_MAJOR,  /* [T, B, I] lies as [B, T, I] */
    HEADS_INSIDE, /* [B, H, L, D] lies as [B, L, H, D] */
    HEADS_PACKED  /* or as a third of [B, L, 3 H, D], as one projection gives q, k and v */
} axis_order;

typedef struct form {
    const char *name;
    singa_dtype dtype;
    singa_shape shape;
    axis_order order;   /* when tidy */
    uint32_t broadcast; /* axes that must have the stride 0, one bit each */
    bool distinct;      /* no other axis may */
} form;

typedef struct operand {
    form form;
    int64_t count;
    number *values;   /* row-major, before the call */
    number *expected; /* after it, or NULL if the call must not write here */
    /* Unless NULL, the results of a device that takes subnormal operands for zero. Those are right
     * too, and so is a zero for a subnormal result. */
    number *if_flushed;

    /* The elements lie among poison, in a memory of which the operand is a view. */
    singa_axes nesting; /* the axes, from the outermost in memory */
    int64_t extents[SINGA_MAX_RANK];
    int64_t steps[SINGA_MAX_RANK];
    int64_t offset;
    int64_t *places; /* of each element */
    int64_t memory_count;
    void *image;
    singa_tensor *memory;
    singa_tensor *tensor;
} operand;

/* With floats from -1 to 1, or small integers. */
operand *draw_input(conform_trial *trial, form wanted);
/* Holding poison. */
operand *draw_output(conform_trial *trial, form wanted);
/* Makes a distinct input an output too, which is at first expected to keep its values. */
operand *overwrite(conform_trial *trial, operand *input);

/* An input that holds what an earlier call was expected to write, as a gradient op's y does. Its
 * values keep their errors, since a kernel may read them or work them out again. */
operand *feed_back(conform_trial *trial, const operand *output);

/* Stores changed values, rounding them to the dtype and repeating them along broadcast axes. */
void settle(operand *input);
/* These draw new values, and settle them. */
void refill(conform_trial *trial, operand *input, double low, double high);
/* Of every magnitude and the edge cases, but for subnormals that a device may flush. */
void refill_widely(conform_trial *trial, operand *input);
void add_subnormals(conform_trial *trial, operand *input);
/* In a special trial: some special values, or one NaN. */
void sprinkle(conform_trial *trial, operand *input);
void plant_nan(conform_trial *trial, operand *input);

/* Puts the operand on the device, once. NULL stays NULL. */
singa_tensor *upload(conform_trial *trial, operand *input);

/* ---- The call ---- */

typedef struct request {
    singa_op op;
    const void *parameters;
    size_t parameter_size;
    operand *inputs[SINGA_MAX_OPERANDS];
    operand *outputs[SINGA_MAX_OPERANDS];
    bool faults; /* the call must report a bad index, and may then give any result */
    bool keep_state;
    bool allows_tf32;
    singa_tensor *state;
} request;

#define REQUEST(number, given)                                                                     \
    .op = (number), .parameters = &(given), .parameter_size = sizeof(given)

/* Makes the call and checks every operand's memory. Returns whether it ran, rightly or not. */
bool submit(conform_trial *trial, request *call);

size_t memory_bytes(const operand *subject);
/* Checks an operand's memory: its expected values, and the old bits everywhere else. */
void inspect(conform_trial *trial, const operand *subject);

/* ---- Epilogues ---- */

/* Draws the residual and the gate, as the case's number says, and the output, which has the form
 * given and may be the residual. Returns the activation. */
singa_function draw_epilogue(conform_trial *trial, request *call, form result);
bool epilogue_has_bias(const conform_trial *trial);
/* Sets the expected element at a position, from the op's own result and its bias, if any. */
void expect_epilogue(const request *call, singa_function activation, int64_t position,
                     number result, const number *bias);

/* ---- Shared by two families ---- */

/* Now and then allows TF32 in a product or a convolution, whose sums then have its error. */
void draw_tf32(conform_trial *trial, request *call);
number total_of_products(const request *call, sum products);

/* In one case of eight, puts an index outside [0, length) among the values. Returns whether. */
bool plant_bad_index(conform_trial *trial, operand *index, int64_t length);

void describe_window(conform_trial *trial, const singa_window *window);

/* ---- The checks, in a file for each family ---- */

/* Each function alone in four rounds of dtypes, and a quarter as many longer programs, which are
 * few because a device compiles each one. */
enum { POINTWISE_CASES = 5 * FUNCTION_COUNT };

/* Each promise of the Device contract, twice. */
enum { DEVICE_CHECKS = 15, DEVICE_CASES = 2 * DEVICE_CHECKS };

/* Each op, its number of cases, and the function that draws one and works out its answer. */
#define EACH_CHECK(ROW)                                                                            \
    ROW(CONFORM_DEVICE, DEVICE_CASES, check_device)                                                \
    ROW(SINGA_OP_COPY, 128, check_copy)                                                            \
    ROW(SINGA_OP_FILL, 32, check_fill)                                                             \
    ROW(SINGA_OP_RANDOM, 16, check_random)                                                         \
    ROW(SINGA_OP_POINTWISE, POINTWISE_CASES, check_pointwise)                                      \
    ROW(SINGA_OP_REDUCE, 96, check_reduce)                                                         \
    ROW(SINGA_OP_ARG_REDUCE, 48, check_arg_reduce)                                                 \
    ROW(SINGA_OP_MATMUL, 128, check_matmul)                                                        \
    ROW(SINGA_OP_GATHER, 48, check_gather)                                                         \
    ROW(SINGA_OP_SCATTER, 48, check_scatter)                                                       \
    ROW(SINGA_OP_SCAN, 64, check_scan)                                                             \
    ROW(SINGA_OP_SORT, 32, check_sort)                                                             \
    ROW(SINGA_OP_CONV, 64, check_conv)                                                             \
    ROW(SINGA_OP_CONV_INPUT_GRADIENT, 64, check_conv_input_gradient)                               \
    ROW(SINGA_OP_CONV_WEIGHT_GRADIENT, 48, check_conv_weight_gradient)                             \
    ROW(SINGA_OP_POOL, 48, check_pool)                                                             \
    ROW(SINGA_OP_POOL_GRADIENT, 48, check_pool_gradient)                                           \
    ROW(SINGA_OP_BATCH_NORM, 64, check_batch_norm)                                                 \
    ROW(SINGA_OP_BATCH_NORM_GRADIENT, 48, check_batch_norm_gradient)                               \
    ROW(SINGA_OP_SOFTMAX, 48, check_softmax)                                                       \
    ROW(SINGA_OP_SOFTMAX_GRADIENT, 32, check_softmax_gradient)                                     \
    ROW(SINGA_OP_CROSS_ENTROPY, 48, check_cross_entropy)                                           \
    ROW(SINGA_OP_CROSS_ENTROPY_GRADIENT, 48, check_cross_entropy_gradient)                         \
    ROW(SINGA_OP_SGD_STEP, 32, check_sgd_step)                                                     \
    ROW(SINGA_OP_ADAM_STEP, 32, check_adam_step)                                                   \
    ROW(SINGA_OP_LAYER_NORM, 32, check_layer_norm)                                                 \
    ROW(SINGA_OP_LAYER_NORM_GRADIENT, 64, check_layer_norm_gradient)                               \
    ROW(SINGA_OP_ATTENTION, 48, check_attention)                                                   \
    ROW(SINGA_OP_ATTENTION_GRADIENT, 48, check_attention_gradient)                                 \
    ROW(SINGA_OP_RECURRENT, 32, check_recurrent)                                                   \
    ROW(SINGA_OP_RECURRENT_GRADIENT, 32, check_recurrent_gradient)                                 \
    ROW(SINGA_OP_SPARSE_MATMUL, 48, check_sparse_matmul)                                           \
    ROW(SINGA_OP_RESPONSE_NORM, 32, check_response_norm)                                           \
    ROW(SINGA_OP_RESPONSE_NORM_GRADIENT, 32, check_response_norm_gradient)                         \
    ROW(SINGA_OP_TOP_K, 32, check_top_k)                                                           \
    ROW(SINGA_OP_ACTIVATION_GRADIENT, 48, check_activation_gradient)                               \
    ROW(SINGA_OP_MTTKRP, 96, check_mttkrp)

#define DECLARE_CHECK(op, case_count, check) void check(conform_trial *trial);
EACH_CHECK(DECLARE_CHECK)

#endif
