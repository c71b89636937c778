/* A rank's part of a sparse problem, as cache entries of a pool: NAME/0 is a list of numbers, and
 * NAME/1 and on are tensors, both in the order in which this file writes them. The layouts, which
 * are nearly all of the bytes, are used where they lie. */
#include "decomp.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FORMAT_VERSION = 1, MOST_PARTS = 1 << 20 };

struct part_name {
    char text[sizeof(singa_cache_name) + sizeof "/-2147483648"];
};

static struct part_name name_of_part(const singa_cache_name *name, int part)
{
    struct part_name made;
    snprintf(made.text, sizeof made.text, "%s/%d", name->text, part);
    return made;
}

static void forgive(singa_scope *scope, const char *outcome)
{
    if (failed(scope))
        singa_log_message(SINGA_LOG_WARNING, "%s; %s", singa_scope_error(scope), outcome);
    singa_scope_clear_error(scope);
}

singa_cache_name pooled_problem_name(singa_scope *scope, const singa_cpd *cpd, const char *path,
                                     const singa_nonzeros_options *reading)
{
    const singa_cpd_options *options = &cpd->options;
    const char *ids = reading->id_columns ? reading->id_columns : "";
    const char *value = reading->value_column ? reading->value_column : "";
    const char *slash = strrchr(path, '/');
    const char *extensions = strchr(slash ? slash : path, '.');
    char *settings;
    if (asprintf(&settings, "cpd %d %s %s %s %" PRId64 " %a %d/%d %d %d:%zu:%s %d:%zu:%s %s",
                 FORMAT_VERSION, singa_scope_backend(scope), singa_scope_device(scope),
                 singa_dtype_name(options->dtype), options->rank, options->tune_seconds,
                 cpd->team.rank, cpd->team.size, reading->decimal_mark, !reading->id_columns,
                 strlen(ids), ids, !reading->value_column, strlen(value), value,
                 extensions ? extensions : "") < 0)
        return (singa_cache_name){0};
    /* A file that cannot be read here gets its error from the reader, on all ranks. */
    singa_scope *aside = singa_scope_create("none");
    singa_cache_name name = singa_cache_name_of(aside, path, settings);
    singa_scope_destroy(aside);
    free(settings);
    return name;
}

/* ---- Writing ---- */

struct writer {
    singa_scope *scope;
    singa_pool_batch *batch;
    const singa_cache_name *name;
    int parts;
    int64_t *numbers;
    int64_t count;
};

static void put_number(struct writer *writer, int64_t number)
{
    writer->numbers[writer->count++] = number;
}

static void *reserve_part(struct writer *writer, int part, singa_dtype dtype, int64_t count)
{
    return singa_pool_reserve(writer->scope, writer->batch, name_of_part(writer->name, part).text,
                              dtype, SINGA_SHAPE(count), SINGA_POOL_CACHE);
}

static void put_integers(struct writer *writer, int part, const int64_t *values, int64_t count)
{
    void *room = reserve_part(writer, part, SINGA_INT64, count);
    if (room && count > 0)
        memcpy(room, values, count * sizeof *values);
}

static void put_tensor(struct writer *writer, singa_tensor *tensor)
{
    singa_pool_put(writer->scope, writer->batch, name_of_part(writer->name, writer->parts++).text,
                   tensor, SINGA_POOL_CACHE);
}

/* The column's name and then each id, with their closing zeros. */
static void put_ids(struct writer *writer, const singa_nonzeros *source, int mode)
{
    put_number(writer, source->ids[mode] != NULL);
    if (!source->ids[mode])
        return;
    size_t bytes = strlen(source->mode_names[mode]) + 1;
    for (int64_t index = 0; index < source->shape.sizes[mode]; index++)
        bytes += strlen(source->ids[mode][index]) + 1;
    char *room = reserve_part(writer, writer->parts++, SINGA_UINT8, (int64_t)bytes);
    if (!room)
        return;
    room = stpcpy(room, source->mode_names[mode]) + 1;
    for (int64_t index = 0; index < source->shape.sizes[mode]; index++)
        room = stpcpy(room, source->ids[mode][index]) + 1;
}

static void put_rows(struct writer *writer, const struct rows *rows, int ranks)
{
    put_number(writer, rows->owned_count);
    put_integers(writer, writer->parts++, rows->indices, rows->count);
    for (int rank = 0; ranks > 1 && rank < ranks; rank++) {
        const struct peer *peer = &rows->peers[rank];
        put_number(writer, peer->first_borrowed);
        put_number(writer, peer->borrowed_count);
        put_number(writer, peer->lent != NULL);
        if (peer->lent)
            put_tensor(writer, peer->lent);
    }
}

static void put_problem(struct writer *writer, const singa_cpd *cpd)
{
    const struct problem *problem = &cpd->problem;
    int64_t norm_bits;
    memcpy(&norm_bits, &problem->squared_norm, sizeof norm_bits);
    put_number(writer, 0); /* for the number of parts */
    put_number(writer, problem->nonzeros);
    put_number(writer, problem->duplicates);
    put_number(writer, norm_bits);
    put_number(writer, (int64_t)problem->fingerprint);
    put_number(writer, problem->shape.rank);
    for (int mode = 0; mode < problem->shape.rank; mode++) {
        put_number(writer, problem->shape.sizes[mode]);
        put_ids(writer, cpd->read, mode);
        put_rows(writer, &problem->rows[mode], cpd->team.size);
    }
    singa_tensor *tensor;
    for (int index = 0; (tensor = fibres_tensor(problem->fibres, index)); index++)
        put_tensor(writer, tensor);
    writer->numbers[0] = writer->parts;
    put_integers(writer, 0, writer->numbers, writer->count);
}

void pooled_problem_write(singa_scope *scope, const singa_cpd *cpd, singa_pool *pool,
                          const singa_cache_name *name)
{
    enum { FIRST_NUMBERS = 6, NUMBERS_A_MODE = 3, NUMBERS_A_PEER = 3 };
    if (failed(scope))
        return;
    size_t most =
        FIRST_NUMBERS + MOST_MODES * (NUMBERS_A_MODE + NUMBERS_A_PEER * (size_t)cpd->team.size);
    struct writer writer = {scope, singa_pool_begin(scope, pool),          name,
                            1,     allocate(scope, most, sizeof(int64_t)), 0};
    if (writer.numbers)
        put_problem(&writer, cpd);
    singa_pool_end(scope, writer.batch);
    free(writer.numbers);
    forgive(scope, "the tensor is not kept");
}

/* ---- Reading ---- */

struct reader {
    singa_scope *scope;
    singa_pool_object **parts; /* NULL in the place of one that has been taken over */
    int part_count;
    int next_part;
    int64_t next_number;
};

static bool expect(const struct reader *reader, bool holds)
{
    if (!holds)
        singa_fail(reader->scope, SINGA_ERROR_FORMAT, "the parts of %s do not fit together",
                   reader->parts[0]->name);
    return !failed(reader->scope);
}

/* Gives `least` after an error. */
static int64_t get_number(struct reader *reader, int64_t least, int64_t most)
{
    const int64_t *numbers = reader->parts[0]->data;
    if (!expect(reader, reader->next_number < reader->parts[0]->bytes / (int64_t)sizeof *numbers))
        return least;
    int64_t number = numbers[reader->next_number++];
    return expect(reader, number >= least && number <= most) ? number : least;
}

static singa_pool_object *take_part(struct reader *reader)
{
    if (!expect(reader, reader->next_part < reader->part_count))
        return NULL;
    singa_pool_object *part = reader->parts[reader->next_part];
    reader->parts[reader->next_part++] = NULL;
    return part;
}

static void get_ids(struct reader *reader, singa_cpd *cpd, int mode)
{
    singa_pool_object *part = get_number(reader, 0, 1) ? take_part(reader) : NULL;
    cpd->id_texts[mode] = part;
    int64_t count = cpd->problem.shape.sizes[mode];
    if (!part ||
        !expect(reader, count < part->bytes && !((const char *)part->data)[part->bytes - 1]))
        return;
    const char **ids = allocate(reader->scope, count, sizeof *ids);
    const char *text = part->data;
    const char *end = text + part->bytes;
    cpd->recalled.mode_names[mode] = text;
    cpd->recalled.ids[mode] = ids;
    for (int64_t index = 0; ids && index < count && !failed(reader->scope); index++) {
        ids[index] = text += strlen(text) + 1;
        expect(reader, text < end);
    }
}

static void get_rows(struct reader *reader, struct rows *rows, int ranks, int64_t size)
{
    singa_scope *scope = reader->scope;
    rows->owned_count = get_number(reader, 0, size);
    singa_pool_object *part = take_part(reader);
    rows->count = part ? part->bytes / (int64_t)sizeof *rows->indices : 0;
    rows->indices = allocate(scope, rows->count, sizeof *rows->indices);
    if (expect(reader, rows->owned_count <= rows->count) && part && rows->indices &&
        rows->count > 0)
        memcpy(rows->indices, part->data, rows->count * sizeof *rows->indices);
    singa_pool_release(part);
    rows->peers = ranks > 1 ? allocate(scope, ranks, sizeof *rows->peers) : NULL;
    for (int rank = 0; rows->peers && rank < ranks; rank++) {
        struct peer *peer = &rows->peers[rank];
        peer->first_borrowed = get_number(reader, 0, rows->count);
        peer->borrowed_count = get_number(reader, 0, rows->count - peer->first_borrowed);
        if (get_number(reader, 0, 1))
            peer->lent = singa_retain(singa_pool_tensor(scope, take_part(reader)));
    }
}

static void get_problem(struct reader *reader, singa_cpd *cpd)
{
    singa_scope *scope = reader->scope;
    struct problem *problem = &cpd->problem;
    get_number(reader, reader->part_count, reader->part_count);
    problem->nonzeros = get_number(reader, 0, INT64_MAX);
    problem->duplicates = get_number(reader, 0, INT64_MAX);
    int64_t norm_bits = get_number(reader, 0, INT64_MAX);
    memcpy(&problem->squared_norm, &norm_bits, sizeof norm_bits);
    problem->fingerprint = (uint64_t)get_number(reader, INT64_MIN, INT64_MAX);
    problem->shape.rank = (int)get_number(reader, 2, MOST_MODES);
    for (int mode = 0; mode < problem->shape.rank; mode++) {
        problem->shape.sizes[mode] = get_number(reader, 0, INT64_MAX);
        get_ids(reader, cpd, mode);
        get_rows(reader, &problem->rows[mode], cpd->team.size, problem->shape.sizes[mode]);
    }
    cpd->recalled.shape = problem->shape;
    int count = reader->part_count - reader->next_part;
    singa_tensor **tensors = allocate(scope, count, sizeof *tensors);
    for (int index = 0; tensors && index < count; index++)
        tensors[index] = singa_pool_tensor(scope, take_part(reader));
    if (!failed(scope))
        problem->fibres = fibres_from_tensors(scope, tensors, count);
    free(tensors);
}

static int count_parts(singa_scope *scope, singa_pool *pool, const singa_cache_name *name)
{
    singa_pool_object *first = singa_pool_get(scope, pool, name_of_part(name, 0).text,
                                              SINGA_POOL_OPTIONAL | SINGA_POOL_VERIFY);
    int64_t count =
        first && first->bytes >= (int64_t)sizeof count ? *(const int64_t *)first->data : 0;
    singa_pool_release(first);
    return count > 0 && count <= MOST_PARTS ? (int)count : 0;
}

/* All at one instant, since another process may be replacing them. Any may have been evicted. */
static bool get_parts(struct reader *reader, singa_pool *pool, const singa_cache_name *name)
{
    singa_scope *scope = reader->scope;
    int count = count_parts(scope, pool, name);
    struct part_name *names = allocate(scope, count, sizeof *names);
    const char **texts = allocate(scope, count, sizeof *texts);
    reader->parts = allocate(scope, count, sizeof *reader->parts);
    bool are_all = count > 0 && names && texts && reader->parts;
    if (are_all) {
        reader->part_count = count;
        for (int part = 0; part < count; part++) {
            names[part] = name_of_part(name, part);
            texts[part] = names[part].text;
        }
        singa_pool_get_many(scope, pool, texts, count, SINGA_POOL_OPTIONAL | SINGA_POOL_VERIFY,
                            reader->parts);
    }
    for (int part = 0; part < reader->part_count; part++)
        are_all &= reader->parts[part] != NULL;
    free(texts);
    free(names);
    return are_all;
}

/* Parts from the files of different days must not be put together. */
static bool all_ranks_have_it(singa_scope *scope, singa_cpd *cpd, bool has_own)
{
    uint64_t first = cpd->problem.fingerprint;
    if (cpd->team.size > 1)
        team_broadcast(scope, &cpd->team, &first, sizeof first, 0);
    int64_t lacking = !has_own || first != cpd->problem.fingerprint;
    sum_over_ranks(scope, &cpd->team, SINGA_INT64, &lacking, 1);
    return lacking == 0 && !failed(scope);
}

bool pooled_problem_read(singa_scope *scope, singa_cpd *cpd, singa_pool *pool,
                         const singa_cache_name *name)
{
    if (failed(scope))
        return false;
    singa_mark mark = singa_scope_mark(scope);
    struct reader reader = {.scope = scope, .next_part = 1};
    if (name->text[0] && get_parts(&reader, pool, name))
        get_problem(&reader, cpd);
    for (int part = 0; part < reader.part_count; part++)
        singa_pool_release(reader.parts[part]);
    free(reader.parts);
    singa_scope_unwind(scope, mark, NULL);
    forgive(scope, "the tensor is read from its file");
    if (all_ranks_have_it(scope, cpd, cpd->problem.fibres != NULL))
        return true;
    pooled_ids_free(cpd);
    problem_free(&cpd->problem, cpd->team.size);
    cpd->problem = (struct problem){0};
    return false;
}

void pooled_ids_free(singa_cpd *cpd)
{
    for (int mode = 0; mode < MOST_MODES; mode++) {
        free((void *)cpd->recalled.ids[mode]);
        singa_pool_release(cpd->id_texts[mode]);
        cpd->id_texts[mode] = NULL;
    }
    cpd->recalled = (singa_nonzeros){0};
}
