/* Inspecting a sparse tensor. */
#include "inspect.h"

#include <singa/extend.h>

#include <math.h>

typedef struct value_summary {
    double least; /* NaN if there are no values */
    double greatest;
    double sum;
} value_summary;

static value_summary summarise(const singa_nonzeros *x)
{
    value_summary summary = {NAN, NAN, 0};
    for (int64_t entry = 0; x->values && entry < x->count; entry++) {
        summary.least = fmin(summary.least, x->values[entry]);
        summary.greatest = fmax(summary.greatest, x->values[entry]);
        summary.sum += x->values[entry];
    }
    return summary;
}

static json_t *sparse_as_json(const singa_nonzeros *x, const char *path)
{
    value_summary values = summarise(x);
    json_t *columns = json_array();
    for (int mode = 0; mode < x->shape.rank && x->ids[mode]; mode++)
        json_push(columns, json_text(x->mode_names[mode]));
    json_t *result = begin_result(path, x->format);
    json_put(result, "shape", shape_as_json(x->shape));
    json_put(result, "entries", json_integer(x->count));
    json_put(result, "index_base", x->ids[0] ? json_null() : json_integer(x->index_base));
    json_put(result, "id_columns", columns);
    json_put(result, "least", json_number(values.least));
    json_put(result, "greatest", json_number(values.greatest));
    json_put(result, "sum", json_number(values.sum));
    return result;
}

static void print_sparse(const singa_nonzeros *x, const char *path)
{
    print_result("%s: %s, %s, %s entr%s", path, x->format, singa_format_shape(x->shape).text,
                 text_count(x->count).text, x->count == 1 ? "y" : "ies");
    value_summary values = summarise(x);
    if (!isnan(values.least))
        print_result("values from %g to %g, with a sum of %.12g", values.least, values.greatest,
                     values.sum);
    if (!x->ids[0])
        print_result("indices count from %d", x->index_base);
    for (int mode = 0; mode < x->shape.rank && x->ids[mode]; mode++)
        print_result("mode %d: %s, %s id%s", mode + 1, x->mode_names[mode],
                     text_count(x->shape.sizes[mode]).text, plural(x->shape.sizes[mode]));
}

void inspect_sparse(const inspection *job)
{
    singa_nonzeros *x = read_nonzeros(job->scope, job->call, job->path);
    if (x && job->as_json)
        print_json(sparse_as_json(x, job->path));
    else if (x)
        print_sparse(x, job->path);
    singa_nonzeros_destroy(x);
}
