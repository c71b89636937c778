/* SORT and ARG_REDUCE. Both compare integer keys that have the order of the values. */
#include "base_ops.h"
#include "lines.h"

#include <string.h>

enum {
    /* What an element costs, in the units of slices_for. */
    SEARCH_WORK = 8,
    SORT_WORK = 200,
    INSERTION_RUN = 8 /* runs this short are quicker to sort by insertion than to merge */
};

#define NAN_KEY INT64_MAX

static inline int64_t key_of(wide_value value, bool real)
{
    if (!real)
        return value.integer;
    if (isnan(value.real))
        return NAN_KEY;
    return value.integer < 0 ? INT64_MIN - value.integer : value.integer; /* -0 becomes 0 */
}

static void search_bundle(const lines_kernel *kernel, const strided operands[LINE_OPERANDS],
                          int64_t lines, void *scratch)
{
    bool real = singa_dtype_is_float(operands[0].dtype);
    int64_t flip = kernel->parameters.arg_reduce.reduction == SINGA_REDUCE_MIN ? -1 : 0;
    wide_value *values = scratch;
    wide_value positions[BUNDLE] = {{0}};
    int64_t best_keys[BUNDLE];
    for (int64_t first = 0; first < kernel->length; first += STRETCH) {
        int64_t count = smaller(STRETCH, kernel->length - first);
        read_lines(kernel, values, operands[0], lines, first, count);
        for (int64_t line = 0; line < lines; line++) {
            int64_t best = first == 0 ? INT64_MIN : best_keys[line];
            for (int64_t i = 0; i < count; i++) {
                int64_t key = key_of(values[line * count + i], real);
                key = real && key == NAN_KEY ? key : key ^ flip; /* a NaN wins either way */
                if (key > best) {
                    best = key;
                    positions[line].integer = first + i;
                }
            }
            best_keys[line] = best;
        }
    }
    write_lines(kernel, operands[1], positions, lines, 0, 1);
}

singa_status prepare_arg_reduce(const cpu_device *device, const singa_request *request,
                                singa_prepared *prepared)
{
    const singa_arg_reduce_parameters *search = request->parameters;
    if (search->reduction != SINGA_REDUCE_MIN && search->reduction != SINGA_REDUCE_MAX)
        return SINGA_ERROR_UNSUPPORTED;
    lines_kernel kernel = {.task = search_bundle,
                           .scratch_bytes = sizeof(wide_value[BUNDLE][STRETCH]),
                           .parameters.arg_reduce = *search};
    return finish_lines(device, request, prepared, "lines", &kernel, search->axis, SEARCH_WORK);
}

typedef struct entry {
    int64_t key;
    int64_t position;
} entry;

static void insertion_sort(entry *entries, int64_t count)
{
    for (int64_t next = 1; next < count; next++) {
        entry moved = entries[next];
        int64_t place = next;
        for (; place > 0 && entries[place - 1].key > moved.key; place--)
            entries[place] = entries[place - 1];
        entries[place] = moved;
    }
}

/* Merges from[0, middle) with from[middle, count), without a branch on the keys. */
static void merge(entry *to, const entry *from, int64_t middle, int64_t count)
{
    int64_t left = 0;
    int64_t right = middle;
    while (left < middle && right < count) {
        int64_t take_right = from[right].key < from[left].key;
        *to++ = from[left + ((right - left) & -take_right)];
        right += take_right;
        left += 1 - take_right;
    }
    memcpy(to, from + left, (middle - left) * sizeof *to);
    memcpy(to + (middle - left), from + right, (count - right) * sizeof *to);
}

/* Returns whichever of the two arrays ends up with the result. */
static const entry *merge_sort(entry *entries, entry *spare, int64_t count)
{
    for (int64_t first = 0; first < count; first += INSERTION_RUN)
        insertion_sort(entries + first, smaller(INSERTION_RUN, count - first));
    for (int64_t run = INSERTION_RUN; run < count; run *= 2) {
        for (int64_t first = 0; first < count; first += 2 * run)
            merge(spare + first, entries + first, smaller(run, count - first),
                  smaller(2 * run, count - first));
        entry *merged = spare;
        spare = entries;
        entries = merged;
    }
    return entries;
}

static void sort_line(const lines_kernel *kernel, strided x, strided y, strided positions,
                      entry *entries)
{
    int64_t flip = kernel->parameters.sort.descending ? -1 : 0;
    for (int64_t first = 0; first < kernel->length; first += STRETCH) {
        wide_value values[STRETCH];
        int64_t count = smaller(STRETCH, kernel->length - first);
        read_lines(kernel, values, x, 1, first, count);
        for (int64_t i = 0; i < count; i++)
            entries[first + i] =
                (entry){key_of(values[i], singa_dtype_is_float(x.dtype)) ^ flip, first + i};
    }
    const entry *sorted = merge_sort(entries, entries + kernel->length, kernel->length);
    for (int64_t i = 0; i < kernel->length; i++) {
        memcpy(element_at(y.data, y.dtype, i * y.column_stride),
               element_at(x.data, x.dtype, sorted[i].position * x.column_stride),
               singa_dtype_size(x.dtype));
        ((int64_t *)positions.data)[i * positions.column_stride] = sorted[i].position;
    }
}

static void sort_bundle(const lines_kernel *kernel, const strided operands[LINE_OPERANDS],
                        int64_t lines, void *scratch)
{
    for (int64_t line = 0; line < lines; line++)
        sort_line(kernel, submatrix(operands[0], line, 0), submatrix(operands[1], line, 0),
                  submatrix(operands[2], line, 0), scratch);
}

singa_status prepare_sort(const cpu_device *device, const singa_request *request,
                          singa_prepared *prepared)
{
    const singa_sort_parameters *sort = request->parameters;
    int64_t bytes = 2 * request->inputs[0]->shape[sort->axis] * (int64_t)sizeof(entry);
    lines_kernel kernel = {.task = sort_bundle,
                           .scratch_bytes = round_up(bytes, CACHE_LINE),
                           .parameters.sort = *sort};
    return finish_lines(device, request, prepared, "merge", &kernel, sort->axis, SORT_WORK);
}
