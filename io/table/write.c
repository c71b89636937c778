/* Writing CSV, as RFC 4180 has it but for plain line feeds. */
#include "array.h"
#include "number.h"

#include <singa/csv.h>
#include <singa/io.h>

#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NUMBER_BYTES = 32 };

static bool is_formula(const char *text)
{
    const char *end = text + strlen(text);
    double number;
    return end - text > 1 && strchr("=+-@\t\r", *text) &&
           scan_number(text, end, '.', &number) != end;
}

char *singa_csv_cell(singa_scope *scope, const char *text)
{
    if (!given(scope, text, "the text"))
        return NULL;
    size_t length = strlen(text);
    char *cell = allocate_zeroed(scope, length + 2, 2);
    if (!cell)
        return NULL;
    /* Other delimiters are quoted too, for readers that guess which one a file has. */
    bool is_quoted =
        length == 0 || strpbrk(text, "\",;|\t\r\n") || text[0] == ' ' || text[length - 1] == ' ';
    char *to = cell;
    if (is_quoted)
        *to++ = '"';
    if (is_formula(text))
        *to++ = '\'';
    for (; *text; text++) {
        if (*text == '"')
            *to++ = '"';
        *to++ = *text;
    }
    if (is_quoted)
        *to = '"';
    return cell;
}

/* With no more digits than it takes to read the value back. */
static int format_real(char *text, double value, bool is_double)
{
    if (!isfinite(value))
        return snprintf(text, NUMBER_BYTES, "%g", isnan(value) ? NAN : value);
    for (int digits = is_double ? DBL_DIG : FLT_DIG;; digits++) {
        int length = snprintf(text, NUMBER_BYTES, "%.*g", digits, value);
        double back = 0;
        scan_number(text, text + length, '.', &back);
        if ((is_double ? back : (float)back) == value || digits == DBL_DECIMAL_DIG)
            return length;
    }
}

static int format_value(char *text, const host_array *array, int64_t index)
{
    if (array->dtype == SINGA_INT64)
        return snprintf(text, NUMBER_BYTES, "%" PRId64, ((const int64_t *)array->data)[index]);
    if (!singa_dtype_is_float(array->dtype))
        return snprintf(text, NUMBER_BYTES, "%.0f", array_value(array, index));
    return format_real(text, array_value(array, index), array->dtype == SINGA_FLOAT64);
}

static void write_values(singa_scope *scope, singa_output *output, const host_array *array,
                         int64_t width)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain) {
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
        return;
    }
    locale_t previous = uselocale(plain);
    int64_t count = shape_count(array->shape);
    for (int64_t index = 0; index < count && !failed(scope); index++) {
        char text[NUMBER_BYTES];
        int length = format_value(text, array, index);
        text[length] = (index + 1) % width ? ',' : '\n';
        singa_output_write(scope, output, text, length + 1);
    }
    uselocale(previous);
    freelocale(plain);
}

singa_status singa_save_csv(singa_scope *scope, const char *path, singa_tensor *tensor,
                            const char *const *names)
{
    host_array array = array_from_tensor(scope, tensor);
    if (!array.data)
        return singa_scope_status(scope);
    int64_t width = array.shape.rank > 0 ? shape_count(shape_without_first(array.shape)) : 1;
    singa_output *output = singa_output_begin(scope, path);
    for (int64_t column = 0; names && column < width && !failed(scope); column++) {
        char *cell = singa_csv_cell(scope, names[column]);
        if (cell)
            singa_output_print(scope, output, "%s%c", cell, column + 1 < width ? ',' : '\n');
        free(cell);
    }
    write_values(scope, output, &array, width);
    free(array.data);
    return singa_output_end(scope, output);
}
