/* Tensors with random strides, and their values on the host. */
#include "arrays.h"

#include <stdlib.h>
#include <string.h>

singa_scope *scope;
conform_trial *choices;

static void (*current_test)(void);

static void run_current_test(void)
{
    scope = singa_scope_create(getenv("SINGA_BACKEND") ? NULL : "cpu");
    conform_trial trial = begin_trial(scope, tap_random());
    trial.large = trial.empty = trial.ties = trial.special = false;
    choices = &trial;
    if (CHECK_OK(scope)) {
        current_test();
        singa_sync(scope);
        CHECK_OK(scope);
    }
    end_trial(&trial);
    choices = NULL;
    singa_scope_destroy(scope);
}

void run_in_scope(const char *name, void (*test)(void))
{
    current_test = test;
    tap_run(name, run_current_test);
}

array new_array(singa_shape shape)
{
    int64_t count = count_of(shape);
    return (array){shape, count, allocate(choices, count, sizeof(double)), NULL};
}

array array_of(singa_shape shape, const double *values)
{
    array made = new_array(shape);
    memcpy(made.values, values, (size_t)made.count * sizeof *values);
    return made;
}

static operand *draw_operand(singa_dtype dtype, singa_shape shape)
{
    choices->tidy = one_in(choices, 4);
    axis_order order = one_in(choices, 3) ? CHANNELS_LAST : ROW_MAJOR;
    return draw_input(choices, (form){"x", dtype, shape, order, .distinct = true});
}

singa_tensor *strided(singa_dtype dtype, singa_shape shape, const double *values)
{
    operand *made = draw_operand(dtype, shape);
    for (int64_t position = 0; position < made->count; position++)
        made->values[position] = convert(exactly(values[position]), SINGA_FLOAT64, dtype);
    settle(made);
    return upload(choices, made);
}

array random_array(singa_dtype dtype, singa_shape shape, double low, double high)
{
    operand *drawn = draw_operand(dtype, shape);
    refill(choices, drawn, low, high);
    array made = new_array(shape);
    for (int64_t position = 0; position < made.count; position++)
        made.values[position] = drawn->values[position].real;
    made.tensor = upload(choices, drawn);
    return made;
}

array read_array(singa_tensor *tensor)
{
    array made = new_array(singa_tensor_shape(tensor));
    singa_dtype dtype = singa_tensor_dtype(tensor);
    size_t size = singa_dtype_size(dtype);
    void *bytes = allocate(choices, made.count, size);
    bool read = singa_read(scope, tensor, bytes, (size_t)made.count * size) == SINGA_OK;
    for (int64_t position = 0; position < made.count; position++)
        made.values[position] = read ? load_element(bytes, position, dtype).real : NAN;
    made.tensor = tensor;
    return made;
}

singa_shape random_shape(int least_rank, int most_rank, int64_t largest_size)
{
    singa_shape shape = {.rank = (int)tap_random_between(least_rank, most_rank)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.sizes[axis] = tap_random_between(1, largest_size);
    return shape;
}

singa_shape shrink_for_broadcast(singa_shape shape)
{
    int dropped = one_in(choices, 2) ? (int)tap_random_between(0, shape.rank) : 0;
    singa_shape shrunk = {.rank = shape.rank - dropped};
    for (int axis = 0; axis < shrunk.rank; axis++)
        shrunk.sizes[axis] = one_in(choices, 3) ? 1 : shape.sizes[dropped + axis];
    return shrunk;
}

int64_t position_of(singa_shape shape, singa_shape index)
{
    int64_t position = 0;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t entry = index.sizes[index.rank - shape.rank + axis];
        position = position * shape.sizes[axis] + (shape.sizes[axis] == 1 ? 0 : entry);
    }
    return position;
}

bool check_elements(const char *file, int line, const double *actual, array expected,
                    double tolerance)
{
    for (int64_t position = 0; position < expected.count; position++) {
        double value = expected.values[position];
        double allowed = isfinite(value) ? tolerance * fmax(1, fabs(value)) : 0;
        if (!tap_near(file, line, "an element", actual[position], value, allowed)) {
            tap_note("at %s of %s", singa_format_shape(index_of(expected.shape, position)).text,
                     singa_format_shape(expected.shape).text);
            return false;
        }
    }
    return true;
}

bool check_array(const char *file, int line, singa_tensor *tensor, array expected, double tolerance)
{
    array actual = read_array(tensor);
    if (singa_scope_status(scope) != SINGA_OK) {
        tap_check(file, line, false, "failed: %s", singa_scope_error(scope));
        singa_scope_clear_error(scope);
        return false;
    }
    singa_shape_text shape = singa_format_shape(actual.shape);
    singa_shape_text wanted = singa_format_shape(expected.shape);
    if (strcmp(shape.text, wanted.text) != 0)
        return tap_check(file, line, false, "the shape is %s, not %s", shape.text, wanted.text);
    return check_elements(file, line, actual.values, expected, tolerance);
}
