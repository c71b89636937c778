/* What each step of a run came to, and metrics.csv. */
#include "history.h"

#include "print.h"

#include <inttypes.h>
#include <math.h>

void history_add(run_history *history, const singa_progress *progress)
{
    history->rows = with_room(history->rows, history->count, sizeof *history->rows);
    history->rows[history->count++] = (history_row){
        .step = progress->step,
        .epoch = progress->epoch,
        .loss = progress->loss,
        .rate = progress->rate,
        .test_loss = progress->test ? progress->test->loss : NAN,
        .test_accuracy = progress->test ? progress->test->accuracy : NAN,
    };
}

/* No times are written, so that equal runs give equal files. */
void write_metrics(singa_scope *scope, singa_output *output, const run_history *history)
{
    singa_output_print(scope, output,
                       "step,epoch,loss,lr,test_loss,test_accuracy,format_version\n");
    for (size_t index = 0; index < history->count; index++) {
        const history_row *row = &history->rows[index];
        const double cells[] = {row->loss, row->rate, row->test_loss, row->test_accuracy};
        singa_output_print(scope, output, "%" PRId64 ",%" PRId64 ",", row->step, row->epoch);
        for (size_t cell = 0; cell < COUNT_OF(cells); cell++)
            singa_output_print(scope, output, isnan(cells[cell]) ? "," : "%.9g,", cells[cell]);
        singa_output_print(scope, output, "%d\n", FORMAT_VERSION);
    }
}
