/* A data set's numbers, as an .npz or as CSV. */
#include "archives/npy.h"
#include "rows.h"
#include "saving.h"

#include <singa/csv.h>

#include <inttypes.h>
#include <stdlib.h>

enum {
    KEPT_TARGET_BYTES = 64 << 20, /* targets wait for the samples to end; more go to the disk */
    MAX_CSV_COLUMNS = 16384       /* what spreadsheets take */
};

/* ---- .npz ---- */

static void add_array(singa_scope *scope, zip_writer *zip, const char *name, const host_array *row,
                      int64_t count)
{
    host_array all = {row->dtype, SINGA_SHAPE(count), NULL};
    for (int axis = 0; axis < row->shape.rank; axis++)
        archive_add_axis(scope, &all.shape, row->shape.sizes[axis]);
    npz_add(scope, zip, name, &all);
}

static void add_pair(singa_scope *scope, saving *job, zip_writer *zip, singa_dataset_split split,
                     const char *sample_name, const char *target_name)
{
    int64_t count = job->dataset->info.sizes[split];
    row_store targets = rows_create(array_bytes(&job->target), KEPT_TARGET_BYTES);
    add_array(scope, zip, sample_name, &job->sample, count);
    for (int64_t index = 0; index < count && saving_read(scope, job, split, index); index++) {
        zip_writer_write(scope, zip, job->sample.data, array_bytes(&job->sample));
        rows_append(scope, &targets, job->target.data, 1);
    }
    add_array(scope, zip, target_name, &job->target, count);
    for (int64_t index = 0; index < count && !failed(scope); index++) {
        rows_read(scope, &targets, index, 1, job->target.data);
        zip_writer_write(scope, zip, job->target.data, targets.row_bytes);
    }
    rows_free(&targets);
}

void save_as_npz(singa_scope *scope, saving *job)
{
    zip_writer *zip = zip_writer_begin(scope, job->path);
    add_pair(scope, job, zip, job->split, "x", "y");
    if (job->split == SINGA_SPLIT_TRAIN && job->dataset->info.sizes[SINGA_SPLIT_TEST] > 0)
        add_pair(scope, job, zip, SINGA_SPLIT_TEST, "x_test", "y_test");
    zip_writer_end(scope, zip);
}

/* ---- CSV ---- */

/* Nine digits give any float32 back. */
static void write_value(singa_scope *scope, singa_output *output, const host_array *array,
                        int64_t index, char after)
{
    if (array->dtype == SINGA_FLOAT32)
        singa_output_print(scope, output, "%.9g%c", array_value(array, index), after);
    else if (array->dtype == SINGA_INT64)
        singa_output_print(scope, output, "%" PRId64 "%c", ((int64_t *)array->data)[index], after);
    else
        singa_output_print(scope, output, "%d%c", ((uint8_t *)array->data)[index], after);
}

static void write_row(singa_scope *scope, singa_output *output, const saving *job, int64_t columns)
{
    const char *const *names = job->dataset->info.class_names;
    for (int64_t column = 0; column < columns; column++)
        write_value(scope, output, &job->sample, column, ',');
    if (!names || job->target.dtype != SINGA_INT64) {
        write_value(scope, output, &job->target, 0, '\n');
        return;
    }
    char *cell = singa_csv_cell(scope, names[*(const int64_t *)job->target.data]);
    singa_output_print(scope, output, "%s\n", cell ? cell : "");
    free(cell);
}

void save_as_csv(singa_scope *scope, saving *job)
{
    const singa_dataset_info *info = &job->dataset->info;
    int64_t columns = shape_count(info->sample_shape);
    if (columns >= MAX_CSV_COLUMNS || shape_count(info->target_shape) != 1)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "%s: samples of shape %s with targets of shape %s do not fit a table of %d "
                   "columns with one label; use .npz",
                   job->path, singa_format_shape(info->sample_shape).text,
                   singa_format_shape(info->target_shape).text, MAX_CSV_COLUMNS);
    singa_output *output = singa_output_begin(scope, job->path);
    for (int64_t column = 0; output && column < columns; column++)
        singa_output_print(scope, output, "x%" PRId64 ",", column + 1);
    singa_output_print(scope, output, "%s\n", info->classes > 0 ? "label" : "target");
    for (int64_t index = 0;
         index < info->sizes[job->split] && saving_read(scope, job, job->split, index); index++)
        write_row(scope, output, job, columns);
    if (singa_output_end(scope, output) == SINGA_OK && info->sample_shape.rank > 1)
        singa_log_message(SINGA_LOG_WARNING, "%s: the samples' shape, %s, is not kept", job->path,
                          singa_format_shape(info->sample_shape).text);
}
