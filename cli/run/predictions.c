/* A model's first output as predictions. Each is made as a JSON object, whose keys are the columns
 * of the CSV. */
#include "predictions.h"

#include "output_kind.h"

#include <singa/csv.h>
#include <singa/extend.h>
#include <singa/functions.h>

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

/* The fewest digits that give the same float32. */
static json_t *json_float(float value)
{
    char text[32];
    for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtof(text, NULL) == value)
            break;
    }
    return json_number(strtod(text, NULL));
}

static void print_line(singa_scope *scope, json_t *prediction, bool is_header)
{
    char *line = NULL;
    size_t length = 0;
    FILE *stream = must(open_memstream(&line, &length));
    const char *key;
    json_t *value;
    const char *separator = "";
    json_object_foreach(prediction, key, value)
    {
        fputs(separator, stream);
        separator = ",";
        if (is_header || json_is_string(value)) {
            char *cell = singa_csv_cell(scope, is_header ? key : json_string_value(value));
            fputs(cell ? cell : "", stream);
            free(cell);
        } else if (json_is_integer(value)) {
            fprintf(stream, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        } else {
            fprintf(stream, "%.*g", FLT_DECIMAL_DIG,
                    json_is_real(value) ? json_real_value(value) : NAN);
        }
    }
    print_result("%s", (char *)must(fclose(stream) == 0 ? line : NULL));
    free(line);
}

/* ---- The columns ---- */

typedef struct host_rows {
    int64_t rows;
    int64_t width;
    float *reals; /* one or both of these */
    int64_t *integers;
} host_rows;

static void *download(singa_scope *scope, singa_tensor *tensor, singa_dtype dtype)
{
    size_t bytes = singa_tensor_count(tensor) * singa_dtype_size(dtype);
    void *values = must(calloc(bytes + 1, 1));
    singa_read(scope, singa_cast(scope, tensor, dtype), values, bytes);
    return values;
}

static host_rows read_values(singa_scope *scope, singa_tensor *output)
{
    host_rows host = {.rows = singa_tensor_rank(output) > 0 ? singa_tensor_size(output, 0) : 1};
    host.width = singa_tensor_count(output) / MAX(host.rows, 1);
    if (singa_dtype_is_float(singa_tensor_dtype(output)))
        host.reals = download(scope, output, SINGA_FLOAT32);
    else
        host.integers = download(scope, output, SINGA_INT64);
    return host;
}

/* One output is for the second of two classes. */
static singa_tensor *to_probabilities(singa_scope *scope, const prediction_form *form,
                                      singa_tensor *scores)
{
    bool has_several = singa_tensor_size(scores, 1) > 1;
    if (!form->are_probabilities)
        scores = has_several && !is_loss_of_bits(form->info->loss) ? singa_softmax(scope, scores, 1)
                                                                   : singa_sigmoid(scope, scores);
    if (has_several)
        return scores;
    singa_tensor *both[] = {singa_sub(scope, singa_scalar(scope, 1), scores), scores};
    return singa_concat(scope, both, COUNT_OF(both), 1);
}

static host_rows read_classes(singa_scope *scope, const prediction_form *form, singa_tensor *output)
{
    singa_tensor *scores = singa_reshape(scope, singa_cast(scope, output, SINGA_FLOAT32),
                                         SINGA_SHAPE(singa_tensor_size(output, 0), -1));
    bool is_number = form->are_numbers && singa_tensor_size(scores, 1) == 1;
    if (is_number || !singa_dtype_is_float(singa_tensor_dtype(output)))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the model predicts %s, not the scores of classes; --top 0 prints them",
                   is_number ? "numbers" : "integers");
    if (singa_item(scope, singa_any(scope, singa_isnan(scope, scores), SINGA_ALL_AXES, false)) > 0)
        singa_fail(scope, SINGA_ERROR_NUMERIC,
                   "the model gives NaN; look for NaN or huge values in the input and the weights");
    singa_tensor *probabilities = to_probabilities(scope, form, scores);
    int64_t top = MIN(form->top, singa_tensor_size(probabilities, 1));
    singa_tensor *classes = NULL;
    host_rows host = read_values(scope, singa_topk(scope, probabilities, top, 1, true, &classes));
    host.integers = download(scope, classes, SINGA_INT64);
    return host;
}

static void put_numbered(json_t *prediction, const char *stem, int64_t number, json_t *value)
{
    char *key = number < 0 ? text_format("%s", stem) : text_format("%s_%" PRId64, stem, number);
    json_put(prediction, key, value);
    free(key);
}

static void put_row(json_t *prediction, const prediction_form *form, const host_rows *host,
                    int64_t row)
{
    for (int64_t column = 0; column < host->width; column++) {
        int64_t place = row * host->width + column;
        json_t *integer = host->integers ? json_integer(host->integers[place]) : NULL;
        json_t *real = host->reals ? json_float(host->reals[place]) : NULL;
        if (!real || !integer) {
            put_numbered(prediction, "value", host->width > 1 ? column : -1, real ? real : integer);
            continue;
        }
        if (host->integers[place] < form->info->class_count) {
            json_decref(integer);
            integer = json_text(form->info->class_names[host->integers[place]]);
        }
        put_numbered(prediction, "class", column > 0 ? column + 1 : -1, integer);
        put_numbered(prediction, "probability", column > 0 ? column + 1 : -1, real);
    }
}

void show_predictions(singa_scope *scope, const prediction_form *form, const input_feed *feed,
                      singa_tensor *output)
{
    host_rows host = form->top > 0 ? read_classes(scope, form, output) : read_values(scope, output);
    bool has_names = feed->images && host.rows == feed->end - feed->first;
    for (int64_t row = 0; row < host.rows && singa_scope_status(scope) == SINGA_OK; row++) {
        json_t *prediction = json_object();
        if (has_names)
            json_put(prediction, "file", json_text(feed->images[feed->first + row]));
        else
            json_put(prediction, "row", json_integer(feed->first + row + 1));
        put_row(prediction, form, &host, row);
        if (form->list) {
            json_push(form->list, prediction);
            continue;
        }
        if (feed->first + row == 0)
            print_line(scope, prediction, true);
        print_line(scope, prediction, false);
        json_decref(prediction);
    }
    free(host.reals);
    free(host.integers);
}
