/* MTTKRP: checks, tiles of nonzeros in local memory, then rounds that add the runs' carries. */
#include "network.h"

extern const char network_mttkrp_source[];

enum {
    CPU_LANES = 32,
    MOST_STAGED_VALUES = 1024, /* with more, too few groups would fit one of a GPU's units */
    /* A tile has a row and two factors' indices for each value. With more factors it is shorter. */
    INDICES_PER_VALUE = 3,
    CARRY_RUN = 32,
    SEARCH_COST = 64
};
_Static_assert(SINGA_MAX_MTTKRP_FACTORS == 7, "mttkrp.cl names each factor");

typedef struct mttkrp_job {
    const singa_mttkrp_parameters *parameters;
    const array *const *inputs;
    const array *y;
    source *code;
    int64_t entries;
    int64_t teams; /* the work-items that share a run */
    int64_t run_length;
    int64_t tile;
    int64_t tiles;
    array is_bad;
    array starts;
} mttkrp_job;

/* The sum of each run's first row, and which row that is. */
typedef struct carries {
    array sums;
    array rows;
} carries;

static void cut_tiles(recipe *plan, mttkrp_job *job)
{
    const device_traits *device = recipe_device(plan);
    size_t value_bytes = singa_dtype_size(job->y->dtype) + INDICES_PER_VALUE * sizeof(int32_t);
    int64_t staged = MOST_STAGED_VALUES;
    while (staged * value_bytes > device->local_bytes)
        staged /= 2;
    int64_t room =
        smaller(staged, staged * INDICES_PER_VALUE / (job->parameters->factor_count + 1));
    if (room == 0)
        recipe_decline(plan, "the device has too little local memory");

    int group_size = usual_group_size(plan);
    int lanes = device->cpu_style ? CPU_LANES : 1;
    job->teams = divide_up(job->y->shape[1], lanes);
    int64_t runs = larger(smaller(group_size / job->teams, room), 1);
    job->run_length = larger(room / runs, 1);
    if (job->parameters->piece_size > 0)
        job->run_length = smaller(job->run_length, job->parameters->piece_size);
    job->tile = runs * job->run_length;
    job->tiles = divide_up(job->entries, job->tile);

    job->code = source_create(plan, group_size);
    source_define(job->code, "LANES", lanes);
    source_define(job->code, "STAGED_VALUES", staged);
    source_define(job->code, "STAGED_INDICES", staged * INDICES_PER_VALUE);
    source_operand(job->code, "y", job->y->dtype);
    source_include(job->code, network_mttkrp_source);
}

static void launch_check(recipe *plan, const mttkrp_job *job, const char *kernel, int64_t groups)
{
    recipe_launch(plan, job->code, kernel, groups);
    pass_array(plan, &job->is_bad);
    pass_place(plan, FAULT_WORD);
    pass_int(plan, SINGA_OP_MTTKRP);
}

static void add_checks(recipe *plan, const mttkrp_job *job)
{
    recipe_fill(plan, &job->is_bad, 0);
    for (int which = 0; which < job->parameters->factor_count; which++) {
        const array *indices = job->inputs[SINGA_MTTKRP_INDICES + 2 * which];
        launch_check(plan, job, "check_indices", groups_for(job->code, indices->shape[0], 1));
        pass_array(plan, indices);
        pass_long(plan, indices->shape[0]);
        pass_long(plan, job->inputs[SINGA_MTTKRP_FACTOR + 2 * which]->shape[0]);
    }
    int64_t fibres = job->inputs[SINGA_MTTKRP_ROWS]->shape[0];
    launch_check(plan, job, "check_fibres",
                 larger(groups_for(job->code, fibres + 1, 1),
                        groups_for(job->code, job->tiles + 1, SEARCH_COST)));
    pass_array(plan, job->inputs[SINGA_MTTKRP_ROWS]);
    pass_array(plan, job->inputs[SINGA_MTTKRP_OFFSETS]);
    pass_array(plan, &job->starts);
    pass_int(plan, (int32_t)fibres);
    pass_long(plan, job->entries);
    pass_long(plan, job->y->shape[0]);
    pass_long(plan, job->tiles);
    pass_int(plan, (int32_t)job->tile);
}

/* Starts a kernel that sums `count` terms in runs. Returns the carries of all runs but the first.
 */
static carries launch_runs(recipe *plan, const mttkrp_job *job, const char *kernel, int64_t groups,
                           int64_t count, int64_t run_length)
{
    int64_t shape[] = {divide_up(count, run_length), job->y->shape[1]};
    array sums = scratch_array(plan, job->y->dtype, 2, shape);
    array rows = scratch_array(plan, SINGA_INT32, 1, shape);
    recipe_launch(plan, job->code, kernel, groups);
    pass_array(plan, &job->is_bad);
    pass_array(plan, job->y);
    pass_array(plan, &sums);
    pass_array(plan, &rows);
    pass_long(plan, shape[1]);
    pass_int(plan, (int32_t)run_length);
    return (carries){array_slice(&sums, 0, 1, shape[0] - 1),
                     array_slice(&rows, 0, 1, shape[0] - 1)};
}

static void add_sums(recipe *plan, const mttkrp_job *job)
{
    int64_t width = job->y->shape[1];
    int64_t groups = groups_for(job->code, job->tiles * usual_group_size(plan), job->tile * width);
    carries left = launch_runs(plan, job, "multiply_tiles", groups, job->entries, job->run_length);
    pass_array(plan, job->inputs[SINGA_MTTKRP_ROWS]);
    pass_array(plan, job->inputs[SINGA_MTTKRP_OFFSETS]);
    pass_array(plan, job->inputs[SINGA_MTTKRP_VALUES]);
    pass_array(plan, &job->starts);
    pass_long(plan, job->entries);
    pass_int(plan, (int32_t)job->tile);
    pass_int(plan, job->parameters->factor_count);
    pass_int(plan, job->parameters->shared_count);
    for (int slot = 0; slot < 2 * SINGA_MAX_MTTKRP_FACTORS; slot++)
        pass_array(plan, job->inputs[SINGA_MTTKRP_INDICES + slot]);

    for (int64_t count; (count = left.rows.shape[0]) > 0;) {
        groups = groups_for(job->code, divide_up(count, CARRY_RUN) * job->teams, CARRY_RUN);
        carries next = launch_runs(plan, job, "add_carries", groups, count, CARRY_RUN);
        pass_array(plan, &left.sums);
        pass_array(plan, &left.rows);
        pass_long(plan, count);
        left = next;
    }
}

void plan_mttkrp(recipe *plan, const call *request)
{
    mttkrp_job job = {.parameters = request->parameters,
                      .inputs = request->inputs,
                      .y = request->outputs[0],
                      .entries = request->inputs[SINGA_MTTKRP_VALUES]->shape[0]};
    bool is_row_major = array_is_row_major(job.y);
    for (int slot = 0; slot < SINGA_MTTKRP_INDICES + 2 * job.parameters->factor_count; slot++)
        is_row_major &= slot == SINGA_MTTKRP_ADDEND || array_is_row_major(job.inputs[slot]);
    if (!is_row_major)
        recipe_decline(plan, "its operands are not row-major");
    if (job.inputs[SINGA_MTTKRP_ROWS]->shape[0] >= INT32_MAX)
        recipe_decline(plan, "it has too many fibres");
    cut_tiles(plan, &job);
    job.is_bad = scratch_array(plan, SINGA_INT32, 1, (int64_t[]){1});
    job.starts = scratch_array(plan, SINGA_INT32, 1, (int64_t[]){job.tiles + 1});
    add_checks(plan, &job);

    const array *addend = job.inputs[SINGA_MTTKRP_ADDEND];
    if (!addend)
        recipe_fill(plan, job.y, 0);
    else if (!arrays_alias(addend, job.y))
        recipe_copy(plan, job.y, addend);
    add_sums(plan, &job);
    recipe_name(plan, "tiles");
}
