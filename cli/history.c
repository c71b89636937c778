/* What each step of a run came to, and metrics.csv. */
#include "history.h"

#include "print.h"

#include <singa/extend.h>

#include <math.h>
#include <stdlib.h>

enum { COLUMNS = sizeof(history_row) / sizeof(double) };

void history_add(run_history *history, const singa_progress *progress)
{
    history->rows = with_room(history->rows, history->count, sizeof *history->rows);
    history->rows[history->count++] = (history_row){
        .step = (double)progress->step,
        .epoch = (double)progress->epoch,
        .loss = progress->loss,
        .rate = progress->rate,
        .test_loss = progress->test ? progress->test->loss : NAN,
        .test_accuracy = progress->test ? progress->test->accuracy : NAN,
        .validation_loss = progress->validation ? progress->validation->loss : NAN,
        .validation_accuracy = progress->validation ? progress->validation->accuracy : NAN,
    };
}

singa_tensor *history_as_tensor(singa_scope *scope, const run_history *history)
{
    singa_shape shape = SINGA_SHAPE((int64_t)history->count, COLUMNS);
    return singa_tensor_from(scope, SINGA_FLOAT64, shape, history->rows);
}

run_history history_from_tensor(singa_scope *scope, singa_tensor *tensor)
{
    run_history history = {0};
    if (singa_tensor_dtype(tensor) != SINGA_FLOAT64 || singa_tensor_rank(tensor) != 2 ||
        singa_tensor_size(tensor, 1) != COLUMNS) {
        singa_fail(scope, SINGA_ERROR_FORMAT, "the checkpoint's history is not %d float64 columns",
                   COLUMNS);
        return history;
    }
    while (history.count < (size_t)singa_tensor_size(tensor, 0))
        history.rows = with_room(history.rows, history.count++, sizeof *history.rows);
    singa_read(scope, tensor, history.rows, history.count * sizeof *history.rows);
    return history;
}

/* No times are written, so that equal runs give equal files. */
void write_metrics(singa_scope *scope, singa_output *output, const run_history *history)
{
    singa_output_print(scope, output,
                       "step,epoch,loss,lr,test_loss,test_accuracy,"
                       "validation_loss,validation_accuracy,format_version\n");
    for (size_t index = 0; index < history->count; index++) {
        const history_row *row = &history->rows[index];
        const double cells[] = {row->loss,
                                row->rate,
                                row->test_loss,
                                row->test_accuracy,
                                row->validation_loss,
                                row->validation_accuracy};
        singa_output_print(scope, output, "%.0f,%.0f,", row->step, row->epoch);
        for (size_t cell = 0; cell < COUNT_OF(cells); cell++)
            singa_output_print(scope, output, isnan(cells[cell]) ? "," : "%.9g,", cells[cell]);
        singa_output_print(scope, output, "%d\n", FORMAT_VERSION);
    }
}
