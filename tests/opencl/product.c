/* Products whose shapes each reach one way of multiplying, against sums on the host. The argument
 * says which kernels the environment selects: cpu, gpu or clblast. methods.sh runs it. */
#include "../support/tap.h"

#include <singa/core.h>
#include <singa/ops.h>

#include <stdlib.h>
#include <string.h>

static singa_scope *scope;
static const char *kernels;

typedef struct matrix {
    float *values; /* row-major, whatever the tensor's layout */
    singa_tensor *tensor;
} matrix;

/* Small whole numbers, whose sums are exact in any order. */
static matrix draw_matrix(int64_t rows, int64_t columns, bool transposed)
{
    matrix made = {.values = malloc(2 * rows * columns * sizeof(float))};
    if (!made.values)
        abort();
    float *stored = made.values + rows * columns;
    for (int64_t index = 0; index < rows * columns; index++) {
        made.values[index] = (float)tap_random_between(-4, 4);
        stored[transposed ? index % columns * rows + index / columns : index] = made.values[index];
    }
    singa_shape shape = transposed ? SINGA_SHAPE(columns, rows) : SINGA_SHAPE(rows, columns);
    made.tensor = singa_tensor_from(scope, SINGA_FLOAT32, shape, stored);
    if (transposed)
        made.tensor = singa_permute(scope, made.tensor, SINGA_AXES(1, 0));
    return made;
}

static const char *implementation_of_matmul(void)
{
    for (size_t index = 0; singa_profile_at(scope, index); index++)
        if (strcmp(singa_profile_at(scope, index)->op, "matmul") == 0)
            return singa_profile_at(scope, index)->implementation;
    return "";
}

/* A linear layer has b transposed, and a bias. The other form has a transposed. */
static void check_product(int64_t rows, int64_t depth, int64_t columns, bool is_linear,
                          const char *implementation)
{
    matrix a = draw_matrix(rows, depth, !is_linear);
    matrix b = draw_matrix(depth, columns, is_linear);
    matrix bias = draw_matrix(1, columns, false);
    matrix found = draw_matrix(rows, columns, false);
    singa_profile_start(scope);
    singa_tensor *y =
        is_linear ? singa_linear(scope, a.tensor, singa_permute(scope, b.tensor, SINGA_AXES(1, 0)),
                                 singa_reshape(scope, bias.tensor, SINGA_SHAPE(columns)))
                  : singa_matmul(scope, a.tensor, b.tensor);
    singa_profile_stop(scope);
    CHECK_THAT(strcmp(implementation_of_matmul(), implementation) == 0, "%s ran instead of %s",
               implementation_of_matmul(), implementation);
    singa_read(scope, y, found.values, rows * columns * sizeof(float));
    CHECK_OK(scope);

    /* A large product is sampled, at a prime distance. */
    int64_t step = rows * depth * columns > 10000000 ? 97 : 1;
    for (int64_t index = 0; index < rows * columns && !tap_is_failing(); index += step) {
        float sum = is_linear ? bias.values[index % columns] : 0;
        for (int64_t k = 0; k < depth; k++)
            sum += a.values[index / columns * depth + k] * b.values[k * columns + index % columns];
        CHECK_NEAR(found.values[index], sum, 0);
    }
    free(a.values);
    free(b.values);
    free(bias.values);
    free(found.values);
}

static void a_small_result_splits_its_long_sum(void)
{
    if (strcmp(kernels, "gpu") == 0)
        check_product(35, 300, 37, true, "tiled-64x64-split");
    else
        check_product(35, 5000, 37, true, "blocked-split");
}

static void blocks_have_ragged_edges(void)
{
    check_product(203, 401, 277, true, "blocked");
    check_product(203, 401, 277, false, "blocked");
}

/* The first moves in aligned quads, and the second cannot. */
static void the_large_tile_has_ragged_edges(void)
{
    check_product(250, 20, 124, true, "tiled-128x128");
    check_product(249, 19, 123, true, "tiled-128x128");
}

static void few_columns_get_the_narrow_tile(void)
{
    check_product(250, 21, 30, false, "tiled-128x32");
}

/* CLBlast uses its temporary buffer from a size that depends on the device: 896^3 by default. */
static void clblast_multiplies_with_and_without_a_temporary_buffer(void)
{
    check_product(35, 300, 37, true, "clblast");
    check_product(901, 899, 905, false, "clblast");
}

/* One operand or the other is broadcast along each batch axis in turn, so that no two merge. */
static void four_batch_axes_stay_apart(void)
{
    const float left[] = {1, 2, 3, 4};
    const float right[] = {5, 6, 7, 8};
    singa_tensor *a = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(2, 1, 2, 1, 1, 1), left);
    singa_tensor *b = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(1, 2, 1, 2, 1, 1), right);
    float found[16] = {0};
    singa_read(scope, singa_matmul(scope, a, b), found, sizeof found);
    CHECK_OK(scope);
    for (int index = 0; index < 16; index++)
        CHECK_NEAR(found[index],
                   left[index / 8 * 2 + index / 2 % 2] * right[index / 4 % 2 * 2 + index % 2], 0);
}

int main(int count, char **arguments)
{
    kernels = count > 1 ? arguments[1] : "cpu";
    /* The choice of a tile depends on the number of compute units. */
    singa_set_threads(2);
    scope = singa_scope_create("opencl");
    if (strcmp(kernels, "clblast") == 0) {
        RUN(clblast_multiplies_with_and_without_a_temporary_buffer);
    } else if (strcmp(kernels, "gpu") == 0) {
        RUN(a_small_result_splits_its_long_sum);
        RUN(the_large_tile_has_ragged_edges);
        RUN(few_columns_get_the_narrow_tile);
    } else {
        RUN(a_small_result_splits_its_long_sum);
        RUN(blocks_have_ragged_edges);
        RUN(four_batch_axes_stay_apart);
    }
    singa_scope_destroy(scope);
    return tap_finish();
}
