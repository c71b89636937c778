/* Converting a sparse tensor to another form of text, or to and from a dense one. */
#include "convert.h"

#include <singa/extend.h>
#include <singa/io.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Beside the output, which has only their numbers. */
static void save_ids(const conversion *job, const singa_nonzeros *x)
{
    char *folder = text_format("%s.ids", job->output);
    if (mkdir(folder, ACCESSPERMS) != 0 && errno != EEXIST)
        singa_fail(job->scope, SINGA_ERROR_IO, "%s: cannot create it: %s", folder, strerror(errno));
    if (singa_save_ids(job->scope, folder, x) == SINGA_OK)
        print_note("the ids of the indices are in %s", folder);
    free(folder);
}

/* FROSTT has no header, so its shape is that of its greatest indices. */
static void warn_of_empty_ends(const conversion *job, singa_sparse x)
{
    int64_t count = singa_tensor_count(x.values);
    int64_t *indices = must(calloc(count + 1, x.shape.rank * sizeof *indices));
    singa_read(job->scope, x.indices, indices, count * x.shape.rank * sizeof *indices);
    singa_shape reached = {.rank = x.shape.rank};
    for (int64_t place = 0; place < count * x.shape.rank; place++)
        if (indices[place] >= reached.sizes[place / count])
            reached.sizes[place / count] = indices[place] + 1;
    free(indices);
    if (memcmp(reached.sizes, x.shape.sizes, x.shape.rank * sizeof *reached.sizes) != 0)
        warn_of_loss(job, "it states no shape, and will be read as %s, not %s; .sptensor keeps it",
                     singa_format_shape(reached).text, singa_format_shape(x.shape).text);
}

void convert_sparse(const conversion *job)
{
    singa_nonzeros *x = read_nonzeros(job->scope, job->call, job->input);
    if (!x)
        return;
    singa_dtype dtype = x->dense ? singa_tensor_dtype(x->dense) : SINGA_FLOAT64;
    singa_sparse entries = singa_nonzeros_to_sparse(job->scope, x, dtype);
    if (strcmp(job->format, "npy") == 0)
        singa_save_npy(job->scope, job->output, singa_sparse_to_dense(job->scope, entries));
    else
        singa_save_sparse(job->scope, job->output, entries);
    bool is_saved = singa_scope_status(job->scope) == SINGA_OK;
    if (is_saved && x->ids[0])
        save_ids(job, x);
    if (is_saved && strcmp(job->format, "frostt") == 0)
        warn_of_empty_ends(job, entries);
    singa_nonzeros_destroy(x);
}
