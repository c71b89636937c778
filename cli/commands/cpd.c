/* singa cpd: CP decomposition of the tensor in a file. */
#include "cpd/job.h"
#include "interrupt.h"
#include "ranks.h"
#include "reading.h"

#include <malloc.h>
#include <math.h>
#include <stdlib.h>

static const double usual_tuning_seconds = 10;

static const char *const precision_names[] = {"f32", "f64", NULL};
static const singa_dtype precision_dtypes[] = {SINGA_FLOAT32, SINGA_FLOAT64};

static const option options[CPD_OPTION_COUNT] = {
    [CPD_RANK] = {"--rank", "N", "components to find (default 10)", .kind = OPTION_INTEGER,
                  .least = 1, .most = SINGA_CPD_MAX_RANK, .short_name = "-r"},
    [CPD_ITERATIONS] = {"--iters", "N", "the most iterations (default 50)", .kind = OPTION_INTEGER,
                        .short_name = "-i"},
    [CPD_TOLERANCE] = {"--tol", "X", "stop when the fit changes by less (default 1e-5)",
                       .kind = OPTION_REAL},
    [CPD_RIDGE] = {"--reg", "X", "ridge penalty on the weights (default 0)", .kind = OPTION_REAL},
    [CPD_SEED] = {"--seed", "N", "of the first factors (default 0)", .kind = OPTION_INTEGER},
    [CPD_PRECISION] = {"--precision", "NAME", " (default f64)", .kind = OPTION_CHOICE,
                       .words = precision_names},
    [CPD_NONNEGATIVE] = {"--nonnegative", .help = "allow no negative number in the factors"},
    [CPD_TUNE] = {"--tune", .help = "search for the fastest layout, and remember it"},
    [CPD_TUNE_SECONDS] = {"--tune-seconds", "X", "the time for that search (default 10)",
                          .kind = OPTION_REAL},
    [CPD_IDS] = {"--ids", "A,B,...", "a CSV file's columns of ids, one for each mode",
                 .kind = OPTION_LIST},
    [CPD_VALUE] = {"--value", "COLUMN", "a CSV file's column of values", .kind = OPTION_TEXT},
    [CPD_DECIMAL_MARK] = {"--decimal-mark", "MARK", ", where a CSV file is ambiguous",
                          .kind = OPTION_CHOICE, .words = decimal_marks},
    [CPD_POOL] = {"--pool", "POOL", "keep the parsed and sorted tensor in this pool",
                  .kind = OPTION_TEXT},
    [CPD_OUT] = {"--out", "DIR", "for mode1.mat and on, and lambda.mat", .kind = OPTION_TEXT},
    [CPD_OVERWRITE] = {"--overwrite", .help = "replace an earlier run in that folder"},
    [CPD_RESUME] = {"--resume", .help = "go on from that folder's checkpoint, if it has one"},
    [CPD_CHECKPOINT_EVERY] = {"--checkpoint-every", "N", "iterations (default: every five minutes)",
                              .kind = OPTION_INTEGER, .least = 1},
};

static int check_options(const invocation *call)
{
    static const int needs[][2] = {{CPD_OVERWRITE, CPD_OUT},
                                   {CPD_RESUME, CPD_OUT},
                                   {CPD_CHECKPOINT_EVERY, CPD_OUT},
                                   {CPD_TUNE_SECONDS, CPD_TUNE}};
    for (size_t index = 0; index < COUNT_OF(needs); index++)
        if (call->values[needs[index][0]].given && !call->values[needs[index][1]].given)
            return usage_error(call, "%s needs %s", options[needs[index][0]].name,
                               options[needs[index][1]].name);
    return EXIT_SUCCESS;
}

static singa_cpd_options make_options(const option_value *values, singa_comm *comm)
{
    singa_cpd_options made = SINGA_CPD_DEFAULTS;
    if (values[CPD_RANK].given)
        made.rank = values[CPD_RANK].integer;
    if (values[CPD_ITERATIONS].given)
        made.iterations = values[CPD_ITERATIONS].integer;
    if (values[CPD_TOLERANCE].given)
        made.tolerance = values[CPD_TOLERANCE].real;
    if (values[CPD_PRECISION].given)
        made.dtype = precision_dtypes[values[CPD_PRECISION].integer];
    if (values[CPD_TUNE].given)
        made.tune_seconds =
            values[CPD_TUNE_SECONDS].given ? values[CPD_TUNE_SECONDS].real : usual_tuning_seconds;
    made.ridge = values[CPD_RIDGE].real;
    made.seed = values[CPD_SEED].integer;
    made.nonnegative = values[CPD_NONNEGATIVE].given;
    made.comm = comm;
    return made;
}

static bool after_sweep(void *user, const singa_cpd_report *report)
{
    cpd_job *job = user;
    job->sweeps++;
    job->sweep_seconds += report->seconds;
    progress_show_sweep(&job->display, report, job->options.iterations);
    checkpoint_after_sweep(job);
    return !interrupt_was_caught();
}

static void print_report(const cpd_job *job, const singa_cpd_report *report)
{
    double sweep_ms = job->sweeps ? 1000 * job->sweep_seconds / (double)job->sweeps : NAN;
    if (!job->call->common[COMMON_JSON].given) {
        print_result("fit %.6f after %s iteration%s%s", report->fit,
                     text_count(report->iterations).text, plural(report->iterations),
                     report->converged ? ", converged" : "");
        if (job->folder.path)
            print_result("factors in %s", job->folder.path);
        return;
    }
    json_t *shape = json_array();
    for (int mode = 0; mode < report->shape.rank; mode++)
        json_push(shape, json_integer(report->shape.sizes[mode]));
    json_t *result = json_object();
    json_put(result, "backend", json_text(singa_scope_backend(job->scope)));
    json_put(result, "shape", shape);
    json_put(result, "nonzeros", json_integer(report->nonzeros));
    json_put(result, "duplicates", json_integer(report->duplicates));
    json_put(result, "rank", json_integer(job->options.rank));
    json_put(result, "iterations", json_integer(report->iterations));
    json_put(result, "converged", json_boolean(report->converged));
    json_put(result, "fit", json_number(report->fit));
    json_put(result, "sweep_ms", json_number(sweep_ms));
    json_put(result, "threads", json_integer(singa_scope_threads(job->scope)));
    json_put(result, "host_fallbacks",
             json_integer(singa_scope_statistic(job->scope, SINGA_HOST_FALLBACKS)));
    json_put(result, "ranks", json_integer(singa_comm_size(job->options.comm)));
    json_put(result, "bytes_sent", json_integer(singa_comm_bytes_sent(job->options.comm)));
    print_json(result);
}

/* Otherwise glibc learns to keep large blocks, and those of reading and sorting stay resident. */
static void return_freed_arrays(void)
{
#ifdef M_MMAP_THRESHOLD
    enum { LARGE_BLOCK_BYTES = 128 << 10 };
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
#endif
}

static int decompose(const invocation *call)
{
    if (check_options(call) != EXIT_SUCCESS)
        return EXIT_USAGE;
    return_freed_arrays();
    singa_comm *comm;
    singa_scope *scope = open_ranks(call, &comm);
    cpd_job job = {.call = call, .scope = scope, .options = make_options(call->values, comm)};
    if (call->values[CPD_TUNE].given)
        print_library_messages(SINGA_LOG_INFO);
    claim_folder(&job);
    open_problem(&job);
    check_room(&job);
    resume_decomposition(&job);

    if (job.folder.path)
        interrupt_catch(NULL);
    job.display = progress_begin(0, false);
    singa_cpd_run(scope, job.cpd, after_sweep, &job);
    progress_end(&job.display);
    singa_cpd_drop_tensor(job.cpd);
    singa_scope_trim(scope);
    save_decomposition(&job);

    const singa_cpd_report *report = singa_cpd_get_report(job.cpd);
    bool went_well = singa_scope_status(scope) == SINGA_OK;
    bool is_interrupted = went_well && report->stopped;
    if (is_interrupted)
        print_note("singa: interrupted after iteration %s, and saved; go on with --resume",
                   text_count(report->iterations).text);
    else if (went_well && singa_comm_rank(comm) == 0)
        print_report(&job, report);

    singa_cpd_destroy(job.cpd);
    run_folder_release(&job.folder);
    int status = close_ranks(scope, comm);
    return is_interrupted ? interrupt_leave() : status;
}

const command cpd_command = {
    .name = "cpd",
    .operand = "TENSOR",
    .summary = "Factor a sparse or dense tensor by CP decomposition.",
    .details = "TENSOR has 2 to 8 modes. It is a FROSTT (.tns), ParTI, Tensor Toolbox or Matrix\n"
               "Market file, a CSV file of ids and values, or a dense .npy; it may be gzipped.\n"
               "Absent entries count as zeros. The fit is 1 - |tensor - model| / |tensor|.\n"
               "Under mpirun or srun, the ranks divide the tensor.",
    .example = "singa cpd ratings.csv --ids user,movie --value rating -r 16 --out factors",
    .options = options,
    .option_count = CPD_OPTION_COUNT,
    .joins_ranks = true,
    .run = decompose,
};
