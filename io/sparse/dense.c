/* One rank's run of the first axis of a dense tensor in an .npy file. */
#include "archive.h"
#include "reading.h"

#include <singa/ops.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

typedef struct dense_job {
    singa_nonzeros *result;
    int64_t rows_read;
} dense_job;

static void refuse_value(singa_scope *scope, singa_shape shape, int64_t position, double value)
{
    singa_shape place = {.rank = shape.rank};
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        place.sizes[axis] = position % shape.sizes[axis];
        position /= shape.sizes[axis];
    }
    singa_fail(scope, SINGA_ERROR_FORMAT, "the value at %s, counting from 0, is %s",
               singa_format_shape(place).text, isnan(value) ? "NaN" : "infinite");
}

/* Every rank checks every value, and so all meet the same error. */
static void keep_rows(singa_scope *scope, void *user, host_array *piece)
{
    dense_job *job = user;
    singa_nonzeros *x = job->result;
    int64_t width = shape_count(shape_without_first(x->shape));
    int64_t start = job->rows_read;
    job->rows_read += piece->shape.sizes[0];
    int64_t count = shape_count(piece->shape);
    singa_dtype dtype = singa_tensor_dtype(x->dense);
    host_array converted = array_create(scope, dtype, piece->shape);
    for (int64_t index = 0; converted.data && index < count; index++) {
        double value = array_value(piece, index);
        if (!isfinite(value)) {
            refuse_value(scope, x->shape, start * width + index, value);
            break;
        }
        if (dtype == SINGA_FLOAT32)
            ((float *)converted.data)[index] = (float)value;
        else
            ((double *)converted.data)[index] = value;
    }
    int64_t first = MAX(start, x->dense_start);
    int64_t end = MIN(job->rows_read, x->dense_start + singa_tensor_size(x->dense, 0));
    if (converted.data && first < end) {
        size_t row_bytes = width * singa_dtype_size(dtype);
        singa_mark mark = singa_scope_mark(scope);
        singa_tensor *rows =
            singa_slice(scope, x->dense, 0, first - x->dense_start, end - x->dense_start, 1);
        singa_write(scope, rows, (char *)converted.data + (first - start) * row_bytes,
                    (end - first) * row_bytes);
        singa_scope_unwind(scope, mark, NULL);
    }
    free(converted.data);
}

void read_dense(singa_scope *scope, const char *path, singa_comm *comm, singa_nonzeros *nonzeros)
{
    singa_archive *archive = singa_archive_open(scope, path);
    const singa_entry *entry = archive_loadable_entry(scope, archive, NULL);
    if (entry && (entry->shape.rank == 0 || shape_count(entry->shape) == 0)) {
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s: its shape is %s, but needs an axis and a value",
                   path, singa_format_shape(entry->shape).text);
    } else if (entry) {
        int64_t rank = singa_comm_rank(comm);
        int64_t share = entry->shape.sizes[0] / singa_comm_size(comm);
        int64_t spare = entry->shape.sizes[0] % singa_comm_size(comm);
        singa_shape own = entry->shape;
        own.sizes[0] = share + (rank < spare);
        nonzeros->format = "npy";
        nonzeros->shape = entry->shape;
        nonzeros->count = shape_count(own);
        nonzeros->dense_start = rank * share + MIN(rank, spare);
        nonzeros->dense =
            singa_empty(scope, entry->dtype == SINGA_FLOAT32 ? SINGA_FLOAT32 : SINGA_FLOAT64, own);
        singa_fail_context(scope, "%s", path);
        archive_read_pieces(scope, archive, NULL, keep_rows, &(dense_job){nonzeros, 0});
    }
    singa_archive_close(archive);
}
