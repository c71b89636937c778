/* The ops of the Math vtable: their numbers, operands, parameters and meaning.
 *
 * Numbers are permanent. Parameter structs have no padding and grow only at the end, where zero
 * means the old behaviour; a new operand always comes with a new field that announces it. A new
 * field or enum value comes with a new minor version, and no plugin written for an earlier one is
 * offered it. singa_instruction and singa_window lie inside other structs, and never change.
 *
 * An operand marked `?` may be absent. Unless an op says otherwise, its float operands share one
 * dtype, 16-bit floats accumulate in float32, no output overlaps another operand, and what an
 * output held before is never read. docs/conformance.md bounds the error of each op. */
#ifndef SINGA_OPSET_H
#define SINGA_OPSET_H

#include <singa/types.h>

typedef enum singa_op {
    /* Base ops: enough to train anything. */
    SINGA_OP_COPY = 1,
    SINGA_OP_FILL = 2,
    SINGA_OP_RANDOM = 3,
    SINGA_OP_POINTWISE = 4,
    SINGA_OP_REDUCE = 5,
    SINGA_OP_ARG_REDUCE = 6,
    SINGA_OP_MATMUL = 7,
    SINGA_OP_GATHER = 8,
    SINGA_OP_SCATTER = 9,
    SINGA_OP_SCAN = 10,
    SINGA_OP_SORT = 11,

    /* Composites: for speed. The core decomposes what a plugin declines. */
    SINGA_OP_CONV = 32,
    SINGA_OP_CONV_INPUT_GRADIENT = 33,
    SINGA_OP_CONV_WEIGHT_GRADIENT = 34,
    SINGA_OP_POOL = 35,
    SINGA_OP_POOL_GRADIENT = 36,
    SINGA_OP_BATCH_NORM = 37,
    SINGA_OP_BATCH_NORM_GRADIENT = 38,
    SINGA_OP_SOFTMAX = 39,
    SINGA_OP_SOFTMAX_GRADIENT = 40,
    SINGA_OP_CROSS_ENTROPY = 41,
    SINGA_OP_CROSS_ENTROPY_GRADIENT = 42,
    SINGA_OP_SGD_STEP = 43,
    SINGA_OP_ADAM_STEP = 44,
    SINGA_OP_LAYER_NORM = 45,
    SINGA_OP_LAYER_NORM_GRADIENT = 46,
    SINGA_OP_ATTENTION = 47,
    SINGA_OP_ATTENTION_GRADIENT = 48,
    SINGA_OP_RECURRENT = 49,
    SINGA_OP_RECURRENT_GRADIENT = 50,
    SINGA_OP_SPARSE_MATMUL = 51,
    SINGA_OP_RESPONSE_NORM = 52,
    SINGA_OP_RESPONSE_NORM_GRADIENT = 53,
    SINGA_OP_TOP_K = 54,
    SINGA_OP_ACTIVATION_GRADIENT = 55,
    SINGA_OP_MTTKRP = 56,

    /* Handled by the core (see <singa/extend.h>); a plugin never sees these. */
    SINGA_OP_MAP = 224,
    SINGA_OP_RESHAPE = 225,
    SINGA_OP_PERMUTE = 226,
    SINGA_OP_SLICE = 227,
    SINGA_OP_EXPAND = 228,
    SINGA_OP_CONCAT = 229
} singa_op;

/* COPY: x -> y, of one shape and any two dtypes. No parameters.
 * Floats round to nearest even. A float becomes an int64 by truncation, saturating, with NaN as 0;
 * an integer narrows to int32 or uint8 by wrapping; anything but zero is true. */

/* FILL: -> y, with y[i] = start + i * step in float64, stored as by COPY.
 * A step other than 0 comes with rank 1. */
typedef struct singa_fill_parameters {
    double start;
    double step;
} singa_fill_parameters;

/* RANDOM: state -> y. No parameters. `state` is int64 [2]: a seed and a stream.
 * Element i of y, in row-major order, is word i % 4 of Philox4x32-10, with the seed as the key and
 * (i / 4, stream) as the counter, low words first. An int32 y takes the word; a float32 y takes
 * (word >> 8) / 2^24. A later op advances the stream. */

/* Functions of a pointwise program, on operands a, b and c. They mean what they mean in PyTorch.
 * Truth is 1 or 0 in the instruction's dtype, and any operand but zero is true. Those marked `i`
 * exist for int64 too, where arithmetic wraps and division by zero gives 0. */
typedef enum singa_function {
    SINGA_FN_NONE = 0,
    SINGA_FN_LOAD = 1,     /* i: input number `a`, converted as by COPY */
    SINGA_FN_CONSTANT = 2, /* i: `constant`, converted as by COPY */
    SINGA_FN_CAST = 3,     /* i: a, converted as by COPY */

    SINGA_FN_NEG = 16,  /* i */
    SINGA_FN_ABS = 17,  /* i */
    SINGA_FN_SIGN = 18, /* i: (a > 0) - (a < 0) */
    SINGA_FN_NOT = 19,  /* i */
    SINGA_FN_RELU = 20, /* i: a < 0 ? 0 : a, which keeps NaN */
    SINGA_FN_FLOOR = 21,
    SINGA_FN_CEIL = 22,
    SINGA_FN_ROUND = 23, /* halves go to even */
    SINGA_FN_TRUNC = 24,
    SINGA_FN_EXP = 25,
    SINGA_FN_EXPM1 = 26,
    SINGA_FN_LOG = 27,
    SINGA_FN_LOG1P = 28,
    SINGA_FN_SQRT = 29,
    SINGA_FN_RSQRT = 30,
    SINGA_FN_RECIPROCAL = 31,
    SINGA_FN_ERF = 32,
    SINGA_FN_SIN = 33,
    SINGA_FN_COS = 34,
    SINGA_FN_TAN = 35,
    SINGA_FN_ASIN = 36,
    SINGA_FN_ACOS = 37,
    SINGA_FN_ATAN = 38,
    SINGA_FN_SINH = 39,
    SINGA_FN_COSH = 40,
    SINGA_FN_TANH = 41,
    SINGA_FN_ASINH = 42,
    SINGA_FN_ACOSH = 43,
    SINGA_FN_ATANH = 44,
    SINGA_FN_SIGMOID = 45,
    SINGA_FN_SILU = 46,
    SINGA_FN_GELU = 47,
    SINGA_FN_GELU_TANH = 48,

    SINGA_FN_ADD = 128,  /* i */
    SINGA_FN_SUB = 129,  /* i */
    SINGA_FN_MUL = 130,  /* i */
    SINGA_FN_DIV = 131,  /* i: integers truncate */
    SINGA_FN_FMOD = 132, /* i: has the sign of a */
    SINGA_FN_POW = 133,  /* i: a negative exponent gives 1 / a^-b, truncated */
    SINGA_FN_MIN = 134,  /* i: NaN if either is */
    SINGA_FN_MAX = 135,  /* i: NaN if either is */
    SINGA_FN_EQ = 136,   /* i */
    SINGA_FN_NE = 137,   /* i */
    SINGA_FN_LT = 138,   /* i */
    SINGA_FN_LE = 139,   /* i */
    SINGA_FN_AND = 140,  /* i */
    SINGA_FN_OR = 141,   /* i */
    SINGA_FN_XOR = 142,  /* i */
    SINGA_FN_GATE = 143, /* i: b <= 0 ? 0 : a, the gradient of RELU */

    SINGA_FN_WHERE = 192 /* i: a ? b : c */
} singa_function;

/* How many earlier values a function reads. Later functions keep to these ranges of numbers. */
static inline int singa_function_arity(singa_function function)
{
    if (function < SINGA_FN_CAST)
        return 0;
    if (function < SINGA_FN_ADD)
        return 1;
    return function < SINGA_FN_WHERE ? 2 : 3;
}

/* Instruction k defines value k from earlier values. Its dtype is float32, float64 or int64, and
 * that of its operands too. Only CAST differs: it reads a value of any type and may name any
 * dtype, to which it rounds; the result then has the type singa_dtype_arithmetic(dtype). */
typedef struct singa_instruction {
    uint16_t function;    /* singa_function */
    uint16_t dtype;       /* singa_dtype */
    uint8_t arguments[4]; /* a, b, c; unused ones are 0 */
    double constant;
} singa_instruction;

#define SINGA_MAX_INSTRUCTIONS 48
#define SINGA_MAX_PROGRAM_INPUTS 8

/* POINTWISE: x0, x1, ... -> y, all of one shape (a broadcast input has strides of 0) and of any
 * dtypes. The last value is stored to y as by COPY. Each instruction rounds its own result, so
 * that fusing programs changes no bit. y may alias inputs. */
typedef struct singa_pointwise_parameters {
    int64_t count;
    singa_instruction instructions[SINGA_MAX_INSTRUCTIONS];
} singa_pointwise_parameters;

typedef enum singa_reduction {
    SINGA_REDUCE_SUM = 0,
    SINGA_REDUCE_PRODUCT = 1,
    SINGA_REDUCE_MIN = 2, /* NaN if any is */
    SINGA_REDUCE_MAX = 3  /* NaN if any is */
} singa_reduction;

/* REDUCE: x -> y, of x's rank, with size 1 on the reduced axes.
 * y has x's dtype, except that sums and products of integers and bools are int64. */
typedef struct singa_reduce_parameters {
    singa_reduction reduction;
    uint32_t axes; /* bit k stands for axis k */
} singa_reduce_parameters;

/* ARG_REDUCE: x -> int64 y, of x's rank, with size 1 on the axis.
 * The position of the first NaN, or else of the first MIN or MAX. */
typedef struct singa_arg_reduce_parameters {
    singa_reduction reduction;
    int32_t axis;
} singa_arg_reduce_parameters;

/* The epilogue of a product, a convolution or a norm turns its result r into
 *     y = GATE(activation((r + bias) + residual), gate)
 * leaving out what is absent. `residual` and `gate` have y's shape, and y may alias `residual`,
 * which accumulates. The activation, a function of one operand, is the op's first parameter. */
enum { SINGA_INPUT_BIAS = 2, SINGA_INPUT_RESIDUAL = 3, SINGA_INPUT_GATE = 4 };

/* MATMUL: a [..., M, K], b [..., K, N], bias?, residual?, gate? -> y [..., M, N], in floats.
 * The leading axes are equal, and bias has y's shape; broadcasts have strides of 0.
 * Only the form without an epilogue is a base op. */
typedef struct singa_matmul_parameters {
    singa_function activation;
} singa_matmul_parameters;

/* GATHER: x, index -> y, with y[i, j, k] = x[i, index[i, j, k], k] for axis 1.
 * index is int64 and has y's shape, which is x's but for the axis. An index outside the axis is a
 * fault. */
typedef struct singa_gather_parameters {
    int32_t axis;
} singa_gather_parameters;

/* SCATTER: base, index, source -> y, with y[i, index[i, j, k], k] = source[i, j, k] for axis 1.
 * For a plugin y always aliases base, so the other elements need no work. index is int64 and has
 * source's shape, which is y's but for the axis. Among repeated indices the last one wins, or they
 * all add, in an order that is the same on every run. An index outside the axis is a fault. */
typedef struct singa_scatter_parameters {
    int32_t axis;
    int32_t accumulate;
} singa_scatter_parameters;

/* SCAN: x -> y, of one shape, with REDUCE's dtypes. y may alias x.
 * An exclusive scan starts from the identity: 0, 1, or the dtype's largest or smallest value. */
typedef struct singa_scan_parameters {
    singa_reduction reduction;
    int32_t axis;
    int32_t exclusive;
    int32_t reverse;
} singa_scan_parameters;

/* SORT: x -> values, int64 positions, of one shape.
 * Stable in both directions; NaN is the largest value and -0 equals 0. */
typedef struct singa_sort_parameters {
    int32_t axis;
    int32_t descending;
} singa_sort_parameters;

/* TOP_K: x -> int64 positions, of x's shape but for `count` on the axis.
 * They are the first of those that SORT gives. */
typedef struct singa_top_k_parameters {
    int32_t axis;
    int32_t descending;
    int64_t count;
} singa_top_k_parameters;

/* A window that slides over an image. Each pair is (height, width). */
typedef struct singa_window {
    int64_t image[2]; /* the size of x, before padding */
    int64_t kernel[2];
    int64_t stride[2];
    int64_t dilation[2];
    int64_t pad_before[2];
    int64_t pad_after[2];
} singa_window;

/* With x [N, C, H, W], weight [O, C / groups, KH, KW] and y [N, O, OH, OW]:
 * CONV:                 x, weight, bias? [O], residual?, gate? -> y
 * CONV_INPUT_GRADIENT:  dy, weight, bias? [C], residual?, gate? -> dx
 * CONV_WEIGHT_GRADIENT: dy, x -> dweight
 * The core's own images are channels-last, and its weights row-major. */
typedef struct singa_conv_parameters {
    singa_function activation;
    int32_t groups;
    singa_window window;
} singa_conv_parameters;

typedef enum singa_pooling {
    SINGA_POOLING_MAX = 0,           /* the last NaN, or else the first largest value */
    SINGA_POOLING_AVERAGE = 1,       /* over the cells in the image */
    SINGA_POOLING_AVERAGE_PADDED = 2 /* over the cells in the image and its padding */
} singa_pooling;

/* POOL:          x [N, C, H, W] -> y [N, C, OH, OW]; saves state
 * POOL_GRADIENT: dy, x -> dx; reads that state
 * Every window meets the image. With ceil_mode the last one may reach past the padding. */
typedef struct singa_pool_parameters {
    singa_pooling pooling;
    int32_t ceil_mode;
    singa_window window;
} singa_pool_parameters;

/* With x [N, C, ...] and, in the dtype singa_dtype_arithmetic(x's), vectors [C]:
 * BATCH_NORM:          x, weight, bias, residual?, gate?, mean?, variance? -> y, mean?, variance?
 * BATCH_NORM_GRADIENT: dy, x, weight, mean, variance, gate? -> dx, dweight, dbias
 * r = (x - mean) / sqrt(variance + epsilon) * weight. When `frozen`, mean and variance are inputs;
 * otherwise they are the batch's own (the variance biased), and outputs.
 * The gradient's gate applies to dy: it stands for GATE(dy, gate). */
enum { SINGA_INPUT_MEAN = 5, SINGA_INPUT_VARIANCE = 6, SINGA_INPUT_GRADIENT_GATE = 5 };
typedef struct singa_batch_norm_parameters {
    singa_function activation;
    int32_t frozen;
    double epsilon;
} singa_batch_norm_parameters;

/* With x [R, F] and, in the dtype singa_dtype_arithmetic(x's), vectors [F]:
 * LAYER_NORM:          x, weight, bias -> y; saves state
 * LAYER_NORM_GRADIENT: dy, x, weight, residual?, gate? -> dx, dweight, dbias; reads that state
 * y = (x - mean) / sqrt(variance + epsilon) * weight + bias along each row, with the biased
 * variance. With `rms` the mean is taken to be 0. The gradient has an epilogue on dx, without a
 * bias; the forward op has none, and its activation is 0. */
typedef struct singa_layer_norm_parameters {
    singa_function activation;
    int32_t rms;
    double epsilon;
} singa_layer_norm_parameters;

/* Local response normalisation across the channels of x [N, C, ...]:
 * RESPONSE_NORM:          x -> y; saves state
 * RESPONSE_NORM_GRADIENT: dy, x -> dx; reads that state
 * y[c] = x[c] / (k + alpha / size * s)^beta, where s sums x^2 over those of the channels from
 * c - size / 2 to c + (size - 1) / 2 that exist. */
typedef struct singa_response_norm_parameters {
    int64_t size;
    double alpha;
    double beta;
    double k;
} singa_response_norm_parameters;

/* With q [B, H, L, D], k [B, H, S, D], v [B, H, S, E], mask [B, H, L, S] and y [B, H, L, E]:
 * ATTENTION:          q, k, v, mask? -> y; saves state
 * ATTENTION_GRADIENT: q, k, v, mask?, y, dy -> dq, dk, dv; reads that state
 * y = softmax(scale q k^T + mask) v. When `causal`, query i sees key j only if j <= i + diagonal.
 * A query whose scores are all hidden or -infinity has a y of zeros, and passes on no gradient.
 * The core's own y, dq, dk and dv have their heads inside their positions: [B, L, H, E].
 * dq, dk and dv may be slices of one tensor, whose rows interleave. */
enum { SINGA_INPUT_MASK = 3 };
typedef struct singa_attention_parameters {
    double scale;
    int64_t causal;
    int64_t diagonal;
} singa_attention_parameters;

/* One direction of one recurrent layer. With G = singa_cell_gates(cell):
 * RECURRENT: x [T, B, I], input weight [G H, I], hidden weight [G H, H], input bias [G H],
 *            hidden bias [G H], h [B, H], c? [B, H], int64 lengths? [B]
 *            -> y [T, B, H], last h, last c?; saves state
 * RECURRENT_GRADIENT: the same eight, y, dy, d(last h), d(last c)?
 *            -> the gradients of the first six, and dc?; reads that state
 * Only an LSTM has the c's. At the times t >= lengths[b], where x must still be finite, the state
 * stays as it is and y is 0. The core's own y and dx have x's order of T and B in memory. */
enum {
    SINGA_RECURRENT_X = 0,
    SINGA_RECURRENT_INPUT_WEIGHT = 1,
    SINGA_RECURRENT_HIDDEN_WEIGHT = 2,
    SINGA_RECURRENT_INPUT_BIAS = 3,
    SINGA_RECURRENT_HIDDEN_BIAS = 4,
    SINGA_RECURRENT_H = 5,
    SINGA_RECURRENT_C = 6,
    SINGA_RECURRENT_LENGTHS = 7,
    SINGA_RECURRENT_Y = 8,
    SINGA_RECURRENT_DY = 9,
    SINGA_RECURRENT_DH = 10,
    SINGA_RECURRENT_DC = 11
};
typedef struct singa_recurrent_parameters {
    singa_cell cell;
    int32_t reverse; /* from the last time to the first */
} singa_recurrent_parameters;

/* SPARSE_MATMUL: int64 offsets [M + 1], int64 columns [Z], values [Z], dense -> y
 * The first three are a matrix A [M, K] in compressed rows, where K is `column_count`; a row's
 * columns may repeat, and come in any order. y [M, N] = A dense [K, N] or, when `transposed`,
 * y [K, N] = A^T dense [M, N]. A column outside [0, K) is a fault, and so are offsets that do not
 * rise from 0 to Z. */
typedef struct singa_sparse_matmul_parameters {
    int64_t column_count;
    int64_t transposed;
} singa_sparse_matmul_parameters;

/* MTTKRP: a sparse tensor times the Khatri-Rao product of K dense factors.
 *     int32 rows [F], int32 offsets [F + 1], values [Z], addend? [I, R],
 *     int32 indices 0, factor 0 [I0, R], int32 indices 1, factor 1 [I1, R], ... -> y [I, R]
 * The Z nonzeros lie in F fibres. Fibre f has those from offsets[f] up to offsets[f + 1], which
 * share the row rows[f] of y and their rows of the first `shared_count` factors. So those factors
 * have indices [F], and the others, of which there is at least one, have indices [Z]:
 *     y[rows[f]] += (the product of the shared factor k [indices k [f]]) *
 *                   (the sum of values[z] * the product of the other factor k [indices k [z]])
 * elementwise, starting from the addend, which may be y itself, or else from 0. Floats are float32
 * or float64. Rows may repeat, and a fibre may be empty. It is a fault if the rows fall, if the
 * offsets do not rise from 0 to Z, or if a row or an index is outside its matrix. */
enum {
    SINGA_MTTKRP_ROWS = 0,
    SINGA_MTTKRP_OFFSETS = 1,
    SINGA_MTTKRP_VALUES = 2,
    SINGA_MTTKRP_ADDEND = 3,
    SINGA_MTTKRP_INDICES = 4, /* + 2 k */
    SINGA_MTTKRP_FACTOR = 5   /* + 2 k */
};
#define SINGA_MAX_MTTKRP_FACTORS 7
typedef struct singa_mttkrp_parameters {
    int64_t row_count;    /* I */
    int32_t factor_count; /* K */
    int32_t shared_count;
    int64_t piece_size; /* a hint: the nonzeros in one unit of parallel work; 0 leaves it open */
} singa_mttkrp_parameters;

/* ACTIVATION_GRADIENT: dy, x -> dx, all of one shape
 * dx = dy f'(x) for a finite x, where f is SILU, GELU or GELU_TANH. */
typedef struct singa_activation_gradient_parameters {
    singa_function function;
} singa_activation_gradient_parameters;

/* SOFTMAX:          x -> y
 * SOFTMAX_GRADIENT: dy, y -> dx */
typedef struct singa_softmax_parameters {
    int32_t axis;
    int32_t logarithm;
} singa_softmax_parameters;

/* CROSS_ENTROPY:          logits [N, C], int64 labels [N] -> loss [N]
 * CROSS_ENTROPY_GRADIENT: dloss [N], logits, labels -> dlogits
 * loss = logsumexp(row) - row[label]; loss and dloss have the dtype
 * singa_dtype_arithmetic(logits'). A row with the ignored label gives zeros. Any other label
 * outside [0, C) is a fault. */
typedef struct singa_cross_entropy_parameters {
    int64_t ignored_label;
} singa_cross_entropy_parameters;

/* An optimizer step updates `count` weights in place, with PyTorch's formulas:
 *     rate, scale?, skip?, step?, gradient 0, gradient 1, ...
 *         -> weight 0, weight 1, ..., first moment 0, ..., second moment 0, ...
 * The first four are scalars on the device, so that a plan can change them: the float32 learning
 * rate, a float32 factor on every gradient, a bool that cancels the step, and the int64 number of
 * this step, from 1. A weight's gradient and moments have its shape and dtype. */
enum {
    SINGA_INPUT_RATE = 0,
    SINGA_INPUT_SCALE = 1,
    SINGA_INPUT_SKIP = 2,
    SINGA_INPUT_STEP = 3,
    SINGA_INPUT_GRADIENTS = 4
};
#define SINGA_MAX_STEP_WEIGHTS 16

/* SGD_STEP has no step and no second moments, and first moments only when momentum is not 0. */
typedef struct singa_sgd_parameters {
    int32_t count;
    int32_t nesterov;
    double momentum;
    double weight_decay;
} singa_sgd_parameters;

typedef struct singa_adam_parameters {
    int32_t count;
    int32_t decoupled; /* AdamW */
    double beta1;
    double beta2;
    double epsilon;
    double weight_decay;
} singa_adam_parameters;

#endif
