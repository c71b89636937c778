/* BATCH_NORM and its gradient: two launches for the sums over the pixels, and one that uses them.
 */
#include "network.h"

extern const char network_batch_statistics_source[], network_batch_norm_source[],
    network_batch_norm_gradient_source[];

/* Views an image [N, C, ...] as [pixels, C]. The core makes channels-last any that is declined. */
static array as_pixels(recipe *plan, const array *image)
{
    array matrix = *image;
    for (int axis = 1; axis + 1 < image->rank; axis++)
        matrix = array_transpose(&matrix, axis, axis + 1);
    if (!array_flatten(&matrix, 0, image->rank - 1, &matrix))
        recipe_decline(plan, "an image's pixels are not evenly spaced, as when channels-last");
    return matrix;
}

static const array *optional_pixels(recipe *plan, const array *image, array *matrix)
{
    if (!image)
        return NULL;
    *matrix = as_pixels(plan, image);
    return matrix;
}

static void add_statistics(recipe *plan, const array *x, const array *mean, const array *variance)
{
    teams parts = form_teams(plan, &(line_operands){0, 1, {x}}, x->dtype, ACROSS | IN_PARTS);
    source *code = norm_source(plan, &parts, network_batch_statistics_source);
    array part_means = part_results(plan, &parts, mean);
    array part_squares = part_results(plan, &parts, mean);
    launch_teams(plan, code, "measure_parts", &parts,
                 &(line_operands){0, 3, {x, &part_means, &part_squares}});

    line_operands operands = {0, 5, {&part_means, &part_squares, x, mean, variance}};
    teams whole = form_teams(plan, &operands, x->dtype, ACROSS);
    launch_teams(plan, code, "merge_parts", &whole, &operands);
    pass_long(plan, parts.shape.length);
    pass_long(plan, parts.shape.part_length);
}

static void launch_on_pixels(recipe *plan, const char *file, const char *kernel,
                             const line_operands *operands, const singa_batch_norm_parameters *norm,
                             int rules)
{
    singa_dtype dtype = operands->of[0]->dtype;
    teams work = form_teams(plan, operands, dtype, ACROSS | IN_PARTS | rules);
    source *code = norm_source(plan, &work, file);
    launch_teams(plan, code, kernel, &work, operands);
    pass_value(plan, singa_dtype_arithmetic(dtype), norm->epsilon);
    recipe_name(plan, "channels-last");
}

void plan_batch_norm(recipe *plan, const call *request)
{
    const singa_batch_norm_parameters *norm = request->parameters;
    const array *const *inputs = request->inputs;
    array views[2];
    array x = as_pixels(plan, inputs[0]);
    array y = as_pixels(plan, request->outputs[0]);
    const array *residual = optional_pixels(plan, inputs[SINGA_INPUT_RESIDUAL], &views[0]);
    const array *gate = optional_pixels(plan, inputs[SINGA_INPUT_GATE], &views[1]);
    if (recipe_failed(plan))
        return;

    array weight = as_row(inputs[1]);
    array bias = as_row(inputs[SINGA_INPUT_BIAS]);
    array mean = as_row(norm->frozen ? inputs[SINGA_INPUT_MEAN] : request->outputs[1]);
    array variance = as_row(norm->frozen ? inputs[SINGA_INPUT_VARIANCE] : request->outputs[2]);
    if (!norm->frozen)
        add_statistics(plan, &x, &mean, &variance);
    norm_epilogue epilogue = begin_epilogue(plan, norm->activation, gate, &y);
    line_operands operands = {
        0,
        8,
        {&x, &epilogue.result, residual, epilogue.own_gate, &weight, &bias, &mean, &variance}};
    launch_on_pixels(plan, network_batch_norm_source, "batch_norm", &operands, norm,
                     epilogue.rules);
    end_epilogue(plan, &epilogue);
}

void plan_batch_norm_gradient(recipe *plan, const call *request)
{
    const singa_batch_norm_parameters *norm = request->parameters;
    const array *const *inputs = request->inputs;
    array view;
    array dy = as_pixels(plan, inputs[0]);
    array x = as_pixels(plan, inputs[1]);
    const array *gate = optional_pixels(plan, inputs[SINGA_INPUT_GRADIENT_GATE], &view);
    array dx = as_pixels(plan, request->outputs[0]);
    if (recipe_failed(plan))
        return;

    array weight = as_row(inputs[2]);
    array mean = as_row(inputs[3]);
    array variance = as_row(inputs[4]);
    array dweight = as_row(request->outputs[1]);
    array dbias = as_row(request->outputs[2]);
    line_operands operands = {0, 5, {&dy, &x, gate, &mean, &variance}};
    add_column_sums(plan, "sum_channels", &operands, &dweight, &dbias, norm->epsilon);
    operands =
        (line_operands){0, 9, {&dy, &x, gate, &mean, &variance, &weight, &dweight, &dbias, &dx}};
    launch_on_pixels(plan, network_batch_norm_gradient_source, "batch_norm_gradient", &operands,
                     norm, 0);
    pass_int(plan, norm->frozen);
}
