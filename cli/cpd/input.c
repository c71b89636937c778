/* From the file that singa cpd is given to a decomposition that is ready to run. */
#include "job.h"
#include "pool/pool.h"

#include <singa/extend.h>

#include <stdlib.h>

/* A last column of time stamps would otherwise pass for the values unnoticed. */
static void announce_columns(const cpd_job *job)
{
    const option_value *values = job->call->values;
    const singa_nonzeros *source = singa_cpd_get_report(job->cpd)->source;
    if (!source->ids[0] || (values[CPD_IDS].given && values[CPD_VALUE].given))
        return;
    char *names = text_format("%s", source->mode_names[0]);
    for (int mode = 1; mode < source->shape.rank; mode++)
        text_append(&names, ", %s", source->mode_names[mode]);
    print_note("columns  ids in %s; %s", names,
               values[CPD_VALUE].given ? "choose others with --ids"
               : values[CPD_IDS].given ? "each row counts 1, without --value"
                                       : "values in the last; choose with --ids and --value");
    free(names);
}

static void announce(const cpd_job *job, double seconds)
{
    const singa_cpd_report *report = singa_cpd_get_report(job->cpd);
    char *sizes = text_format("%s", text_count(report->shape.sizes[0]).text);
    for (int mode = 1; mode < report->shape.rank; mode++)
        text_append(&sizes, " x %s", text_count(report->shape.sizes[mode]).text);
    print_note("tensor   %s, %s nonzero%s, ready in %s%s", sizes, text_count(report->nonzeros).text,
               plural(report->nonzeros), text_duration(seconds).text,
               report->from_pool ? ", from the pool" : "");
    free(sizes);
    announce_columns(job);
    if (report->duplicates)
        print_note("singa: note: summed %s duplicate%s of a coordinate",
                   text_count(report->duplicates).text, plural(report->duplicates));
}

void open_problem(cpd_job *job)
{
    singa_scope *scope = job->scope;
    const invocation *call = job->call;
    double start = clock_seconds();
    singa_nonzeros_options reading = SINGA_NONZEROS_DEFAULTS;
    reading.id_columns = call->values[CPD_IDS].text;
    reading.value_column = call->values[CPD_VALUE].text;
    if (call->values[CPD_DECIMAL_MARK].given)
        reading.decimal_mark = ".,"[call->values[CPD_DECIMAL_MARK].integer];
    singa_pool *pool = open_or_create_pool(scope, call->values[CPD_POOL].text);
    job->cpd = singa_cpd_from_file(scope, call->operand, &reading, pool, &job->options);
    singa_pool_close(pool);
    singa_scope_trim(scope);
    if (job->cpd)
        announce(job, clock_seconds() - start);
}
