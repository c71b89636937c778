/* Windows, mel filters and Fourier transforms. The host works out their coefficients. */
#include "onnx/ops/tensor.h"

enum {
    MOST_COEFFICIENTS = 1 << 26, /* of a window or of mel filters */
    LONGEST_TRANSFORM = 1 << 13, /* it is a product with a matrix; audio frames are shorter */
};

/* A device may lack float64, so the host rounds the values if it can. */
static singa_tensor *from_doubles(singa_scope *scope, struct onnx_call *call, singa_dtype dtype,
                                  singa_shape shape, const double *values, int64_t count)
{
    if (singa_dtype_arithmetic(dtype) != SINGA_FLOAT32)
        return singa_cast(scope, singa_tensor_from(scope, SINGA_FLOAT64, shape, values), dtype);
    float *rounded = onnx_scratch(call, (size_t)count, sizeof *rounded);
    for (int64_t index = 0; rounded && index < count; index++)
        rounded[index] = (float)values[index];
    return singa_cast(scope, singa_tensor_from(scope, SINGA_FLOAT32, shape, rounded), dtype);
}

static bool check_length(singa_scope *scope, const char *what, int64_t length, int64_t most)
{
    if (length < 1 || length > most)
        invalid(scope, "%s is %" PRId64 ", but must be from 1 to %" PRId64, what, length, most);
    return !failed(scope);
}

/* ---- Windows: a - b cos(angle) + c cos(2 angle) ---- */

enum window { HANN, HAMMING, ROUNDED_HAMMING, BLACKMAN };

static const double window_terms[][3] = {
    [HANN] = {0.5, 0.5, 0},
    [HAMMING] = {25.0 / 46, 21.0 / 46, 0},
    [ROUNDED_HAMMING] = {0.54F, 0.46F, 0},
    [BLACKMAN] = {0.42, 0.5, 0.08},
};

static singa_tensor *run_window(singa_scope *scope, struct onnx_call *call)
{
    const struct onnx_node *node = call->node;
    int64_t size = onnx_input_integer(call, 0, 0);
    if (!check_length(scope, "the size", size, MOST_COEFFICIENTS))
        return NULL;
    const double *terms = window_terms[node->op->variant];
    double level = onnx_real(node, "alpha", terms[0]);
    double swing = onnx_real(node, "beta", terms[1]);
    double period = (double)(onnx_integer(node, "periodic", 1) ? size : size - 1);
    double *values = onnx_scratch(call, (size_t)size, sizeof *values);
    if (!values)
        return NULL;
    for (int64_t index = 0; index < size; index++) {
        double angle = 2 * M_PI * (double)index / period;
        values[index] = level - swing * cos(angle) + terms[2] * cos(2 * angle);
    }
    return from_doubles(scope, call, onnx_dtype(node, "output_datatype", SINGA_FLOAT32),
                        SINGA_SHAPE(size), values, size);
}

/* ---- Mel filters: triangles whose corners are evenly spaced in log(1 + hertz / 700) ---- */

static const double mel_knee_hertz = 700;

static double triangle(double bin, const double corners[3])
{
    if (bin == corners[1])
        return 1;
    if (bin <= corners[0] || bin >= corners[2])
        return 0;
    double foot = bin < corners[1] ? corners[0] : corners[2];
    return (bin - foot) / (corners[1] - foot);
}

static singa_tensor *run_mel_filters(singa_scope *scope, struct onnx_call *call)
{
    int64_t filters = onnx_input_integer(call, 0, 0);
    int64_t length = onnx_input_integer(call, 1, 0);
    double rate = onnx_input_real(call, 2, 0);
    double low = onnx_input_real(call, 3, 0);
    double high = onnx_input_real(call, 4, 0);
    int64_t bins = length / 2 + 1;
    if (!check_length(scope, "the transform's length", length, MOST_COEFFICIENTS) ||
        !check_length(scope, "the number of filters", filters, MOST_COEFFICIENTS / bins) ||
        !(rate > 0 && 0 <= low && low <= high && high <= rate / 2))
        return invalid(scope, "from %g to %g Hz is no band at %g samples a second", low, high,
                       rate);
    double *values = onnx_scratch(call, (size_t)(bins * filters), sizeof *values);
    if (!values)
        return NULL;

    /* The standard's spacing, which stops one step short of the upper edge. */
    double start = log1p(low / mel_knee_hertz);
    double step = (log1p(high / mel_knee_hertz) - start) / (double)(filters + 2);
    for (int64_t filter = 0; filter < filters; filter++) {
        double corners[3];
        for (int corner = 0; corner < 3; corner++) {
            double hertz = mel_knee_hertz * expm1(start + step * (double)(filter + corner));
            corners[corner] = floor((double)(length + 1) * hertz / rate);
        }
        for (int64_t bin = 0; bin < bins; bin++)
            values[bin * filters + filter] = triangle((double)bin, corners);
    }
    return from_doubles(scope, call, onnx_dtype(call->node, "output_datatype", SINGA_FLOAT32),
                        SINGA_SHAPE(bins, filters), values, bins * filters);
}

/* ---- Transforms, of signals [..., samples, parts] with a real and perhaps an imaginary part ----
 */

struct transform {
    int64_t length;
    bool inverse;
    bool one_sided; /* the spectrum is the first half of a real signal's */
};

/* [2, length, 2]: what a real and an imaginary 1 become, under each of the turns. */
static singa_tensor *rotations(singa_scope *scope, struct onnx_call *call, struct transform how,
                               singa_dtype dtype)
{
    double *values = onnx_scratch(call, (size_t)how.length, 4 * sizeof *values);
    if (!values)
        return NULL;
    for (int64_t turn = 0; turn < how.length; turn++) {
        double angle = (how.inverse ? 2 : -2) * M_PI * (double)turn / (double)how.length;
        /* Quarter turns are exact, so that what should vanish does. */
        bool is_quarter = 4 * turn % how.length == 0;
        double cosine = is_quarter ? round(cos(angle)) : cos(angle);
        double sine = is_quarter ? round(sin(angle)) : sin(angle);
        values[2 * turn] = cosine;
        values[2 * turn + 1] = sine;
        values[2 * (how.length + turn)] = -sine;
        values[2 * (how.length + turn) + 1] = cosine;
    }
    return from_doubles(scope, call, dtype, SINGA_SHAPE(2, how.length, 2), values, 4 * how.length);
}

/* Each bin of half a spectrum stands for its mirror image too, unless it is its own. */
static singa_tensor *with_mirror_images(singa_scope *scope, singa_tensor *x, int64_t length)
{
    singa_tensor *bins = aligned(scope, counting(scope, singa_tensor_size(x, -2)), 0, 2);
    singa_tensor *has_image = singa_fmod(scope, MUL(bins, NUMBER(2)), NUMBER(length));
    return WHERE(has_image, ADD(x, x), x);
}

static singa_tensor *transform(singa_scope *scope, struct onnx_call *call, singa_tensor *x,
                               struct transform how)
{
    int64_t parts = singa_tensor_size(x, -1);
    if (!check_length(scope, "the transform's length", how.length, LONGEST_TRANSFORM) ||
        !holds_floats(x) || parts < 1 || parts > 2)
        return invalid(scope, "the last axis of %s does not hold 1 or 2 floats", SHAPE_TEXT(x));
    int64_t half = how.length / 2 + 1;
    bool gives_real = how.one_sided && how.inverse;
    int64_t results = how.one_sided && !how.inverse ? half : how.length;
    x = as_arithmetic(scope, singa_slice(scope, x, -2, 0, gives_real ? half : how.length, 1));
    if (gives_real)
        x = with_mirror_images(scope, x, how.length);

    int64_t samples = singa_tensor_size(x, -2);
    singa_tensor *turns =
        MUL(aligned(scope, counting(scope, samples), 0, 2), counting(scope, results));
    turns = singa_flatten(scope, singa_fmod(scope, turns, NUMBER(how.length)), 0);
    singa_tensor *table = rotations(scope, call, how, singa_tensor_dtype(x));
    table =
        singa_slice(scope, singa_slice(scope, table, 0, 0, parts, 1), 2, 0, gives_real ? 1 : 2, 1);
    singa_tensor *matrix =
        singa_reshape(scope, singa_index_select(scope, table, 1, turns),
                      SINGA_SHAPE(parts, samples, results, singa_tensor_size(table, 2)));
    singa_tensor *y = singa_einsum(scope, "psrq,...sp->...rq", (singa_tensor *[]){matrix, x}, 2);
    return how.inverse ? DIV(y, NUMBER(how.length)) : y;
}

static singa_tensor *run_transform(singa_scope *scope, struct onnx_call *call)
{
    const struct onnx_node *node = call->node;
    singa_tensor *x = onnx_input(call, 0);
    int rank = singa_tensor_rank(x);
    int64_t given =
        node->opset < 20 ? onnx_integer(node, "axis", 1) : onnx_input_integer(call, 2, -2);
    int axis = onnx_axis(scope, given, rank);
    if (axis >= rank - 1)
        return invalid(scope, "axis %d of %s holds parts, not samples", axis, SHAPE_TEXT(x));
    struct transform how = {.inverse = onnx_integer(node, "inverse", 0),
                            .one_sided = onnx_integer(node, "onesided", 0)};
    int64_t size = singa_tensor_size(x, axis);
    how.length = onnx_input_integer(call, 1, how.inverse && how.one_sided ? 2 * (size - 1) : size);
    singa_tensor *y = transform(scope, call, singa_transpose(scope, x, axis, -2), how);
    return cast_like(scope, singa_transpose(scope, y, axis, -2), x);
}

static singa_tensor *run_short_transforms(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    singa_tensor *window = onnx_input(call, 2);
    int64_t size = singa_tensor_size(x, 1);
    int64_t step = onnx_input_integer(call, 1, 0);
    int64_t length = onnx_input_integer(call, 3, window ? singa_tensor_count(window) : size);
    if (singa_tensor_rank(x) != 3)
        return invalid(scope, "the signal %s is not [batch, samples, parts]", SHAPE_TEXT(x));
    if (!check_length(scope, "the step", step, INT64_MAX) ||
        !check_length(scope, "the frame's length", length, size))
        return NULL;

    singa_tensor *starts =
        singa_arange(scope, SINGA_INT64, 0, (double)(size - length + 1), (double)step);
    singa_tensor *index = ADD(aligned(scope, starts, 0, 2), counting(scope, length));
    singa_tensor *frames = singa_reshape(
        scope,
        singa_index_select(scope, as_arithmetic(scope, x), 1, singa_flatten(scope, index, 0)),
        SINGA_SHAPE(singa_tensor_size(x, 0), singa_tensor_count(starts), length,
                    singa_tensor_size(x, 2)));
    if (window)
        frames = MUL(frames, RESHAPE(window, length, 1));
    struct transform how = {length, .one_sided = onnx_integer(call->node, "onesided", 1)};
    return cast_like(scope, transform(scope, call, frames, how), x);
}

#define TYPE_RULE "output_datatype", ONNX_INTEGER, .is_type = true

static const struct onnx_rule window_rules[] = {{TYPE_RULE}, {FLAG("periodic")}, {0}};
static const struct onnx_rule transform_rules[] = {
    {FLAG("inverse")}, {FLAG("onesided")}, {"axis", ONNX_INTEGER, .until = 19}, {0}};
static const char transform_limits[] = "lengths over 8192";

const struct onnx_op onnx_signal_ops[] = {
    {"BlackmanWindow", run_window, "x", .since = 17, .rules = window_rules, .variant = BLACKMAN},
    {"HammingWindow", run_window, "x", .since = 17, .until = 28, .rules = window_rules,
     .variant = HAMMING},
    {"HammingWindow", run_window, "x", .since = 29,
     .rules =
         ONNX_RULES({TYPE_RULE}, {FLAG("periodic")}, {"alpha", ONNX_REAL}, {"beta", ONNX_REAL}),
     .variant = ROUNDED_HAMMING},
    {"HannWindow", run_window, "x", .since = 17, .rules = window_rules, .variant = HANN},
    {"MelWeightMatrix", run_mel_filters, "xxxxx", .since = 17, .rules = ONNX_RULES({TYPE_RULE})},
    {"DFT", run_transform, "xX", .since = 17, .until = 19, .rules = transform_rules,
     .limits = transform_limits},
    {"DFT", run_transform, "xXX", .since = 20, .rules = transform_rules,
     .limits = transform_limits},
    {"STFT", run_short_transforms, "xxXX", .since = 17, .rules = ONNX_RULES({FLAG("onesided")}),
     .limits = transform_limits},
    {0},
};
