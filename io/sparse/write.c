/* Writing sparse tensors, factor matrices and maps of ids. Lines are formatted on several threads.
 */
#include "array.h"
#include "digits.h"
#include "output.h"
#include "relay.h"

#include <singa/csv.h>
#include <singa/nonzeros.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

enum { PIECE_NUMBERS = 16 * 1024 }; /* their text stays in the cache */

/* ---- Lines of numbers ---- */

typedef struct line_writer line_writer;
struct line_writer {
    /* Returns the end of the text, or NULL if a value is not finite. */
    char *(*format)(const line_writer *writer, int64_t line, int64_t end, char *to);
    int64_t line_count;
    int64_t line_numbers;
    const void *values; /* [count], or a factor's [count, line_numbers] */
    bool is_single;
    int64_t count;
    const int64_t *indices; /* [order, count]; or the line of each row of a factor, or NULL */
    decimal_powers powers;
    int64_t piece_lines;
    int64_t next_line;
    singa_scope *scope;
    singa_output *output;
    const char *path;
};

typedef struct piece {
    int64_t first_line;
    int64_t end_line;
    char *text;
    const char *end;
} piece;

static bool take(void *user, void *argument)
{
    line_writer *writer = user;
    piece *next = argument;
    next->first_line = writer->next_line;
    writer->next_line += MIN(writer->piece_lines, writer->line_count - writer->next_line);
    next->end_line = writer->next_line;
    return next->first_line < next->end_line;
}

static void work(void *user, void *argument)
{
    const line_writer *writer = user;
    piece *own = argument;
    own->end = writer->format(writer, own->first_line, own->end_line, own->text);
}

static bool deliver(void *user, void *argument)
{
    const line_writer *writer = user;
    const piece *own = argument;
    if (own->end)
        singa_output_write(writer->scope, writer->output, own->text, own->end - own->text);
    else
        singa_fail(writer->scope, SINGA_ERROR_ARGUMENT,
                   "%s: cannot write it: a value is NaN or infinite", writer->path);
    output_start_sync(writer->output);
    return !failed(writer->scope);
}

static void write_lines(line_writer *writer)
{
    static const relay_steps steps = {take, work, deliver};
    powers_fill(&writer->powers);
    writer->piece_lines = PIECE_NUMBERS / MAX(writer->line_numbers, 1) + 1;
    int threads = (int)MIN(writer->line_count / writer->piece_lines + 1, RELAY_MOST_THREADS);
    threads = MIN(threads, singa_scope_threads(writer->scope));
    piece pieces[RELAY_MOST_THREADS] = {0};
    for (int thread = 0; thread < threads; thread++)
        pieces[thread].text = allocate_zeroed(
            writer->scope, writer->piece_lines * MAX(writer->line_numbers, 1), NUMBER_ROOM);
    if (!failed(writer->scope))
        relay_run(&steps, writer, pieces, sizeof *pieces, threads);
    for (int thread = 0; thread < threads; thread++)
        free(pieces[thread].text);
}

static inline double value_at(const line_writer *writer, int64_t index)
{
    return writer->is_single ? ((const float *)writer->values)[index]
                             : ((const double *)writer->values)[index];
}

/* The tensor's own memory where that will do, or else that of `copy`, which the caller frees. */
static const void *elements_of(singa_scope *scope, singa_tensor *tensor, host_array *copy)
{
    singa_place place = {.size = sizeof place};
    singa_tensor_place(scope, tensor, false, &place);
    if (singa_sync(scope) == SINGA_OK && place.in_host_memory && place.is_row_major && place.handle)
        return (const char *)place.handle + place.offset;
    *copy = array_from_tensor(scope, tensor);
    return copy->data;
}

static void check_floats(singa_scope *scope, const singa_tensor *tensor, const char *what)
{
    singa_dtype dtype = singa_tensor_dtype(tensor);
    if (given(scope, tensor, what) && dtype != SINGA_FLOAT32 && dtype != SINGA_FLOAT64)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s is %s, but must be float32 or float64", what,
                   singa_dtype_name(dtype));
}

/* ---- Factors ---- */

/* The factor's first row that goes on this line or a later one. */
static int64_t find_row(const line_writer *writer, int64_t line)
{
    int64_t low = 0;
    for (int64_t high = writer->count; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if ((writer->indices ? writer->indices[middle] : middle) < line)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static char *format_rows(const line_writer *writer, int64_t line, int64_t end, char *to)
{
    int digits = writer->is_single ? FLT_DECIMAL_DIG : SCIENTIFIC_DIGITS;
    int64_t width = writer->line_numbers;
    for (int64_t row = find_row(writer, line); line < end; line++) {
        bool is_given = row < writer->count && (!writer->indices || writer->indices[row] == line);
        for (int64_t column = 0; column < width; column++) {
            double value = is_given ? value_at(writer, row * width + column) : 0;
            if (!isfinite(value))
                return NULL;
            to = write_scientific(to, value, digits, &writer->powers);
            *to++ = ' ';
        }
        to -= width > 0;
        *to++ = '\n';
        row += is_given;
    }
    return to;
}

static void check_factor(singa_scope *scope, singa_tensor *factor, singa_tensor *rows,
                         int64_t row_count)
{
    check_floats(scope, factor, "the factor");
    singa_shape shape = singa_tensor_shape(factor);
    if (shape.rank < 1 || shape.rank > 2 || shape.sizes[0] > row_count)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the factor is %s, but must be a matrix or a vector of at most %" PRId64 " rows",
                   singa_format_shape(shape).text, row_count);
    if (rows && (singa_tensor_dtype(rows) != SINGA_INT64 || singa_tensor_rank(rows) != 1 ||
                 singa_tensor_count(rows) != shape.sizes[0]))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the factor's rows must be int64 [%" PRId64 "]",
                   shape.sizes[0]);
}

static void check_rising(singa_scope *scope, const int64_t *rows, int64_t count, int64_t limit)
{
    for (int64_t index = 0; rows && index < count; index++) {
        if (rows[index] < limit && rows[index] > (index > 0 ? rows[index - 1] : -1))
            continue;
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the factor's rows must rise from 0 to below %" PRId64 ", but number %" PRId64
                   " is %" PRId64,
                   limit, index, rows[index]);
        return;
    }
}

singa_status singa_save_factor(singa_scope *scope, const char *path, singa_tensor *factor,
                               singa_tensor *rows, int64_t row_count)
{
    check_factor(scope, factor, rows, row_count);
    host_array values = {0};
    host_array indices = {0};
    line_writer writer = {
        .format = format_rows,
        .line_count = row_count,
        .line_numbers = singa_tensor_rank(factor) == 2 ? singa_tensor_size(factor, 1) : 1,
        .is_single = singa_tensor_dtype(factor) == SINGA_FLOAT32,
        .count = singa_tensor_size(factor, 0),
        .scope = scope,
        .path = path,
    };
    writer.values = elements_of(scope, factor, &values);
    writer.indices = rows ? elements_of(scope, rows, &indices) : NULL;
    check_rising(scope, writer.indices, writer.count, row_count);
    writer.output = singa_output_begin(scope, path);
    if (writer.output)
        write_lines(&writer);
    free(values.data);
    free(indices.data);
    return singa_output_end(scope, writer.output);
}

/* ---- Sparse tensors ---- */

static char *format_entries(const line_writer *writer, int64_t line, int64_t end, char *to)
{
    for (; line < end; line++) {
        for (int64_t mode = 0; mode + 1 < writer->line_numbers; mode++) {
            to = write_whole(to, (uint64_t)writer->indices[mode * writer->count + line] + 1);
            *to++ = ' ';
        }
        if (!isfinite(value_at(writer, line)))
            return NULL;
        to = write_exact(to, value_at(writer, line), writer->is_single, &writer->powers);
        *to++ = '\n';
    }
    return to;
}

static bool ends_in(const char *path, const char *extension)
{
    const char *last = strrchr(path, '.');
    return last && strcasecmp(last, extension) == 0;
}

static void write_header(const line_writer *writer, singa_shape shape)
{
    singa_scope *scope = writer->scope;
    if (ends_in(writer->path, ".mtx")) {
        if (shape.rank != 2)
            singa_fail(scope, SINGA_ERROR_ARGUMENT,
                       "%s: it can hold a matrix, but not the shape %s", writer->path,
                       singa_format_shape(shape).text);
        singa_output_print(scope, writer->output,
                           "%%%%MatrixMarket matrix coordinate real general\n%" PRId64 " %" PRId64
                           " %" PRId64 "\n",
                           shape.sizes[0], shape.sizes[1], writer->count);
    } else if (ends_in(writer->path, ".sptensor")) {
        singa_output_print(scope, writer->output, "sptensor\n%d\n", shape.rank);
        for (int mode = 0; mode < shape.rank; mode++)
            singa_output_print(scope, writer->output, "%" PRId64 "%c", shape.sizes[mode],
                               mode + 1 < shape.rank ? ' ' : '\n');
        singa_output_print(scope, writer->output, "%" PRId64 "\n", writer->count);
    } else if (ends_in(writer->path, ".gz")) {
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "%s: gzip is read, but not written",
                   writer->path);
    } else if (writer->count == 0) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "%s: a tensor without entries needs a form with a header, such as .sptensor",
                   writer->path);
    }
}

singa_status singa_save_sparse(singa_scope *scope, const char *path, singa_sparse x)
{
    singa_mark mark = singa_scope_mark(scope);
    x = singa_sparse_to_coo(scope, x);
    check_floats(scope, x.values, "the tensor of values");
    if (x.shape.rank == 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a sparse tensor in a file needs an axis");
    host_array values = {0};
    host_array indices = {0};
    line_writer writer = {
        .format = format_entries,
        .line_count = singa_tensor_count(x.values),
        .line_numbers = x.shape.rank + 1,
        .is_single = singa_tensor_dtype(x.values) == SINGA_FLOAT32,
        .count = singa_tensor_count(x.values),
        .scope = scope,
        .path = path,
    };
    writer.values = elements_of(scope, x.values, &values);
    writer.indices = elements_of(scope, x.indices, &indices);
    writer.output = singa_output_begin(scope, path);
    if (writer.output) {
        write_header(&writer, x.shape);
        write_lines(&writer);
    }
    free(values.data);
    free(indices.data);
    singa_scope_unwind(scope, mark, NULL);
    return singa_output_end(scope, writer.output);
}

/* ---- Ids ---- */

static void write_cell(singa_scope *scope, singa_output *output, const char *text)
{
    char *cell = singa_csv_cell(scope, text);
    if (cell)
        singa_output_print(scope, output, "%s\n", cell);
    free(cell);
}

singa_status singa_save_ids(singa_scope *scope, const char *folder, const singa_nonzeros *nonzeros)
{
    if (!given(scope, folder, "the folder") || !given(scope, nonzeros, "the nonzeros"))
        return singa_scope_status(scope);
    for (int mode = 0; mode < nonzeros->shape.rank && nonzeros->ids[mode]; mode++) {
        char *path = format_text(scope, "%s/mode%d.ids.csv", folder, mode + 1);
        singa_output *output = singa_output_begin(scope, path);
        write_cell(scope, output, nonzeros->mode_names[mode]);
        for (int64_t index = 0; index < nonzeros->shape.sizes[mode] && !failed(scope); index++)
            write_cell(scope, output, nonzeros->ids[mode][index]);
        singa_output_end(scope, output);
        free(path);
    }
    return singa_scope_status(scope);
}
