/* SCAN. Each line runs in order on one thread, with its total in float64 or int64. */
#include "base_ops.h"
#include "lines.h"

enum { WORK_PER_ELEMENT = 12 };

/* Returns the total with the stretch folded in. */
static wide_value scan_stretch(singa_scan_parameters scan, bool real, wide_value total,
                               wide_value *values, int64_t count)
{
    int64_t step = scan.reverse ? -1 : 1;
    int64_t first = scan.reverse ? count - 1 : 0;
    int64_t end = first + count * step;
    if (real && scan.reduction == SINGA_REDUCE_SUM && !scan.exclusive) {
        double sum = total.real; /* the usual case, at the pace of one addition */
        for (int64_t i = first; i != end; i += step)
            values[i].real = sum += values[i].real;
        return (wide_value){.real = sum};
    }
    for (int64_t i = first; i != end; i += step) {
        wide_value before = total;
        if (real)
            total.real = combine_reals(scan.reduction, total.real, values[i].real);
        else
            total.integer = combine_integers(scan.reduction, total.integer, values[i].integer);
        values[i] = scan.exclusive ? before : total;
    }
    return total;
}

static void scan_bundle(const lines_kernel *kernel, const strided operands[LINE_OPERANDS],
                        int64_t lines, void *scratch)
{
    singa_scan_parameters scan = kernel->parameters.scan;
    singa_dtype dtype = operands[0].dtype;
    wide_value *values = scratch;
    wide_value totals[BUNDLE];
    for (int64_t line = 0; line < lines; line++)
        totals[line] = reduction_identity(scan.reduction, dtype);
    for (int64_t done = 0; done < kernel->length; done += STRETCH) {
        int64_t count = smaller(STRETCH, kernel->length - done);
        int64_t first = scan.reverse ? kernel->length - done - count : done;
        read_lines(kernel, values, operands[0], lines, first, count);
        for (int64_t line = 0; line < lines; line++)
            totals[line] = scan_stretch(scan, singa_dtype_is_float(dtype), totals[line],
                                        values + line * count, count);
        write_lines(kernel, operands[1], values, lines, first, count);
    }
}

singa_status prepare_scan(const cpu_device *device, const singa_request *request,
                          singa_prepared *prepared)
{
    const singa_scan_parameters *scan = request->parameters;
    if ((unsigned)scan->reduction >= REDUCTIONS)
        return SINGA_ERROR_UNSUPPORTED;
    lines_kernel kernel = {.task = scan_bundle,
                           .scratch_bytes = sizeof(wide_value[BUNDLE][STRETCH]),
                           .parameters.scan = *scan};
    return finish_lines(device, request, prepared, "lines", &kernel, scan->axis, WORK_PER_ELEMENT);
}
