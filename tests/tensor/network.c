/* Norms, one-dimensional windows, adaptive pools, resizing and embeddings against plain loops. */
#include "common.h"

static const double TOLERANCE = 1e-12;

static void group_norm_standardises_each_group(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        singa_shape shape = random_shape(2, 4, 4);
        int64_t groups = tap_random_between(1, 3);
        shape.sizes[1] *= groups;
        array x = random_reals(shape);
        array weight = random_reals(SINGA_SHAPE(shape.sizes[1]));
        array bias = random_reals(weight.shape);
        array y = new_array(shape);
        int64_t length = x.count / shape.sizes[0] / groups;
        for (int64_t position = 0; position < x.count; position++) {
            const double *group = x.values + position / length * length;
            double mean = 0;
            double variance = 0;
            for (int64_t member = 0; member < length; member++)
                mean += group[member] / (double)length;
            for (int64_t member = 0; member < length; member++)
                variance += pow(group[member] - mean, 2) / (double)length;
            int64_t channel = index_of(shape, position).sizes[1];
            double standard = (x.values[position] - mean) / sqrt(variance + 0.01);
            y.values[position] = standard * weight.values[channel] + bias.values[channel];
        }
        CHECK_ARRAY(singa_group_norm(scope, x.tensor, groups, weight.tensor, bias.tensor, 0.01), y,
                    TOLERANCE);
    }
}

static void local_response_norm_sums_neighbours(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        array x = random_reals(random_shape(2, 4, 5));
        int64_t size = tap_random_between(1, 12);
        array y = new_array(x.shape);
        for (int64_t position = 0; position < x.count; position++) {
            singa_shape index = index_of(x.shape, position);
            int64_t first = index.sizes[1] - size / 2;
            double energy = 0;
            for (index.sizes[1] = first; index.sizes[1] < first + size; index.sizes[1]++)
                if (index.sizes[1] >= 0 && index.sizes[1] < x.shape.sizes[1])
                    energy += pow(element(x, index), 2);
            y.values[position] = x.values[position] / pow(2 + 0.3 * energy / (double)size, 0.75);
        }
        CHECK_ARRAY(singa_local_response_norm(scope, x.tensor, size, 0.3, 0.75, 2), y, TOLERANCE);
    }
}

/* One loop over the taps gives the convolution of x, and the transposed one of z. The second of
 * each pair of options is 0, which would be refused if it were read. */
static void convolutions_of_sequences_add_up_their_taps(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        singa_conv_options options = {.size = sizeof options,
                                      .stride = {tap_random_between(1, 3)},
                                      .dilation = {tap_random_between(1, 2)},
                                      .padding = {tap_random_between(0, 2)},
                                      .groups = 1};
        array x = random_reals(SINGA_SHAPE(2, 3, tap_random_between(5, 9)));
        array weight = random_reals(SINGA_SHAPE(2, 3, tap_random_between(1, 3)));
        int64_t room = x.shape.sizes[2] + 2 * options.padding[0] -
                       options.dilation[0] * (weight.shape.sizes[2] - 1) - 1;
        array y = new_array(SINGA_SHAPE(2, 2, room / options.stride[0] + 1));
        array z = random_reals(y.shape);
        array back = new_array(x.shape);
        for (int64_t out = 0; out < y.count; out++) {
            singa_shape at = index_of(y.shape, out);
            for (int64_t position = 0; position < weight.count; position++) {
                singa_shape tap = index_of(weight.shape, position);
                int64_t time = at.sizes[2] * options.stride[0] - options.padding[0] +
                               tap.sizes[2] * options.dilation[0];
                if (tap.sizes[0] != at.sizes[1] || time < 0 || time >= x.shape.sizes[2])
                    continue;
                int64_t in = position_of(x.shape, SINGA_SHAPE(at.sizes[0], tap.sizes[1], time));
                y.values[out] += weight.values[position] * x.values[in];
                back.values[in] += weight.values[position] * z.values[out];
            }
        }
        CHECK_ARRAY(singa_conv1d(scope, x.tensor, weight.tensor, NULL, &options), y, TOLERANCE);
        CHECK_ARRAY(singa_conv_transpose1d(scope, z.tensor, weight.tensor, NULL,
                                           room % options.stride[0], &options),
                    back, TOLERANCE);
    }
}

static void pools_of_sequences_cover_their_windows(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        int64_t kernel = tap_random_between(2, 4);
        int64_t stride = tap_random_between(1, 3);
        int64_t padding = tap_random_between(0, 1);
        singa_pooling_options options = {.size = sizeof options,
                                         .kernel = {kernel},
                                         .stride = {stride},
                                         .dilation = {1},
                                         .padding = {padding},
                                         .count_padding = true};
        int64_t length = tap_random_between(4, 9);
        array x = random_reals(SINGA_SHAPE(2, 3, length));
        array largest = new_array(SINGA_SHAPE(2, 3, (length + 2 * padding - kernel) / stride + 1));
        array mean = new_array(largest.shape);
        for (int64_t position = 0; position < mean.count; position++) {
            singa_shape index = index_of(mean.shape, position);
            int64_t first = index.sizes[2] * stride - padding;
            largest.values[position] = -INFINITY;
            for (index.sizes[2] = first; index.sizes[2] < first + kernel; index.sizes[2]++) {
                if (index.sizes[2] < 0 || index.sizes[2] >= length)
                    continue;
                largest.values[position] = fmax(largest.values[position], element(x, index));
                mean.values[position] += element(x, index) / (double)kernel;
            }
        }
        CHECK_ARRAY(singa_max_pool1d(scope, x.tensor, &options), largest, 0);
        CHECK_ARRAY(singa_avg_pool1d(scope, x.tensor, &options), mean, TOLERANCE);
    }
}

static array pool_by_overlap(array x, singa_shape shape, bool average)
{
    array y = new_array(shape);
    for (int64_t out = 0; out < y.count; out++) {
        singa_shape window = index_of(shape, out);
        double total = 0;
        double cells = 0;
        double largest = -INFINITY;
        for (int64_t in = 0; in < x.count; in++) {
            singa_shape cell = index_of(x.shape, in);
            bool overlaps = true;
            for (int axis = 0; axis < shape.rank; axis++) {
                int64_t offset =
                    cell.sizes[axis] * shape.sizes[axis] - window.sizes[axis] * x.shape.sizes[axis];
                overlaps = overlaps && offset > -shape.sizes[axis] && offset < x.shape.sizes[axis];
            }
            if (overlaps) {
                total += x.values[in];
                cells++;
                largest = fmax(largest, x.values[in]);
            }
        }
        y.values[out] = average ? total / cells : largest;
    }
    return y;
}

static void adaptive_pools_cover_what_they_overlap(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        array x =
            random_reals(SINGA_SHAPE(2, 2, tap_random_between(1, 8), tap_random_between(1, 8)));
        int64_t height = tap_random_between(1, 4);
        int64_t width = tap_random_between(1, 5);
        singa_shape shape = SINGA_SHAPE(2, 2, height, width);
        CHECK_ARRAY(singa_adaptive_max_pool2d(scope, x.tensor, height, width),
                    pool_by_overlap(x, shape, false), 0);
        CHECK_ARRAY(singa_adaptive_avg_pool2d(scope, x.tensor, height, width),
                    pool_by_overlap(x, shape, true), TOLERANCE);
        x = random_reals(random_shape(3, 3, 7));
        shape = SINGA_SHAPE(x.shape.sizes[0], x.shape.sizes[1], width);
        CHECK_ARRAY(singa_adaptive_max_pool1d(scope, x.tensor, width),
                    pool_by_overlap(x, shape, false), 0);
        CHECK_ARRAY(singa_adaptive_avg_pool1d(scope, x.tensor, width),
                    pool_by_overlap(x, shape, true), TOLERANCE);
    }
}

static void the_first_of_tied_cells_gets_the_gradient(void)
{
    singa_shape shape = SINGA_SHAPE(1, 1, 2, 3);
    singa_tensor *x = as_leaf(strided(SINGA_FLOAT32, shape, VALUES(0, 1, 1, 1, 1, 1)));
    CHECK_VALUES(gradient_of_sum(singa_adaptive_max_pool2d(scope, x, 1, 2), x), shape, 0, 2, 0, 0,
                 0, 0);
}

/* The weight of input cell `from` in output cell `to`. */
static double share_of(double from, double size, double to, double count, singa_resize_mode mode)
{
    if (mode == SINGA_RESIZE_NEAREST)
        return from == floor(to * size / count);
    double centre = (to + 0.5) * size / count - 0.5;
    if (mode == SINGA_RESIZE_LINEAR_ALIGNED)
        centre = to * (size - 1) / fmax(count - 1, 1);
    return fmax(0, 1 - fabs(from - fmin(fmax(centre, 0), size - 1)));
}

static void resize_weighs_the_nearest_cells(void)
{
    for (int trial = 0; trial < 2 * TRIALS; trial++) {
        singa_resize_mode mode = (singa_resize_mode)(trial % 3);
        array x = random_reals(random_shape(2, 3, 5));
        singa_shape sizes = random_shape(1, 2, 8);
        singa_shape shape = x.shape;
        for (int axis = 0; axis < sizes.rank; axis++)
            shape.sizes[shape.rank - sizes.rank + axis] = sizes.sizes[axis];
        array y = new_array(shape);
        for (int64_t pair = 0; pair < y.count * x.count; pair++) {
            singa_shape to = index_of(shape, pair / x.count);
            singa_shape from = index_of(x.shape, pair % x.count);
            double term = x.values[pair % x.count];
            for (int axis = 0; axis < shape.rank; axis++)
                term *= share_of((double)from.sizes[axis], (double)x.shape.sizes[axis],
                                 (double)to.sizes[axis], (double)shape.sizes[axis], mode);
            y.values[pair / x.count] += term;
        }
        CHECK_ARRAY(singa_resize(scope, x.tensor, sizes, mode), y, TOLERANCE);
    }
}

static void embedding_spares_the_padding_row(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        array weight = random_reals(SINGA_SHAPE(5, 3));
        array indices = random_array(SINGA_INT32, random_shape(0, 3, 4), 0, 4);
        int64_t padding = tap_random_between(-1, 4);
        singa_shape shape = indices.shape;
        shape.sizes[shape.rank++] = 3;
        array y = new_array(shape);
        array uses = new_array(weight.shape);
        for (int64_t position = 0; position < y.count; position++) {
            int64_t row = (int64_t)indices.values[position / 3];
            y.values[position] = weight.values[row * 3 + position % 3];
            uses.values[row * 3 + position % 3] += row != padding;
        }
        singa_tensor *rows =
            singa_embedding(scope, indices.tensor, as_leaf(weight.tensor), padding);
        CHECK_ARRAY(rows, y, 0);
        CHECK_ARRAY(gradient_of_sum(rows, weight.tensor), uses, 0);
    }
}

static void errors_name_the_function_and_the_shapes(void)
{
    singa_tensor *matrix = ones(SINGA_SHAPE(2, 6));
    singa_tensor *x = ones(SINGA_SHAPE(2, 6, 4));
    REFUSED(singa_group_norm(scope, x, 4, NULL, NULL, 0), "group_norm: the channels of [2, 6, 4]");
    REFUSED(singa_group_norm(scope, x, 2, matrix, NULL, 0), "group_norm: the weight [2, 6]");
    REFUSED(singa_local_response_norm(scope, x, 0, 1, 1, 1), "local_response_norm: the size is 0");
    REFUSED(singa_conv1d(scope, x, matrix, NULL, NULL), "conv1d: the weight must have 3 axes");
    REFUSED(singa_conv_transpose1d(scope, x, x, NULL, 0, NULL), "conv_transpose1d: ");
    REFUSED(singa_max_pool1d(scope, matrix, NULL), "max_pool1d: the input must have 3 axes");
    REFUSED(singa_adaptive_avg_pool2d(scope, x, 1, 1), "on 4 axes, but is float32 [2, 6, 4]");
    REFUSED(singa_adaptive_max_pool1d(scope, x, 0), "cannot pool [2, 6, 4] to [0]");
    REFUSED(singa_resize(scope, x, SINGA_SHAPE(0), SINGA_RESIZE_LINEAR), "resize: the last axes");
    REFUSED(singa_embedding(scope, x, matrix, 2), "embedding: the padding index 2 is no row of");
    REFUSED(singa_embedding(scope, x, matrix, -1), "must be integers");
    REFUSED(singa_selu(scope, NULL), "selu: a tensor argument is NULL");
    singa_embedding(scope, VECTOR(SINGA_INT64, 2), matrix, -1);
    singa_sync(scope);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "past the end of its axis");
}

int main(void)
{
    RUN_IN_SCOPE(group_norm_standardises_each_group);
    RUN_IN_SCOPE(local_response_norm_sums_neighbours);
    RUN_IN_SCOPE(convolutions_of_sequences_add_up_their_taps);
    RUN_IN_SCOPE(pools_of_sequences_cover_their_windows);
    RUN_IN_SCOPE(adaptive_pools_cover_what_they_overlap);
    RUN_IN_SCOPE(the_first_of_tied_cells_gets_the_gradient);
    RUN_IN_SCOPE(resize_weighs_the_nearest_cells);
    RUN_IN_SCOPE(embedding_spares_the_padding_row);
    RUN_IN_SCOPE(errors_name_the_function_and_the_shapes);
    return tap_finish();
}
