/* Reads the entries of a sparse tensor's text on several threads, and settles its shape and base.
 */
#include "reading.h"
#include "relay.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* What entries show of the whole file. Blocks and ranks join theirs by taking the greatest. */
enum {
    HAS_ZERO,
    HAS_UPPER,
    HAS_LOWER,
    GREATEST /* + mode */,
    FACT_COUNT = GREATEST + SINGA_MAX_RANK
};

typedef struct piece {
    text_block block;
    bool is_kept; /* by this rank */
    entry_block entries;
    int64_t facts[FACT_COUNT];
} piece;

typedef struct text_job {
    const text_form *form;
    int rank;
    int ranks;
    /* For taking. */
    singa_scope *input_scope;
    block_reader blocks;
    int64_t blocks_taken;
    /* For delivering. */
    singa_scope *scope;
    nonzeros_store *store;
    int64_t facts[FACT_COUNT];
    int64_t lines;    /* of entries that were kept */
    int64_t place[2]; /* of an array's next value, from 1 */
    bool has_bad_line;
    uint64_t error_position;
} text_job;

/* ---- Taking and parsing ---- */

/* Text that cannot be entered in the middle is read by every rank, and its blocks are dealt out.
 * So is an array, where a value's place follows from all the values before it. */
static bool take(void *user, void *argument)
{
    text_job *job = user;
    piece *next = argument;
    bool is_dealt = job->blocks.decoder || job->form->is_array;
    do {
        if (!blocks_next(job->input_scope, &job->blocks, &next->block))
            return false;
        next->is_kept = !is_dealt || job->blocks_taken++ % job->ranks == job->rank;
    } while (!next->is_kept && !job->form->is_array);
    return true;
}

static void gather_facts(const text_form *form, const entry_block *entries, int64_t *facts)
{
    for (int mode = 0; mode < form->order; mode++) {
        const int64_t *indices = entries->indices + mode * entries->capacity;
        int64_t greatest = 0;
        int64_t signs = 0;
        for (int64_t entry = 0; entry < entries->count; entry++) {
            greatest = MAX(greatest, indices[entry]);
            signs |= indices[entry] - 1;
        }
        facts[GREATEST + mode] = greatest;
        facts[HAS_ZERO] |= signs < 0;
    }
    for (int64_t entry = 0; form->mirror && entry < entries->count; entry++) {
        facts[HAS_UPPER] |= entries->indices[entry] < entries->indices[entries->capacity + entry];
        facts[HAS_LOWER] |= entries->indices[entry] > entries->indices[entries->capacity + entry];
    }
}

static void work(void *user, void *argument)
{
    const text_form *form = ((const text_job *)user)->form;
    piece *own = argument;
    parse_block(form, &own->block, &own->entries);
    memset(own->facts, 0, sizeof own->facts);
    if (!form->is_array)
        gather_facts(form, &own->entries, own->facts);
}

/* ---- Delivering ---- */

/* An array goes down its columns. A surplus value gets a place too, and the count refuses it. */
static void place_values(text_job *job, entry_block *entries)
{
    const text_form *form = job->form;
    for (int64_t entry = 0; entry < entries->count; entry++) {
        for (int mode = 0; mode < form->order; mode++)
            entries->indices[mode * entries->capacity + entry] = job->place[mode];
        if (++job->place[0] > form->sizes[0]) {
            job->place[1]++;
            job->place[0] = form->mirror ? job->place[1] + (form->mirror < 0) : 1;
        }
    }
}

/* Keeps the entries off the diagonal, and takes each to the other side. */
static void reflect(entry_block *entries, int mirror)
{
    int64_t *rows = entries->indices;
    int64_t *columns = rows + entries->capacity;
    int64_t count = 0;
    for (int64_t entry = 0; entry < entries->count; entry++) {
        int64_t row = rows[entry];
        int64_t column = columns[entry];
        rows[count] = column;
        columns[count] = row;
        entries->values[count] = mirror * entries->values[entry];
        count += row != column;
    }
    entries->count = count;
}

/* Most files count from 1, so that is assumed until the end. */
static bool append(text_job *job, const entry_block *entries)
{
    singa_nonzeros *x = &job->store->shown;
    int64_t count = entries->count;
    if (!store_reserve(job->scope, job->store, x->count + count))
        return false;
    for (int mode = 0; mode < job->form->order; mode++) {
        int64_t greatest = MAX(job->facts[GREATEST + mode], job->form->sizes[mode]);
        if (greatest > INT32_MAX && !store_widen(job->scope, job->store, mode))
            return false;
        const int64_t *indices = entries->indices + mode * entries->capacity;
        if (greatest > INT32_MAX) {
            int64_t *wide = x->wide_indices[mode] + x->count;
            for (int64_t entry = 0; entry < count; entry++)
                wide[entry] = indices[entry] - 1;
        } else {
            int32_t *narrow = x->indices[mode] + x->count;
            for (int64_t entry = 0; entry < count; entry++)
                narrow[entry] = (int32_t)(indices[entry] - 1);
        }
    }
    memcpy(x->values + x->count, entries->values, count * sizeof *x->values);
    x->count += count;
    return true;
}

static bool deliver(void *user, void *argument)
{
    text_job *job = user;
    piece *own = argument;
    entry_block *entries = &own->entries;
    if (entries->bad_line) {
        job->has_bad_line = true;
        job->error_position = own->block.position + (entries->bad_line - own->block.text);
        singa_fail(job->scope, SINGA_ERROR_FORMAT, "%s", entries->cause);
        return false;
    }
    if (job->form->is_array)
        place_values(job, entries);
    if (!own->is_kept)
        return true;
    for (int fact = 0; fact < FACT_COUNT; fact++)
        job->facts[fact] = MAX(job->facts[fact], own->facts[fact]);
    job->lines += entries->count;
    if (!append(job, entries))
        return false;
    if (!job->form->mirror)
        return true;
    reflect(entries, job->form->mirror);
    return append(job, entries);
}

/* ---- One reading of the file ---- */

static void run_threads(text_job *job)
{
    enum { USUAL_GZIP_RATIO = 4 };
    static const relay_steps steps = {take, work, deliver};
    uint64_t bytes = job->blocks.stream.size * (job->blocks.decoder ? USUAL_GZIP_RATIO : 1);
    int threads = (int)MIN(bytes / BLOCK_BYTES + 1, RELAY_MOST_THREADS);
    threads = MIN(threads, singa_scope_threads(job->scope));

    piece pieces[RELAY_MOST_THREADS] = {0};
    int64_t capacity = form_block_capacity(job->form);
    for (piece *own = pieces; own < pieces + threads; own++) {
        own->block.text = allocate_zeroed(job->scope, BLOCK_ROOM, 1);
        own->entries.capacity = capacity;
        own->entries.indices =
            allocate_zeroed(job->scope, capacity, job->form->order * sizeof(int64_t));
        own->entries.values = allocate_zeroed(job->scope, capacity, sizeof(double));
    }
    if (!failed(job->scope))
        relay_run(&steps, job, pieces, sizeof *pieces, threads);
    for (piece *own = pieces; own < pieces + threads; own++) {
        free(own->block.text);
        free(own->entries.indices);
        free(own->entries.values);
    }
}

/* Leaves in the job what all ranks have found. */
static bool read_entries(text_job *job, const char *path, singa_comm *comm)
{
    const text_form *form = job->form;
    job->rank = singa_comm_rank(comm);
    job->ranks = singa_comm_size(comm);
    job->place[0] = 1 + (form->mirror < 0);
    job->place[1] = 1;
    job->input_scope = singa_scope_create("none");
    blocks_open(job->input_scope, &job->blocks, path);
    blocks_narrow(job->input_scope, &job->blocks, form->body, form->is_array ? 0 : job->rank,
                  form->is_array ? 1 : job->ranks);
    run_threads(job);
    /* Whatever stopped the input lies after all that was delivered. */
    if (!failed(job->scope) && failed(job->input_scope)) {
        job->has_bad_line = true;
        job->error_position = job->blocks.position;
        singa_fail(job->scope, singa_scope_status(job->input_scope), "%s",
                   singa_scope_error(job->input_scope));
    }
    blocks_close(&job->blocks);
    singa_scope_destroy(job->input_scope);
    if (job->has_bad_line)
        singa_fail_context(job->scope, "line %" PRId64, line_at(path, job->error_position));

    if (!ranks_agree(job->scope, comm, job->error_position))
        return false;
    ranks_reduce(job->scope, comm, job->facts, FACT_COUNT, SINGA_REDUCE_MAX);
    ranks_reduce(job->scope, comm, &job->lines, 1, SINGA_REDUCE_SUM);
    return !failed(job->scope);
}

/* ---- The whole file ---- */

/* Returns whether some line breaks the stricter form. */
static bool tighten(text_form *form, const int64_t *facts)
{
    form->is_lower_only = facts[HAS_UPPER] && facts[HAS_LOWER];
    bool is_broken = form->is_lower_only;
    form->counts_from_zero = facts[HAS_ZERO];
    for (int mode = 0; form->counts_from_zero && form->has_sizes && mode < form->order; mode++)
        is_broken |= facts[GREATEST + mode] > --form->greatest_indices[mode];
    return is_broken;
}

static void count_from_zero(singa_nonzeros *x)
{
    for (int mode = 0; mode < x->shape.rank; mode++) {
        for (int64_t entry = 0; x->indices[mode] && entry < x->count; entry++)
            x->indices[mode][entry]++;
        for (int64_t entry = 0; x->wide_indices[mode] && entry < x->count; entry++)
            x->wide_indices[mode][entry]++;
    }
}

void read_text(singa_scope *scope, const char *path, text_form form, singa_comm *comm,
               nonzeros_store *store)
{
    singa_nonzeros *x = &store->shown;
    x->format = form.format;
    x->shape.rank = form.order;
    text_job job = {.form = &form, .scope = scope, .store = store};
    if (!read_entries(&job, path, comm))
        return;
    if (tighten(&form, job.facts)) {
        x->count = 0;
        read_entries(&job, path, comm);
        singa_fail(scope, SINGA_ERROR_IO, "it changed while it was read");
        return;
    }
    if (form.count >= 0 && job.lines != form.count)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "%sits header promises %" PRId64 " entries, but it has %" PRId64,
                   job.lines < form.count ? "truncated: " : "", form.count, job.lines);
    x->index_base = !form.counts_from_zero;
    for (int mode = 0; mode < form.order; mode++)
        x->shape.sizes[mode] =
            form.has_sizes ? form.sizes[mode] : job.facts[GREATEST + mode] + 1 - x->index_base;
    if (form.counts_from_zero)
        count_from_zero(x);
}
