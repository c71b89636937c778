/* Metrics over several batches, against plain loops. */
#include "fixture.h"

#include <math.h>

enum { ROWS = 120, BATCH = 20, WIDTH = 5, IGNORED = -100 };

/* Rows are drawn from a few, so that scores tie within rows and between them. No label is 3 or 4,
 * and class 4 is never predicted either. Some rows are ignored, and some hold a NaN. */
static float logits[ROWS][WIDTH];
static int64_t labels[ROWS];

static void draw_rows(void)
{
    enum { DISTINCT = 12 };
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < WIDTH - 1; column++)
            logits[row][column] =
                row < DISTINCT ? (float)tap_random_between(0, 2) : logits[row % DISTINCT][column];
        /* This gives each distinct row probabilities of its own. */
        logits[row][WIDTH - 1] = -1 - (float)(row % DISTINCT) / 7;
        labels[row] = row % 17 == 0 ? IGNORED : tap_random_between(0, 2);
    }
    logits[ROWS - 2][3] = 9;
    for (int row = 20; row < ROWS; row += 25)
        logits[row][tap_random_between(0, 2)] = NAN;
}

static double probability(int row, int wanted)
{
    double total = 0;
    for (int column = 0; column < WIDTH; column++)
        total += exp((double)logits[row][column]);
    return exp((double)logits[row][wanted]) / total;
}

/* The class in that place, by repeated selection, or -1 for a row with a NaN. */
static int class_in_place(int row, int place)
{
    bool taken[WIDTH] = {false};
    int best = -1;
    for (int round = 0; round <= place && !isnan(probability(row, 0)); round++) {
        best = -1;
        for (int column = 0; column < WIDTH; column++)
            if (!taken[column] && (best < 0 || logits[row][column] > logits[row][best]))
                best = column;
        taken[best] = true;
    }
    return best;
}

static singa_metrics *measured(bool replays)
{
    singa_metrics_options options = SINGA_METRICS_DEFAULTS;
    options.auc_rows = ROWS;
    singa_metrics *metrics = singa_metrics_for_classes(scope, WIDTH, &options);
    singa_tensor *x = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(2, BATCH / 2, WIDTH));
    singa_tensor *y = singa_zeros(scope, SINGA_INT64, SINGA_SHAPE(2, BATCH / 2));
    singa_metrics_add(scope, metrics, x, y);
    singa_metrics_reset(scope, metrics);

    singa_plan_options poisoned = SINGA_PLAN_DEFAULTS;
    poisoned.poison = true;
    singa_recording_begin(scope);
    singa_metrics_add(scope, metrics, x, y);
    singa_plan *plan = singa_recording_end(scope, &poisoned);
    for (int start = 0; start < ROWS; start += BATCH) {
        singa_write(scope, x, logits[start], BATCH * sizeof logits[0]);
        singa_write(scope, y, &labels[start], BATCH * sizeof labels[0]);
        if (replays)
            singa_replay(scope, plan);
        else
            singa_metrics_add(scope, metrics, x, y);
    }
    singa_plan_destroy(plan);
    return metrics;
}

static void check_top_k(const singa_metrics *metrics)
{
    double hits = 0;
    for (int k = 1; k <= WIDTH + 1; k++) {
        double counted = 0;
        for (int row = 0; row < ROWS; row++) {
            counted += labels[row] != IGNORED;
            hits += k <= WIDTH && class_in_place(row, k - 1) == labels[row];
        }
        CHECK_NEAR(singa_metrics_accuracy(scope, metrics, k), hits / counted, 0);
    }
}

struct counts {
    double correct;
    double predicted;
    double labelled;
};

/* Checks the three, and adds them to `sums`. */
static void check_shares(const singa_metrics *metrics, int which, struct counts counts,
                         double *sums)
{
    double precision = counts.predicted > 0 ? counts.correct / counts.predicted : 0;
    double recall = counts.labelled > 0 ? counts.correct / counts.labelled : 0;
    double f1 = counts.correct > 0 ? 2 * precision * recall / (precision + recall) : 0;
    CHECK_NEAR(singa_metrics_precision(scope, metrics, which), precision, 0);
    CHECK_NEAR(singa_metrics_recall(scope, metrics, which), recall, 0);
    CHECK_NEAR(singa_metrics_f1(scope, metrics, which), f1, 1e-15);
    sums[0] += precision;
    sums[1] += recall;
    sums[2] += f1;
}

static void check_counts(const singa_metrics *metrics)
{
    struct counts each[WIDTH] = {0};
    struct counts all = {0};
    struct values confusion = {.count = (int64_t)WIDTH * WIDTH};
    for (int row = 0; row < ROWS; row++) {
        int prediction = class_in_place(row, 0);
        if (labels[row] == IGNORED)
            continue;
        each[labels[row]].labelled++;
        all.labelled++;
        if (prediction < 0)
            continue;
        confusion.at[labels[row] * WIDTH + prediction]++;
        each[prediction].predicted++;
        each[prediction].correct += prediction == labels[row];
        all.predicted++;
        all.correct += prediction == labels[row];
    }
    CHECK_VALUES(singa_metrics_confusion(scope, metrics), &confusion, 0);
    double sums[3] = {0};
    for (int wanted = 0; wanted < WIDTH; wanted++)
        check_shares(metrics, wanted, each[wanted], sums);
    CHECK_NEAR(singa_metrics_precision(scope, metrics, SINGA_AVERAGE_MACRO), sums[0] / 4, 1e-15);
    CHECK_NEAR(singa_metrics_recall(scope, metrics, SINGA_AVERAGE_MACRO), sums[1] / 4, 1e-15);
    CHECK_NEAR(singa_metrics_f1(scope, metrics, SINGA_AVERAGE_MACRO), sums[2] / 4, 1e-15);
    check_shares(metrics, SINGA_AVERAGE_MICRO, all, sums);
}

static void check_auc(const singa_metrics *metrics)
{
    double sum = 0;
    for (int wanted = 0; wanted < WIDTH; wanted++) {
        double pairs = 0;
        double in_order = 0;
        for (int positive = 0; positive < ROWS; positive++) {
            for (int other = 0; labels[positive] == wanted && other < ROWS; other++) {
                if (labels[other] == wanted || labels[other] == IGNORED)
                    continue;
                double lead = probability(positive, wanted) - probability(other, wanted);
                in_order += (lead > 0) + 0.5 * (lead == 0);
                pairs++;
            }
        }
        CHECK_NEAR(singa_metrics_auc(scope, metrics, wanted), in_order / pairs, 0);
        sum += wanted < 3 ? in_order / pairs : 0;
    }
    CHECK_NEAR(singa_metrics_auc(scope, metrics, SINGA_AVERAGE_MACRO), sum / 3, 1e-15);
}

static void class_metrics_match_plain_loops(void)
{
    for (int replays = 0; replays <= 1; replays++) {
        draw_rows();
        singa_metrics *metrics = measured(replays);
        check_top_k(metrics);
        check_counts(metrics);
        check_auc(metrics);
        CHECK(isnan(singa_metrics_perplexity(scope, metrics)));
        singa_metrics_destroy(metrics);
    }
}

static void perplexity_is_over_the_labels_that_count(void)
{
    draw_rows();
    double sum = 0;
    double counted = 0;
    for (int row = 0; row < ROWS; row++) {
        if (isnan(probability(row, 0)))
            labels[row] = IGNORED;
        sum -= labels[row] == IGNORED ? 0 : log(probability(row, (int)labels[row]));
        counted += labels[row] != IGNORED;
    }
    singa_metrics *metrics = measured(false);
    CHECK_NEAR(singa_metrics_perplexity(scope, metrics), exp(sum / counted), 1e-5);
    singa_metrics_destroy(metrics);
}

static singa_tensor *floats(int64_t count, const float *values)
{
    return singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(count), values);
}

/* The probabilities of 50 and 60 are both 1, even in float64. */
static void one_logit_stands_for_two_classes(void)
{
    singa_tensor *x = singa_unsqueeze(scope, floats(6, (float[]){60, 50, 0, 0, -2, NAN}), 1);
    singa_tensor *y = floats(6, (float[]){1, 0, 1, 0, 0, 0});
    singa_tensor *integers = singa_cast(scope, y, SINGA_UINT8);
    singa_metrics_options options = SINGA_METRICS_DEFAULTS;
    options.auc_rows = 100;
    singa_metrics *metrics = singa_metrics_for_classes(scope, 2, &options);
    singa_metrics_add(scope, metrics, x, y);
    singa_metrics_add(scope, metrics, singa_squeeze(scope, x, 1), integers);
    CHECK_VALUES(singa_metrics_confusion(scope, metrics), (&(struct values){4, {4, 2, 2, 2}}), 0);
    CHECK_NEAR(singa_metrics_accuracy(scope, metrics, 1), 0.5, 0);
    CHECK_NEAR(singa_item(scope, singa_accuracy(scope, x, integers)), 0.5, 0);
    CHECK_NEAR(singa_metrics_auc(scope, metrics, 1), (3 + 1.5) / 8, 0);
    CHECK_NEAR(singa_metrics_auc(scope, metrics, 0), (3 + 1.5) / 8, 0);
    singa_metrics_destroy(metrics);
}

/* The first column's mean is 1e9 times its spread. */
static void regression_metrics_match_two_passes(void)
{
    double targets[ROWS][2];
    double outputs[ROWS][2];
    double means[2] = {0};
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < 2; column++) {
            targets[row][column] = (column ? 0.1 * row : 1e9) + tap_random_real(-1, 1);
            outputs[row][column] = targets[row][column] + tap_random_real(-0.5, 1);
            means[column] += targets[row][column] / ROWS;
        }
    }
    singa_metrics *metrics = singa_metrics_for_regression(scope, 2);
    for (int start = 0, size = 0; start < ROWS; start += size++)
        singa_metrics_add(
            scope, metrics,
            singa_tensor_from(scope, SINGA_FLOAT64, SINGA_SHAPE(size, 2), outputs[start]),
            singa_tensor_from(scope, SINGA_FLOAT64, SINGA_SHAPE(size, 2), targets[start]));
    double errors[2] = {0};
    double spreads[2] = {0};
    for (int column = 0; column < 2; column++) {
        for (int row = 0; row < ROWS; row++) {
            errors[column] += pow(outputs[row][column] - targets[row][column], 2);
            spreads[column] += pow(targets[row][column] - means[column], 2);
        }
        CHECK_NEAR(singa_metrics_rmse(scope, metrics, column), sqrt(errors[column] / ROWS), 1e-14);
        CHECK_NEAR(singa_metrics_r2(scope, metrics, column), 1 - errors[column] / spreads[column],
                   1e-6);
    }
    CHECK_NEAR(singa_metrics_rmse(scope, metrics, SINGA_AVERAGE_MACRO),
               (sqrt(errors[0] / ROWS) + sqrt(errors[1] / ROWS)) / 2, 1e-14);
    CHECK_NEAR(singa_metrics_rmse(scope, metrics, SINGA_AVERAGE_MICRO),
               sqrt((errors[0] + errors[1]) / (2 * ROWS)), 1e-14);
    CHECK_NEAR(singa_metrics_r2(scope, metrics, SINGA_AVERAGE_MACRO),
               1 - (errors[0] / spreads[0] + errors[1] / spreads[1]) / 2, 1e-6);
    CHECK_NEAR(singa_metrics_r2(scope, metrics, SINGA_AVERAGE_MICRO),
               1 - (errors[0] + errors[1]) / (spreads[0] + spreads[1]), 1e-6);
    singa_metrics_destroy(metrics);
}

static void r2_of_targets_that_never_vary(void)
{
    singa_metrics *metrics = singa_metrics_for_regression(scope, 1);
    CHECK(isnan(singa_metrics_r2(scope, metrics, 0)) &&
          isnan(singa_metrics_rmse(scope, metrics, 0)));
    singa_tensor *targets = singa_full(scope, SINGA_FLOAT64, SINGA_SHAPE(7), 0.1);
    const double outputs[] = {0.1, 3, NAN};
    const double expected[] = {1, 0, NAN};
    for (int index = 0; index < 3; index++) {
        singa_metrics_add(scope, metrics,
                          singa_full(scope, SINGA_FLOAT64, SINGA_SHAPE(7, 1), outputs[index]),
                          targets);
        CHECK_NEAR(singa_metrics_r2(scope, metrics, 0), expected[index], 0);
    }
    singa_metrics_add(scope, metrics, random_tensor(SINGA_SHAPE(7, 2)), targets);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "[..., 1], not [7, 2] and [7]");
    singa_metrics_f1(scope, metrics, 0);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "F1 needs metrics from singa_metrics_for_classes");
    singa_metrics_destroy(metrics);
}

static void bad_requests_are_named_and_lose_no_counts(void)
{
    CHECK(!singa_metrics_for_classes(scope, 1, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "from 2 to 2^31 classes, not 1");
    singa_metrics_options options = SINGA_METRICS_DEFAULTS;
    options.confusion = false;
    options.auc_rows = 3;
    singa_metrics *metrics = singa_metrics_for_classes(scope, 3, &options);
    CHECK(isnan(singa_metrics_accuracy(scope, metrics, 1)) &&
          isnan(singa_metrics_f1(scope, metrics, 0)) &&
          isnan(singa_metrics_auc(scope, metrics, 0)));
    singa_tensor *x = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(4, 3));
    singa_tensor *y =
        singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(4), (int64_t[]){0, 0, 0, 1});
    singa_metrics_add(scope, metrics, x, y);

    singa_metrics_add(scope, metrics, x, singa_full_like(scope, y, 3));
    singa_sync(scope);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "a label is negative, or not below");
    singa_metrics_add(scope, metrics, random_tensor(SINGA_SHAPE(4, 2)), y);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT,
                "logits [..., 3] and integer labels [...], not [4, 2]");
    singa_metrics_auc(scope, metrics, 0);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "rows were added, but the metrics' auc_rows is 3");
    singa_metrics_confusion(scope, metrics);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "without a confusion matrix");
    singa_metrics_recall(scope, metrics, 3);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "recall: there is no class 3 among 3");
    singa_metrics_accuracy(scope, metrics, 0);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "k must be at least 1");
    CHECK_NEAR(singa_metrics_accuracy(scope, metrics, 1), 0.75, 0);
    singa_metrics_destroy(metrics);
}

int main(void)
{
    TEST(class_metrics_match_plain_loops);
    TEST(perplexity_is_over_the_labels_that_count);
    TEST(one_logit_stands_for_two_classes);
    TEST(regression_metrics_match_two_passes);
    TEST(r2_of_targets_that_never_vary);
    TEST(bad_requests_are_named_and_lose_no_counts);
    return tap_finish();
}
