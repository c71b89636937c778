/* A CSV file of numbers as a tensor. */
#include "schema.h"

#include <singa/csv.h>

#include <math.h>
#include <stdlib.h>

static number_style survey_style(singa_scope *scope, const table_layout *layout)
{
    table_schema schema = {0};
    schema.columns = allocate_zeroed(scope, layout->width, sizeof *schema.columns);
    for (; schema.columns && schema.count < layout->width; schema.count++)
        schema.columns[schema.count] =
            (table_column){.type = COLUMN_NUMBER, .source = schema.count};
    schema_survey(scope, &schema, layout, 0, INT64_MAX);
    number_style style = schema.style;
    schema_free(&schema);
    return style;
}

static double read_value(singa_scope *scope, const table_layout *layout, number_style style,
                         const csv_row *row, int64_t column)
{
    double value;
    if (cell_read_number(row->cells[column], style, &value))
        return value;
    if (!cell_lacks_number(row->cells[column]))
        table_fail(scope, layout, row->line, column, "\"%s\" is not a number",
                   excerpt_of(row->cells[column]).text);
    return NAN;
}

static host_array read_matrix(singa_scope *scope, const table_layout *layout)
{
    number_style style = survey_style(scope, layout);
    table_reader reader = table_open(scope, layout);
    byte_buffer buffer = {0};
    int64_t rows = 0;
    for (csv_row row; table_next(scope, &reader, &row); rows++) {
        double *values =
            buffer_reserve(scope, &buffer, (rows + 1) * layout->width * sizeof *values);
        for (int64_t column = 0; values && column < layout->width; column++)
            values[rows * layout->width + column] = read_value(scope, layout, style, &row, column);
    }
    if (!failed(scope))
        table_report(&reader);
    table_close(&reader);
    return (host_array){SINGA_FLOAT64, SINGA_SHAPE(rows, layout->width), buffer.data};
}

singa_tensor *singa_load_csv(singa_scope *scope, const char *path, singa_dtype dtype)
{
    if (dtype != SINGA_FLOAT32 && dtype != SINGA_FLOAT64)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a CSV file is loaded as float32 or float64");
    if (!given(scope, path, "the path"))
        return NULL;
    table_layout layout = layout_find(scope, path, &(header_hints){.is_only_matrix = true});
    host_array matrix = failed(scope) ? (host_array){0} : read_matrix(scope, &layout);
    layout_free(&layout);
    if (!failed(scope))
        array_convert(scope, &matrix, dtype);
    singa_tensor *tensor = singa_tensor_from(scope, dtype, matrix.shape, matrix.data);
    free(matrix.data);
    singa_fail_context(scope, "%s", path);
    return tensor;
}
