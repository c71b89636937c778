/* The functions that move or choose elements, against index arithmetic. */
#include "common.h"

static array random_values(int least_rank)
{
    singa_dtype dtype = (singa_dtype)tap_random_between(SINGA_FLOAT32, SINGA_BOOL);
    return random_array(dtype, random_shape(least_rank, 4, 4), 0, dtype == SINGA_BOOL ? 1 : 9);
}

static void check_moved(singa_tensor *y, array expected, array x)
{
    CHECK_ARRAY(y, expected, 0);
    CHECK_EQUAL(singa_tensor_dtype(y), singa_tensor_dtype(x.tensor));
}

/* Where a padded position comes from, or -1 for the constant. */
static int64_t source_of(int64_t position, int64_t size, singa_pad_mode mode)
{
    if (position >= 0 && position < size)
        return position;
    if (mode == SINGA_PAD_REFLECT)
        return position < 0 ? -position : 2 * (size - 1) - position;
    if (mode == SINGA_PAD_REPLICATE)
        return position < 0 ? 0 : size - 1;
    return mode == SINGA_PAD_CIRCULAR ? (position + size) % size : -1;
}

static void pad_follows_its_mode(void)
{
    for (int trial = 0; trial < 4 * TRIALS; trial++) {
        singa_pad_mode mode = (singa_pad_mode)(trial % 4);
        array x = random_values(1);
        int64_t amounts[2 * SINGA_MAX_RANK] = {0};
        size_t count = 2 * (size_t)tap_random_between(0, x.shape.rank);
        singa_shape shape = x.shape;
        for (size_t side = 0; side < count; side++) {
            int axis = shape.rank - 1 - (int)(side / 2);
            int64_t most = x.shape.sizes[axis] - 1;
            amounts[side] = tap_random_between(mode == SINGA_PAD_CIRCULAR ? 0 : -most / 2, most);
            shape.sizes[axis] += amounts[side];
        }
        array y = new_array(shape);
        for (int64_t position = 0; position < y.count; position++) {
            singa_shape index = index_of(shape, position);
            bool inside = true;
            for (int axis = 0; axis < shape.rank; axis++) {
                int64_t before = amounts[2 * (size_t)(shape.rank - 1 - axis)];
                index.sizes[axis] =
                    source_of(index.sizes[axis] - before, x.shape.sizes[axis], mode);
                inside = inside && index.sizes[axis] >= 0;
            }
            y.values[position] = inside ? element(x, index) : 1;
        }
        check_moved(singa_pad(scope, x.tensor, amounts, count, mode, 1), y, x);
    }
    singa_tensor *x = VECTOR(SINGA_FLOAT32, 1, 2, 3, 4);
    CHECK_VALUES(singa_pad(scope, x, INTEGERS(-1, 2), 2, SINGA_PAD_CIRCULAR, 0), SINGA_SHAPE(5), 2,
                 3, 4, 2, 3);
}

static void split_gives_views(void)
{
    singa_tensor *x = strided(SINGA_INT32, SINGA_SHAPE(2, 4), VALUES(1, 2, 3, 4, 5, 6, 7, 8));
    singa_tensor *parts[3];
    singa_split(scope, x, -1, INTEGERS(1, 0, 3), 3, parts);
    CHECK_VALUES(parts[0], SINGA_SHAPE(2, 1), 1, 5);
    CHECK_ARRAY(parts[1], new_array(SINGA_SHAPE(2, 0)), 0);
    CHECK_VALUES(parts[2], SINGA_SHAPE(2, 3), 2, 3, 4, 6, 7, 8);
    singa_split(scope, x, 1, NULL, 2, parts);
    singa_assign(scope, parts[1], parts[0]);
    CHECK_VALUES(x, SINGA_SHAPE(2, 4), 1, 2, 1, 2, 5, 6, 5, 6);
    singa_split(scope, x, 1, NULL, 3, parts);
    REFUSED(parts[0], "split: axis 1 of [2, 4] does not make 3 parts of one size");
    singa_split(scope, x, 1, INTEGERS(5, -1), 2, parts);
    REFUSED(parts[1], "of the given sizes");
}

static void stack_adds_an_axis(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        array slabs[2] = {random_reals(random_shape(0, 3, 4))};
        slabs[1] = random_reals(slabs[0].shape);
        int axis = (int)tap_random_between(0, slabs[0].shape.rank);
        singa_tensor *y =
            singa_stack(scope, (singa_tensor *[]){slabs[0].tensor, slabs[1].tensor}, 2, axis);
        CHECK_EQUAL(singa_tensor_size(y, axis), 2);
        for (int index = 0; index < 2; index++)
            CHECK_ARRAY(singa_select(scope, y, axis, index), slabs[index], 0);
    }
}

static void tile_repeats(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        array x = random_values(0);
        singa_shape repeats = random_shape(0, 3, 3);
        singa_shape shape = {.rank = x.shape.rank > repeats.rank ? x.shape.rank : repeats.rank};
        for (int back = 1; back <= shape.rank; back++)
            shape.sizes[shape.rank - back] =
                (back <= x.shape.rank ? x.shape.sizes[x.shape.rank - back] : 1) *
                (back <= repeats.rank ? repeats.sizes[repeats.rank - back] : 1);
        array y = new_array(shape);
        for (int64_t position = 0; position < y.count; position++) {
            singa_shape index = index_of(shape, position);
            for (int back = 1; back <= x.shape.rank; back++)
                index.sizes[shape.rank - back] %= x.shape.sizes[x.shape.rank - back];
            y.values[position] = element(x, index);
        }
        check_moved(singa_tile(scope, x.tensor, repeats), y, x);
    }
}

static void flip_and_the_triangles_keep_the_shape(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        array x = random_values(2);
        int axis = random_axis(x.shape);
        int64_t diagonal = tap_random_between(-4, 4);
        array flipped = new_array(x.shape);
        array upper = new_array(x.shape);
        array lower = new_array(x.shape);
        for (int64_t position = 0; position < x.count; position++) {
            singa_shape index = index_of(x.shape, position);
            int64_t offset = index.sizes[index.rank - 1] - index.sizes[index.rank - 2];
            upper.values[position] = offset >= diagonal ? x.values[position] : 0;
            lower.values[position] = offset <= diagonal ? x.values[position] : 0;
            index.sizes[axis] = x.shape.sizes[axis] - 1 - index.sizes[axis];
            flipped.values[position] = element(x, index);
        }
        check_moved(singa_flip(scope, x.tensor, axis), flipped, x);
        check_moved(singa_triu(scope, x.tensor, diagonal), upper, x);
        check_moved(singa_tril(scope, x.tensor, diagonal), lower, x);
    }
}

static void eye_and_one_hot_place_ones(void)
{
    CHECK_VALUES(singa_eye(scope, SINGA_FLOAT16, 2, 3), SINGA_SHAPE(2, 3), 1, 0, 0, 0, 1, 0);
    for (int trial = 0; trial < TRIALS; trial++) {
        array labels = random_array(SINGA_UINT8, random_shape(0, 3, 4), 0, 4);
        singa_shape shape = labels.shape;
        shape.sizes[shape.rank++] = 5;
        array y = new_array(shape);
        for (int64_t position = 0; position < labels.count; position++)
            y.values[position * 5 + (int64_t)labels.values[position]] = 1;
        CHECK_ARRAY(singa_one_hot(scope, labels.tensor, 5), y, 0);
    }
}

static void topk_ranks_by_value_then_position(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        array x = random_values(1);
        int axis = random_axis(x.shape);
        bool largest = trial % 2;
        singa_shape shape = x.shape;
        shape.sizes[axis] = tap_random_between(0, shape.sizes[axis]);
        array values = new_array(shape);
        array places = new_array(shape);
        for (int64_t position = 0; position < x.count; position++) {
            singa_shape index = index_of(x.shape, position);
            int64_t place = index.sizes[axis];
            int64_t ahead = 0;
            for (index.sizes[axis] = 0; index.sizes[axis] < x.shape.sizes[axis];
                 index.sizes[axis]++) {
                double lead = (element(x, index) - x.values[position]) * (largest ? 1 : -1);
                ahead += lead > 0 || (lead == 0 && index.sizes[axis] < place);
            }
            index.sizes[axis] = ahead;
            if (ahead < shape.sizes[axis]) {
                values.values[position_of(shape, index)] = x.values[position];
                places.values[position_of(shape, index)] = (double)place;
            }
        }
        singa_tensor *positions;
        check_moved(singa_topk(scope, x.tensor, shape.sizes[axis], axis, largest, &positions),
                    values, x);
        CHECK_ARRAY(positions, places, 0);
    }
}

static void nonzero_and_masked_select_keep_the_order(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        array x = random_values(0);
        array mask = random_array(SINGA_BOOL, shrink_for_broadcast(x.shape), 0, 1);
        double *indices = new_array(SINGA_SHAPE(x.count, x.shape.rank)).values;
        double *chosen = new_array(x.shape).values;
        int64_t found = 0;
        int64_t kept = 0;
        for (int64_t position = 0; position < x.count; position++) {
            singa_shape index = index_of(x.shape, position);
            if (element(mask, index) != 0)
                chosen[kept++] = x.values[position];
            for (int axis = 0; axis < index.rank; axis++)
                indices[found * index.rank + axis] = (double)index.sizes[axis];
            found += x.values[position] != 0;
        }
        CHECK_ARRAY(singa_nonzero(scope, x.tensor),
                    array_of(SINGA_SHAPE(found, x.shape.rank), indices), 0);
        check_moved(singa_masked_select(scope, x.tensor, mask.tensor),
                    array_of(SINGA_SHAPE(kept), chosen), x);
    }
    CHECK_ARRAY(singa_nonzero(scope, ones(SINGA_SHAPE(3, 0))), new_array(SINGA_SHAPE(0, 2)), 0);
    CHECK_VALUES(singa_nonzero(scope, VECTOR(SINGA_FLOAT32, -0.0, NAN)), SINGA_SHAPE(1, 1), 1);
}

static void errors_name_the_function_and_the_shapes(void)
{
    singa_tensor *x = ones(SINGA_SHAPE(2, 3));
    singa_tensor *vector = VECTOR(SINGA_INT64, 0, 3);
    REFUSED(singa_pad(scope, x, INTEGERS(1), 1, SINGA_PAD_CONSTANT, 0), "pad: the amounts must be");
    REFUSED(singa_pad(scope, x, INTEGERS(3, 0), 2, SINGA_PAD_REFLECT, 0),
            "pad: axis 1 of [2, 3] by 3 and 0: 3 cells are too few");
    REFUSED(singa_pad(scope, x, INTEGERS(-2, -2), 2, SINGA_PAD_CONSTANT, 0), "crops more");
    REFUSED(singa_pad(scope, x, INTEGERS(INT64_MAX, 1), 2, SINGA_PAD_REPLICATE, 0), "too large");
    REFUSED(singa_stack(scope, (singa_tensor *[]){x, vector}, 2, 0),
            "stack: tensor 1 has the shape [2], but the first has [2, 3]");
    REFUSED(singa_tile(scope, x, SINGA_SHAPE(-1)), "tile: ");
    REFUSED(singa_tile(scope, x, SINGA_SHAPE(INT64_C(1) << 58)), "tile: ");
    REFUSED(singa_flip(scope, x, 2), "flip: the shape [2, 3] has no axis 2");
    REFUSED(singa_triu(scope, vector, 0), "triu: the shape [2] holds no matrix");
    REFUSED(singa_eye(scope, SINGA_BOOL, -1, 1), "eye: ");
    REFUSED(singa_one_hot(scope, vector, 3), "one_hot: the labels [2] are not all among 3 classes");
    REFUSED(singa_one_hot(scope, singa_neg(scope, vector), 4), "among 4 classes");
    REFUSED(singa_topk(scope, x, 4, 1, true, NULL), "topk: cannot take 4 from axis 1 of [2, 3]");
    REFUSED(singa_masked_select(scope, x, x), "masked_select: the mask is float32 [2, 3]");
}

int main(void)
{
    RUN_IN_SCOPE(pad_follows_its_mode);
    RUN_IN_SCOPE(split_gives_views);
    RUN_IN_SCOPE(stack_adds_an_axis);
    RUN_IN_SCOPE(tile_repeats);
    RUN_IN_SCOPE(flip_and_the_triangles_keep_the_shape);
    RUN_IN_SCOPE(eye_and_one_hot_place_ones);
    RUN_IN_SCOPE(topk_ranks_by_value_then_position);
    RUN_IN_SCOPE(nonzero_and_masked_select_keep_the_order);
    RUN_IN_SCOPE(errors_name_the_function_and_the_shapes);
    return tap_finish();
}
