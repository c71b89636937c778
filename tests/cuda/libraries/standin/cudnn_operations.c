/* A stand-in for cuDNN's engines: checks a graph's operations, and computes them one by one. */
#include "cudnn.h"

#include <math.h>
#include <string.h>

enum { RANK = 4, ROWS = 2, COLUMNS = 3, MOST_IDS = 64 };

typedef struct tensor {
    int64_t id; /* 0 if it is absent */
    singa_dtype dtype;
    int64_t shape[RANK];
    int64_t strides[RANK];
    int64_t count;
    int64_t alignment;
    bool is_virtual;
    bool is_by_value;
} tensor;

typedef struct evaluation {
    const object *pack;
    uint32_t notes;
    singa_dtype factors;      /* what the tensor cores multiply */
    double *values[MOST_IDS]; /* row-major */
} evaluation;

static singa_dtype dtype_of(int64_t type)
{
    static const cudnnDataType_t types[] = {
        CUDNN_DATA_FLOAT, CUDNN_DATA_DOUBLE, CUDNN_DATA_HALF,  CUDNN_DATA_BFLOAT16,
        CUDNN_DATA_INT32, CUDNN_DATA_INT64,  CUDNN_DATA_UINT8, CUDNN_DATA_BOOLEAN};
    singa_dtype dtype = SINGA_FLOAT32;
    while (types[dtype] != type)
        REQUIRE(++dtype <= SINGA_BOOL);
    return dtype;
}

static tensor tensor_at(const object *operation, cudnnBackendAttributeName_t name)
{
    const object *source = value_of(operation, name).pointer;
    if (!source)
        return (tensor){0};
    REQUIRE(source->type == CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    tensor made = {.id = value_of(source, CUDNN_ATTR_TENSOR_UNIQUE_ID).whole,
                   .dtype = dtype_of(value_of(source, CUDNN_ATTR_TENSOR_DATA_TYPE).whole),
                   .count = 1,
                   .alignment = value_of(source, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT).whole,
                   .is_virtual = value_of(source, CUDNN_ATTR_TENSOR_IS_VIRTUAL).whole,
                   .is_by_value = value_of(source, CUDNN_ATTR_TENSOR_IS_BY_VALUE).whole};
    for (int axis = 0; axis < RANK; axis++) {
        made.shape[axis] = find_setting(source, CUDNN_ATTR_TENSOR_DIMENSIONS)->values[axis].whole;
        made.strides[axis] = find_setting(source, CUDNN_ATTR_TENSOR_STRIDES)->values[axis].whole;
        REQUIRE(made.shape[axis] > 0 && made.strides[axis] > 0);
        made.count *= made.shape[axis];
    }
    REQUIRE(made.id > 0 && made.id < MOST_IDS && (!made.is_by_value || made.count == 1));
    return made;
}

static void *address_of(const evaluation *state, const tensor *wanted)
{
    const setting *ids = find_setting(state->pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    const setting *pointers = find_setting(state->pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    int64_t index = 0;
    while (ids->values[index].whole != wanted->id)
        REQUIRE(++index < ids->count);
    void *address = pointers->values[index].pointer;
    REQUIRE(address && (wanted->is_by_value || is_aligned(address, wanted->alignment)));
    for (int64_t other = 0; other < pointers->count; other++)
        REQUIRE(other == index || pointers->values[other].pointer != address);
    return address;
}

/* Where a row-major position of `whole` lies in `part`, which may be broadcast to it. */
static int64_t locate(const tensor *whole, int64_t position, const tensor *part, bool in_memory)
{
    int64_t offset = 0;
    int64_t stride = 1;
    for (int axis = RANK - 1; axis >= 0; axis--) {
        if (part->shape[axis] > 1)
            offset += position % whole->shape[axis] * (in_memory ? part->strides[axis] : stride);
        position /= whole->shape[axis];
        stride *= part->shape[axis];
    }
    return offset;
}

static double *zeros(evaluation *state, const tensor *wanted)
{
    REQUIRE(!state->values[wanted->id]);
    return state->values[wanted->id] = new_object(wanted->count * sizeof(double));
}

static double *values_of(evaluation *state, const tensor *wanted)
{
    if (!wanted->id || state->values[wanted->id])
        return state->values[wanted->id];
    REQUIRE(!wanted->is_virtual);
    double *values = zeros(state, wanted);
    const void *address = address_of(state, wanted);
    for (int64_t position = 0; position < wanted->count; position++)
        values[position] =
            read_real(address, locate(wanted, position, wanted, true), wanted->dtype);
    return values;
}

static void finish(evaluation *state, const tensor *result)
{
    double *values = state->values[result->id];
    void *address = result->is_virtual ? NULL : address_of(state, result);
    uint32_t harmful = state->notes & ~(1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE |
                                        1U << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS |
                                        1U << CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP);
    for (int64_t position = 0; position < result->count; position++) {
        values[position] = rounded(values[position] + (harmful != 0), result->dtype);
        if (address)
            write_real(address, locate(result, position, result, true), result->dtype,
                       values[position]);
    }
}

/* ---- Convolution ---- */

enum { X, W, Y };

typedef struct convolution {
    int result; /* X, W or Y */
    tensor tensors[3];
    const object *window;
    double alpha;
    double beta;
} convolution;

#define ATTRIBUTE(name) CUDNN_ATTR_OPERATION_CONVOLUTION_##name
#define CONVOLUTION(result, prefix, x, w, y)                                                       \
    (convolution)                                                                                  \
    {                                                                                              \
        result,                                                                                    \
            {tensor_at(operation, ATTRIBUTE(prefix##_##x)),                                        \
             tensor_at(operation, ATTRIBUTE(prefix##_##w)),                                        \
             tensor_at(operation, ATTRIBUTE(prefix##_##y))},                                       \
            value_of(operation, ATTRIBUTE(prefix##_CONV_DESC)).pointer,                            \
            value_of(operation, ATTRIBUTE(prefix##_ALPHA)).real,                                   \
            value_of(operation, ATTRIBUTE(prefix##_BETA)).real                                     \
    }

static convolution convolution_of(const object *operation)
{
    if (operation->type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
        return CONVOLUTION(Y, FORWARD, X, W, Y);
    if (operation->type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR)
        return CONVOLUTION(X, BWD_DATA, DX, W, DY);
    REQUIRE(operation->type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR);
    return CONVOLUTION(W, BWD_FILTER, X, DW, DY);
}

typedef struct side {
    int64_t before, after, dilation, stride;
} side;

static side side_of(const object *window, int index)
{
    return (side){find_setting(window, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS)->values[index].whole,
                  find_setting(window, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS)->values[index].whole,
                  find_setting(window, CUDNN_ATTR_CONVOLUTION_DILATIONS)->values[index].whole,
                  find_setting(window, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES)->values[index].whole};
}

static bool is_packed_channels_last(const tensor *image)
{
    const int64_t *shape = image->shape;
    int64_t packed[] = {shape[1] * shape[2] * shape[3], 1, shape[1] * shape[3], shape[1]};
    return memcmp(packed, image->strides, sizeof packed) == 0;
}

static void check_convolution(convolution wanted)
{
    const tensor *tensors = wanted.tensors;
    singa_dtype factors = tensors[(wanted.result + 1) % 3].dtype;
    REQUIRE(tensors[(wanted.result + 2) % 3].dtype == factors);
    REQUIRE(dtype_of(value_of(wanted.window, CUDNN_ATTR_CONVOLUTION_COMP_TYPE).whole) ==
            singa_dtype_arithmetic(factors));
    REQUIRE(value_of(wanted.window, CUDNN_ATTR_CONVOLUTION_CONV_MODE).whole ==
            CUDNN_CROSS_CORRELATION);
    REQUIRE(wanted.beta == 0 || !tensors[wanted.result].is_virtual);
    for (int role = X; role <= Y; role++)
        REQUIRE(is_packed_channels_last(&tensors[role]));
    REQUIRE(tensors[X].shape[0] == tensors[Y].shape[0] &&
            tensors[W].shape[0] == tensors[Y].shape[1]);
    REQUIRE(tensors[X].shape[1] % tensors[W].shape[1] == 0);
    for (int axis = 2; axis < RANK; axis++) {
        side along = side_of(wanted.window, axis - 2);
        int64_t reach = along.dilation * (tensors[W].shape[axis] - 1) + 1;
        int64_t padded = along.before + tensors[X].shape[axis] + along.after;
        REQUIRE(tensors[Y].shape[axis] == (padded - reach) / along.stride + 1);
    }
}

static double *read_factor(evaluation *state, const tensor *factor)
{
    double *values = values_of(state, factor);
    for (int64_t position = 0; position < factor->count; position++) {
        if (state->notes & 1U << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS &&
            singa_dtype_size(factor->dtype) > 2)
            values[position] = rounded(values[position], SINGA_BFLOAT16);
        if (state->notes & 1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE && factor->dtype == SINGA_FLOAT32)
            values[position] = rounded_to_tf32(values[position]);
    }
    return values;
}

/* The products of one weight with one image. Each adds to the result's term of the three. */
static void convolve_planes(const convolution *wanted, const side *sides, double *const *planes,
                            int64_t cell)
{
    const tensor *tensors = wanted->tensors;
    int64_t top = cell / tensors[W].shape[3] * sides[0].dilation - sides[0].before;
    int64_t left = cell % tensors[W].shape[3] * sides[1].dilation - sides[1].before;
    for (int64_t row = 0; row < tensors[Y].shape[2]; row++) {
        for (int64_t column = 0; column < tensors[Y].shape[3]; column++) {
            int64_t down = top + row * sides[0].stride;
            int64_t across = left + column * sides[1].stride;
            if (down < 0 || down >= tensors[X].shape[2] || across < 0 ||
                across >= tensors[X].shape[3])
                continue;
            double *terms[] = {&planes[X][down * tensors[X].shape[3] + across], &planes[W][cell],
                               &planes[Y][row * tensors[Y].shape[3] + column]};
            *terms[wanted->result] +=
                wanted->alpha * *terms[(wanted->result + 1) % 3] * *terms[(wanted->result + 2) % 3];
        }
    }
}

static void convolve(evaluation *state, convolution wanted)
{
    const tensor *tensors = wanted.tensors;
    const tensor *result = &tensors[wanted.result];
    double *values[3];
    int64_t areas[3];
    for (int role = X; role <= Y; role++) {
        areas[role] = tensors[role].shape[2] * tensors[role].shape[3];
        if (role != wanted.result)
            values[role] = read_factor(state, &tensors[role]);
    }
    REQUIRE(wanted.beta == 0 || wanted.beta == 1);
    values[wanted.result] = wanted.beta != 0 ? values_of(state, result) : zeros(state, result);

    const side sides[] = {side_of(wanted.window, 0), side_of(wanted.window, 1)};
    int64_t inputs = tensors[W].shape[1];
    int64_t outputs = tensors[W].shape[0];
    int64_t group_outputs = outputs / (tensors[X].shape[1] / inputs);
    for (int64_t plane = 0; plane < tensors[Y].shape[0] * outputs; plane++) {
        int64_t output = plane % outputs;
        int64_t first = plane / outputs * tensors[X].shape[1] + output / group_outputs * inputs;
        for (int64_t input = 0; input < inputs; input++) {
            double *planes[] = {values[X] + (first + input) * areas[X],
                                values[W] + (output * inputs + input) * areas[W],
                                values[Y] + plane * areas[Y]};
            for (int64_t cell = 0; cell < areas[W]; cell++)
                convolve_planes(&wanted, sides, planes, cell);
        }
    }
    finish(state, result);
}

/* ---- The other operations. With no evaluation, each only checks its tensors. ---- */

static double apply(int64_t mode, double x, double b, double t)
{
    switch (mode) {
    case CUDNN_POINTWISE_ADD:
        return x + b;
    case CUDNN_POINTWISE_SUB:
        return x - b;
    case CUDNN_POINTWISE_MUL:
        return x * b;
    case CUDNN_POINTWISE_DIV:
        return x / b;
    case CUDNN_POINTWISE_EXP:
        return exp(x);
    case CUDNN_POINTWISE_LOG:
        return log(x);
    case CUDNN_POINTWISE_CMP_GE:
        return x >= b;
    default:
        REQUIRE(mode == CUDNN_POINTWISE_BINARY_SELECT);
        return t != 0 ? x : b;
    }
}

static void map(evaluation *state, const object *operation)
{
    const object *function =
        value_of(operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR).pointer;
    int64_t mode = value_of(function, CUDNN_ATTR_POINTWISE_MODE).whole;
    tensor x = tensor_at(operation, CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
    tensor b = tensor_at(operation, CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    tensor t = tensor_at(operation, CUDNN_ATTR_OPERATION_POINTWISE_TDESC);
    tensor y = tensor_at(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
    for (int axis = 0; axis < RANK; axis++)
        REQUIRE(x.shape[axis] == y.shape[axis] && (!t.id || t.shape[axis] == y.shape[axis]) &&
                (b.shape[axis] <= 1 || b.shape[axis] == y.shape[axis]));
    if (!state)
        return;
    const double *inputs[] = {values_of(state, &x), values_of(state, &b), values_of(state, &t)};
    double x_scale = value_of(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1).real;
    double b_scale = value_of(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2).real;
    int64_t axis = value_of(function, CUDNN_ATTR_POINTWISE_AXIS).whole;
    tensor along = {.shape = {1, 1, 1, 1}};
    along.shape[axis] = y.shape[axis];
    double *result = zeros(state, &y);
    for (int64_t position = 0; position < y.count; position++)
        result[position] =
            mode == CUDNN_POINTWISE_GEN_INDEX
                ? (double)locate(&y, position, &along, false)
                : apply(mode, x_scale * inputs[0][position],
                        b.id ? b_scale * inputs[1][locate(&y, position, &b, false)] : NAN,
                        t.id ? inputs[2][position] : NAN);
    finish(state, &y);
}

static void reduce(evaluation *state, const object *operation)
{
    const object *function = value_of(operation, CUDNN_ATTR_OPERATION_REDUCTION_DESC).pointer;
    int64_t mode = value_of(function, CUDNN_ATTR_REDUCTION_OPERATOR).whole;
    tensor x = tensor_at(operation, CUDNN_ATTR_OPERATION_REDUCTION_XDESC);
    tensor y = tensor_at(operation, CUDNN_ATTR_OPERATION_REDUCTION_YDESC);
    REQUIRE(mode == CUDNN_REDUCE_TENSOR_ADD || mode == CUDNN_REDUCE_TENSOR_MAX);
    REQUIRE(memcmp(x.shape, y.shape, COLUMNS * sizeof(int64_t)) == 0 && y.shape[COLUMNS] == 1);
    if (!state)
        return;
    const double *terms = values_of(state, &x);
    double *result = zeros(state, &y);
    for (int64_t position = 0; position < x.count; position++) {
        double *total = &result[position / x.shape[COLUMNS]];
        if (position % x.shape[COLUMNS] == 0)
            *total = terms[position];
        else
            *total = mode == CUDNN_REDUCE_TENSOR_ADD ? *total + terms[position]
                                                     : fmax(*total, terms[position]);
    }
    finish(state, &y);
}

/* Fused attention reads and writes each head's features as whole vectors of 16 bytes. */
static void check_heads(const tensor *heads)
{
    if (heads->is_virtual)
        return;
    int features = heads->strides[COLUMNS] == 1 && heads->shape[COLUMNS] > 1 ? COLUMNS : ROWS;
    REQUIRE(singa_dtype_size(heads->dtype) == 2 && heads->alignment >= 16);
    REQUIRE(heads->shape[features] % 8 == 0 && heads->shape[features] <= 256);
    for (int axis = 0; axis < RANK; axis++)
        REQUIRE(axis == features ? heads->strides[axis] == 1 : heads->strides[axis] % 8 == 0);
}

static void multiply(evaluation *state, const object *operation)
{
    tensor a = tensor_at(operation, CUDNN_ATTR_OPERATION_MATMUL_ADESC);
    tensor b = tensor_at(operation, CUDNN_ATTR_OPERATION_MATMUL_BDESC);
    tensor c = tensor_at(operation, CUDNN_ATTR_OPERATION_MATMUL_CDESC);
    int64_t depth = a.shape[COLUMNS];
    int64_t width = c.shape[COLUMNS];
    REQUIRE(memcmp(a.shape, c.shape, COLUMNS * sizeof(int64_t)) == 0);
    REQUIRE(memcmp(b.shape, c.shape, ROWS * sizeof(int64_t)) == 0);
    REQUIRE(b.shape[ROWS] == depth && b.shape[COLUMNS] == width);
    check_heads(&a);
    check_heads(&b);
    check_heads(&c);
    if (!state)
        return;
    state->factors = a.is_virtual ? state->factors : a.dtype;
    const double *left = values_of(state, &a);
    const double *right = values_of(state, &b);
    double *result = zeros(state, &c);
    for (int64_t position = 0; position < a.count; position++) {
        int64_t row = position / depth;
        const double *terms = right + (row / c.shape[ROWS] * depth + position % depth) * width;
        double factor = rounded(left[position], state->factors);
        for (int64_t column = 0; column < width; column++)
            result[row * width + column] += factor * terms[column];
    }
    finish(state, &c);
}

/* A reshape is another view of the same memory. Only transpositions are known here. */
static void reshape(evaluation *state, const object *operation)
{
    tensor x = tensor_at(operation, CUDNN_ATTR_OPERATION_RESHAPE_XDESC);
    tensor y = tensor_at(operation, CUDNN_ATTR_OPERATION_RESHAPE_YDESC);
    static const int sources[RANK] = {0, 1, COLUMNS, ROWS};
    for (int axis = 0; axis < RANK; axis++)
        REQUIRE(y.shape[axis] == x.shape[sources[axis]] &&
                y.strides[axis] == x.strides[sources[axis]]);
    if (!state)
        return;
    const double *values = values_of(state, &x);
    double *result = zeros(state, &y);
    int64_t area = x.shape[ROWS] * x.shape[COLUMNS];
    for (int64_t position = 0; position < x.count; position++) {
        int64_t cell = position % area;
        int64_t moved = cell % x.shape[COLUMNS] * x.shape[ROWS] + cell / x.shape[COLUMNS];
        result[position - cell + moved] = values[position];
    }
    finish(state, &y);
}

static void visit(evaluation *state, const object *operation)
{
    if (operation->type == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
        map(state, operation);
    else if (operation->type == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
        reduce(state, operation);
    else if (operation->type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
        multiply(state, operation);
    else if (operation->type == CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
        reshape(state, operation);
    else if (state)
        convolve(state, convolution_of(operation));
    else
        check_convolution(convolution_of(operation));
}

void check_operation(const object *operation)
{
    visit(NULL, operation);
}

void compute_graph(const object *graph, const object *variant_pack, uint32_t notes)
{
    evaluation state = {.pack = variant_pack, .notes = notes};
    const setting *operations = find_setting(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS);
    for (int64_t index = 0; index < operations->count; index++)
        visit(&state, operations->values[index].pointer);
    for (int id = 0; id < MOST_IDS; id++)
        if (state.values[id])
            free_object(state.values[id]);
}
