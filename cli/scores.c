/* Scoring a model with the metrics that suit its targets. */
#include "scores.h"

#include "match.h"
#include "output_kind.h"

#include <singa/extend.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    TOP = 5,
    MAX_CONFUSED_CLASSES = 4096 /* the matrix grows as their square */
};

bool has_perplexity(const singa_dataset *data, const singa_recipe *recipe)
{
    bool is_smoothed = recipe->loss_options && recipe->loss_options->label_smoothing > 0;
    return tokens_in_sample(data) > 0 && !is_smoothed &&
           (!recipe->loss || is_loss_of_classes(recipe->loss));
}

score_sheet sheet_of_scores(const singa_scores *scores, bool perplexity)
{
    score_sheet sheet = {.samples = scores->samples};
    sheet_add(&sheet, "test_loss", "test loss", scores->loss);
    if (perplexity)
        sheet_add(&sheet, "test_perplexity", "perplexity", exp(scores->loss));
    sheet_add(&sheet, "test_accuracy", "test accuracy", scores->accuracy);
    return sheet;
}

/* The data may lack some of the model's classes, so the model is asked. */
static int64_t count_outputs(singa_scope *scope, const scoring *task)
{
    singa_shape shape = try_model(scope, task->model, task->data).shape;
    return shape.rank > 1 ? shape.sizes[shape.rank - 1] : 1;
}

/* A yes or no for each output. The accuracy covers those, but the metrics of classes do not. */
static bool has_several_labels(singa_scope *scope, const scoring *task)
{
    singa_shape output = try_model(scope, task->model, task->data).shape;
    return output.rank > 1 && output.sizes[output.rank - 1] > 1 &&
           has_target_for_each(output, singa_dataset_get_info(task->data)->target_shape);
}

static json_t *read_confusion(singa_scope *scope, const singa_metrics *metrics, int64_t classes)
{
    int64_t *counts = must(calloc(classes * classes, sizeof *counts));
    singa_read(scope, singa_metrics_confusion(scope, metrics), counts,
               classes * classes * sizeof *counts);
    json_t *rows = json_array();
    for (int64_t label = 0; label < classes; label++) {
        json_t *row = json_array();
        for (int64_t predicted = 0; predicted < classes; predicted++)
            json_push(row, json_integer(counts[label * classes + predicted]));
        json_push(rows, row);
    }
    free(counts);
    return rows;
}

static void measure_classes(singa_scope *scope, singa_trainer *trainer, const scoring *task,
                            score_sheet *sheet)
{
    int64_t outputs = count_outputs(scope, task);
    int64_t classes = MAX(outputs, 2);
    bool has_auc = classes == 2 && singa_dataset_get_info(task->data)->target_shape.rank == 0;
    if (task->confusion && classes > MAX_CONFUSED_CLASSES)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "--confusion shows up to %d classes, not %" PRId64,
                   MAX_CONFUSED_CLASSES, classes);
    singa_metrics_options options = SINGA_METRICS_DEFAULTS;
    options.confusion = task->confusion;
    options.auc_rows = has_auc ? sheet->samples : 0;
    singa_metrics *metrics = singa_metrics_for_classes(scope, classes, &options);
    singa_evaluate_metrics(scope, trainer, task->data, task->split, metrics);

    if (classes > TOP)
        sheet_add(sheet, "test_top5_accuracy", "top-5 accuracy",
                  singa_metrics_accuracy(scope, metrics, TOP));
    /* Of two classes, the second is the positive one. */
    int64_t which = classes == 2 ? 1 : SINGA_AVERAGE_MACRO;
    if (tokens_in_sample(task->data) == 0) {
        sheet_add(sheet, "test_precision", "precision",
                  singa_metrics_precision(scope, metrics, which));
        sheet_add(sheet, "test_recall", "recall", singa_metrics_recall(scope, metrics, which));
        sheet_add(sheet, "test_f1", "F1", singa_metrics_f1(scope, metrics, which));
    }
    if (has_auc)
        sheet_add(sheet, "test_auc", "AUC", singa_metrics_auc(scope, metrics, which));
    if (task->confusion && singa_scope_status(scope) == SINGA_OK)
        sheet->confusion = read_confusion(scope, metrics, classes);
    const singa_dataset_info *data = singa_dataset_get_info(task->data);
    sheet->class_names = data->class_names;
    sheet->name_count = data->class_names ? data->classes : 0;
    singa_metrics_destroy(metrics);
}

static void measure_values(singa_scope *scope, singa_trainer *trainer, const scoring *task,
                           score_sheet *sheet)
{
    singa_metrics *metrics = singa_metrics_for_regression(scope, count_outputs(scope, task));
    singa_evaluate_metrics(scope, trainer, task->data, task->split, metrics);
    double unit = singa_dataset_get_info(task->data)->target_deviation;
    sheet_add(sheet, "test_rmse", "RMSE",
              unit * singa_metrics_rmse(scope, metrics, SINGA_AVERAGE_MICRO));
    sheet_add(sheet, "test_r2", "R2", singa_metrics_r2(scope, metrics, SINGA_AVERAGE_MACRO));
    singa_metrics_destroy(metrics);
}

bool sheet_measure(singa_scope *scope, const scoring *task, score_sheet *sheet)
{
    const singa_recipe *recipe = task->recipe;
    singa_trainer *trainer = singa_trainer_create(scope, task->model, recipe);
    const singa_scores *scores = singa_evaluate(scope, trainer, task->data, task->split);
    if (scores) {
        *sheet = sheet_of_scores(scores, has_perplexity(task->data, recipe));
        bool has_classes = !isnan(scores->accuracy) && !has_several_labels(scope, task);
        bool has_values = singa_dataset_get_info(task->data)->classes == 0 &&
                          !is_loss_of_classes(recipe->loss) && !is_loss_of_bits(recipe->loss);
        if (has_classes)
            measure_classes(scope, trainer, task, sheet);
        else if (task->confusion)
            singa_fail(scope, SINGA_ERROR_ARGUMENT,
                       "--confusion needs targets that are classes, one at a time");
        else if (has_values)
            measure_values(scope, trainer, task, sheet);
    }
    singa_trainer_destroy(trainer);
    if (singa_scope_status(scope) == SINGA_OK)
        return true;
    json_decref(sheet->confusion);
    return false;
}
