/* Compares a layer's results and gradients with a reference's. */
#include "reference.h"

#include <string.h>

/* For float32 sums of a few dozen terms. */
static const double tolerance = 1e-4;
/* Short enough that crossing a ReLU's kink is a one-in-a-million event. */
static const double half_step = 1e-7;

subject begin_subject(singa_module *module)
{
    subject tested = {.module = module};
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(module, index)).name; index++) {
        singa_init_uniform(scope, member.tensor, -0.8, 0.8);
        tested.leaves[tested.leaf_count++] = read_array(member.tensor);
    }
    return tested;
}

array add_input(subject *tested, singa_shape shape)
{
    array input = random_array(SINGA_FLOAT32, shape, -1, 1);
    singa_set_requires_grad(scope, input.tensor, true);
    tested->leaves[tested->leaf_count++] = input;
    return input;
}

const double *parameter(const subject *tested, const char *name)
{
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(tested->module, index)).name; index++)
        if (strcmp(member.name, name) == 0)
            return tested->leaves[index].values;
    return NULL;
}

array affine(array x, const double *weight, const double *bias, int64_t outputs)
{
    singa_shape shape = x.shape;
    int64_t inputs = shape.sizes[shape.rank - 1];
    shape.sizes[shape.rank - 1] = outputs;
    array y = new_array(shape);
    for (int64_t position = 0; position < y.count; position++) {
        int64_t row = position / outputs;
        int64_t output = position % outputs;
        y.values[position] = bias ? bias[output] : 0;
        for (int64_t input = 0; input < inputs; input++)
            y.values[position] += x.values[row * inputs + input] * weight[output * inputs + input];
    }
    return y;
}

/* The loss is a random projection of all results. */
struct loss {
    const subject *tested;
    reference_function *reference;
    const void *details;
    array directions[MOST_RESULTS];
};

static double reference_loss(const struct loss *loss)
{
    array results[MOST_RESULTS] = {0};
    loss->reference(loss->tested, loss->details, results);
    double total = 0;
    for (int slot = 0; slot < MOST_RESULTS; slot++)
        for (int64_t position = 0; position < loss->directions[slot].count; position++)
            total += results[slot].values[position] * loss->directions[slot].values[position];
    return total;
}

static array differences(const struct loss *loss, array leaf)
{
    array slopes = new_array(leaf.shape);
    for (int64_t position = 0; position < leaf.count; position++) {
        double value = leaf.values[position];
        leaf.values[position] = value + half_step;
        double above = reference_loss(loss);
        leaf.values[position] = value - half_step;
        slopes.values[position] = (above - reference_loss(loss)) / (2 * half_step);
        leaf.values[position] = value;
    }
    return slopes;
}

void check_subject(subject *tested, singa_tensor *const results[MOST_RESULTS],
                   reference_function *reference, const void *details)
{
    struct loss loss = {.tested = tested, .reference = reference, .details = details};
    array expected[MOST_RESULTS] = {0};
    if (CHECK_OK(scope))
        reference(tested, details, expected);

    singa_tensor *total = singa_scalar(scope, 0);
    for (int slot = 0; slot < MOST_RESULTS && results[slot]; slot++) {
        CHECK_ARRAY(results[slot], expected[slot], tolerance);
        loss.directions[slot] = random_array(SINGA_FLOAT32, expected[slot].shape, -1, 1);
        singa_tensor *terms = singa_mul(scope, results[slot], loss.directions[slot].tensor);
        total = singa_add(scope, total, singa_sum(scope, terms, SINGA_ALL_AXES, false));
    }
    singa_backward(scope, total);
    for (int index = 0; index < tested->leaf_count && !tap_is_failing(); index++) {
        array leaf = tested->leaves[index];
        if (!CHECK_ARRAY(singa_grad(leaf.tensor), differences(&loss, leaf), tolerance))
            tap_note("in the gradient of leaf %d", index);
    }
    singa_module_destroy(tested->module);
}
