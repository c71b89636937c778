/* A tensor as text, in NumPy's layout. */
#include "compose/compose.h"

#include <locale.h>
#include <stdio.h>

/* NumPy's limits: past MOST_SHOWN elements, an axis shows EDGE at each end. */
enum { MOST_SHOWN = 1000, EDGE = 3, BOTH_EDGES = 2 * EDGE, LINE_WIDTH = 75 };
/* Room for any int64, and for any float in the notation chosen for it. */
enum { CELL_BYTES = 32 };

enum notation { TRUTH, INTEGER, WHOLE, FIXED, SCIENTIFIC };

union number {
    double real;
    int64_t integer;
};

struct printer {
    singa_shape shape;
    singa_shape shown;
    union number *numbers; /* those shown, in row-major order */
    int64_t next;
    enum notation notation;
    int width;
    FILE *stream;
};

/* Reads a row at a time, so that only what is shown is ever copied. */
static void collect(singa_scope *scope, struct printer *printer, singa_tensor *x, int axis)
{
    int64_t size = printer->shape.sizes[axis];
    int64_t shown = printer->shown.sizes[axis];
    singa_mark mark = singa_scope_mark(scope);
    if (axis + 1 < printer->shape.rank) {
        for (int64_t index = 0; index < shown && !scope_failed(scope); index++)
            collect(scope, printer, singa_select(scope, x, 0, index < EDGE ? index : index - shown),
                    axis + 1);
    } else {
        x = singa_flatten(scope, x, 0);
        if (printer->shape.rank > 0 && shown < size) {
            singa_tensor *ends[] = {singa_slice(scope, x, 0, 0, EDGE, 1),
                                    singa_slice(scope, x, 0, -EDGE, size, 1)};
            x = singa_concat(scope, ends, COUNT_OF(ends), 0);
        }
        x = singa_cast(scope, x, printer->notation >= WHOLE ? SINGA_FLOAT64 : SINGA_INT64);
        singa_read(scope, x, printer->numbers + printer->next,
                   (size_t)singa_tensor_count(x) * sizeof(union number));
        printer->next += singa_tensor_count(x);
    }
    singa_scope_unwind(scope, mark, NULL);
}

/* Fixed notation serves while its four decimals say something about every number. */
static enum notation notation_of_floats(const union number *numbers, int64_t count)
{
    enum notation notation = WHOLE;
    for (int64_t index = 0; index < count; index++) {
        double size = fabs(numbers[index].real);
        if (!isfinite(size) || size == 0)
            continue;
        if (size >= 1e8 || size < 1e-4)
            return SCIENTIFIC;
        if (size != floor(size))
            notation = FIXED;
    }
    return notation;
}

static int format_cell(char cell[CELL_BYTES], enum notation notation, union number number)
{
    if (notation == TRUTH)
        return snprintf(cell, CELL_BYTES, "%s", number.integer ? "True" : "False");
    if (notation == INTEGER)
        return snprintf(cell, CELL_BYTES, "%" PRId64, number.integer);
    if (isnan(number.real))
        return snprintf(cell, CELL_BYTES, "nan"); /* printf would show its sign */
    if (notation == SCIENTIFIC)
        return snprintf(cell, CELL_BYTES, "%.4e", number.real);
    return snprintf(cell, CELL_BYTES, "%#.*f", notation == WHOLE ? 0 : 4, number.real);
}

/* What comes before item `index` of an axis, which is not its first. */
static void separate(const struct printer *printer, int axis, int64_t index)
{
    int rank = printer->shape.rank;
    int line_ends = rank - 1 - axis;
    if (line_ends == 0 && index % ((LINE_WIDTH - rank) / (printer->width + 1)) == 0)
        line_ends = 1;
    for (int line = 0; line < line_ends; line++)
        fputc('\n', printer->stream);
    fprintf(printer->stream, "%*s", line_ends > 0 ? axis + 1 : 1, "");
}

static void print_axis(struct printer *printer, int axis)
{
    if (axis == printer->shape.rank) {
        char cell[CELL_BYTES];
        format_cell(cell, printer->notation, printer->numbers[printer->next++]);
        fprintf(printer->stream, "%*s", printer->width, cell);
        return;
    }
    bool elided = printer->shown.sizes[axis] < printer->shape.sizes[axis];
    fputc('[', printer->stream);
    for (int64_t index = 0; index < printer->shown.sizes[axis] + elided; index++) {
        if (index > 0)
            separate(printer, axis, index);
        if (elided && index == EDGE)
            fputs("...", printer->stream);
        else
            print_axis(printer, axis + 1);
    }
    fputc(']', printer->stream);
}

static void print_numbers(struct printer *printer)
{
    int64_t count = printer->next;
    if (printer->notation == WHOLE)
        printer->notation = notation_of_floats(printer->numbers, count);
    for (int64_t index = 0; index < count; index++) {
        char cell[CELL_BYTES];
        int width = format_cell(cell, printer->notation, printer->numbers[index]);
        printer->width = width > printer->width ? width : printer->width;
    }
    printer->next = 0;
    if (count == 0)
        fputs("[]", printer->stream);
    else
        print_axis(printer, 0);
}

/* NULL if memory runs out. */
static char *print_to_memory(struct printer *printer)
{
    char *text = NULL;
    size_t length;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return NULL;
    printer->stream = open_memstream(&text, &length);
    if (printer->stream) {
        locale_t previous = uselocale(plain);
        print_numbers(printer);
        uselocale(previous);
        bool broken = ferror(printer->stream);
        if (fclose(printer->stream) != 0 || broken) {
            free(text);
            text = NULL;
        }
    }
    freelocale(plain);
    return text;
}

char *singa_to_string(singa_scope *scope, singa_tensor *x)
{
    if (!check_tensor(scope, "to_string", x))
        return NULL;
    struct printer printer = {.shape = shape_of(x), .shown = shape_of(x), .notation = WHOLE};
    if (!singa_dtype_is_float(dtype_of(x)))
        printer.notation = dtype_of(x) == SINGA_BOOL ? TRUTH : INTEGER;
    for (int axis = 0; axis < rank_of(x); axis++)
        if (singa_tensor_count(x) > MOST_SHOWN && size_of(x, axis) > BOTH_EDGES)
            printer.shown.sizes[axis] = BOTH_EDGES;

    singa_mark mark = singa_scope_mark(scope);
    printer.numbers = calloc((size_t)shape_count(&printer.shown) + 1, sizeof *printer.numbers);
    if (printer.numbers && singa_tensor_count(x) > 0)
        collect(scope, &printer, singa_detach(scope, x), 0);
    char *text = printer.numbers && !scope_failed(scope) ? print_to_memory(&printer) : NULL;
    if (!text)
        failure_out_of_memory(&scope->failure);
    free(printer.numbers);
    conclude(scope, mark, "to_string", NULL);
    return text;
}
