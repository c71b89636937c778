/* The targets that mse takes, and the accuracy of one batch. */
#include "fixture.h"

#include <math.h>

static singa_tensor *labels_of(int64_t count, const int64_t *labels)
{
    return singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(count), labels);
}

static double mean_square(const struct values *output, const struct values *targets)
{
    double sum = 0;
    for (int index = 0; index < output->count; index++)
        sum += pow(output->at[index] - targets->at[index], 2);
    return sum / (double)output->count;
}

static void mse_and_its_gradient_match_the_reference(void)
{
    singa_tensor *output = random_tensor(SINGA_SHAPE(6, 1));
    singa_tensor *targets = random_tensor(SINGA_SHAPE(6));
    struct values y = values_of(output);
    struct values t = values_of(targets);
    singa_set_requires_grad(scope, output, true);
    singa_tensor *loss = singa_mse_loss(scope, output, targets, NULL);
    CHECK_NEAR(singa_item(scope, loss), mean_square(&y, &t), 1e-6);
    CHECK(same_bits(loss, singa_mse_loss(scope, output, singa_unsqueeze(scope, targets, 1), NULL)));

    singa_backward(scope, loss);
    for (int index = 0; index < 6; index++)
        y.at[index] = 2 * (y.at[index] - t.at[index]) / 6;
    CHECK_VALUES(singa_grad(output), &y, 1e-6);
}

static void mse_makes_classes_one_hot_and_never_broadcasts(void)
{
    singa_tensor *output = random_tensor(SINGA_SHAPE(2, 3));
    struct values y = values_of(output);
    struct values one_hot = {6, {0, 0, 1, 1, 0, 0}};
    CHECK_NEAR(
        singa_item(scope, singa_mse_loss(scope, output, labels_of(2, (int64_t[]){2, 0}), NULL)),
        mean_square(&y, &one_hot), 1e-6);
    CHECK(!singa_mse_loss(scope, output, random_tensor(SINGA_SHAPE(3)), NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "the targets [3] do not fit the output [2, 3]");
    singa_item(scope, singa_mse_loss(scope, output, labels_of(2, (int64_t[]){3, 0}), NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "are not all among 3 classes");
}

static void accuracy_matches_the_reference(void)
{
    enum { ROWS = 100, COLUMNS = 4 };
    singa_tensor *logits = random_tensor(SINGA_SHAPE(ROWS, COLUMNS));
    struct values x = values_of(logits);
    int64_t labels[ROWS];
    int correct = 0;
    for (int row = 0; row < ROWS; row++) {
        labels[row] = row < 20 ? -100 : tap_random_between(0, COLUMNS - 1);
        bool largest = labels[row] >= 0;
        for (int column = 0; largest && column < COLUMNS; column++)
            largest = x.at[row * COLUMNS + column] <= x.at[row * COLUMNS + labels[row]];
        correct += largest;
    }
    CHECK_NEAR(singa_item(scope, singa_accuracy(scope, logits, labels_of(ROWS, labels))),
               correct / 80.0, 0);
    CHECK(!singa_accuracy(scope, logits, labels_of(1, labels)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "one integer label a row");
}

static void a_row_with_a_nan_is_never_correct(void)
{
    const float rows[5][3] = {
        {NAN, NAN, NAN}, {0, NAN, 0}, {5, 0, NAN}, {0, 0, INFINITY}, {1, 0, 0},
    };
    singa_tensor *logits = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(5, 3), rows);
    singa_tensor *labels = labels_of(5, (int64_t[]){0, 1, 0, 2, 0});
    CHECK_NEAR(singa_item(scope, singa_accuracy(scope, logits, labels)), 0.4, 1e-7);
}

int main(void)
{
    TEST(mse_and_its_gradient_match_the_reference);
    TEST(mse_makes_classes_one_hot_and_never_broadcasts);
    TEST(accuracy_matches_the_reference);
    TEST(a_row_with_a_nan_is_never_correct);
    return tap_finish();
}
