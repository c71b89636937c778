/* singa pool: its actions, and those of them that create, move and remove. */
#include "pool/pool.h"
#include "backend.h"

#include <singa/extend.h>

#include <stdlib.h>

singa_pool *open_or_create_pool(singa_scope *scope, const char *path)
{
    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    options.may_exist = true;
    return path ? singa_pool_create(scope, path, &options) : NULL;
}

int with_pool(const invocation *call,
              void (*work)(singa_scope *scope, singa_pool *pool, const invocation *call))
{
    singa_scope *scope = singa_scope_create("none");
    singa_pool *pool = singa_pool_open(scope, call->operand);
    if (pool)
        work(scope, pool, call);
    singa_pool_close(pool);
    /* The results stay above an error where both streams go to one file. */
    print_flush();
    return close_scope(scope);
}

/* ---- create ---- */

enum { BYTE_SIZE, QUOTA, BYTE_FILE, BLOCK_FOLDER, GROUP, CREATE_OPTION_COUNT };
enum { MODE_FOR_GROUP = 0660 };

static const option create_options[CREATE_OPTION_COUNT] = {
    [BYTE_SIZE] = {"--byte-size", "SIZE", "of the byte tier, as 64M or 2G (default 1G)",
                   .kind = OPTION_SIZE},
    [QUOTA] = {"--quota", "SIZE", "for cache entries (default: 16 times the byte tier)",
               .kind = OPTION_SIZE},
    [BYTE_FILE] = {"--byte-file", "FILE", "a new file for the byte tier, as on a DAX mount",
                   .kind = OPTION_TEXT},
    [BLOCK_FOLDER] = {"--block-folder", "DIR", "a new folder for the block tier, as on an SSD",
                      .kind = OPTION_TEXT},
    [GROUP] = {"--group", .help = "let the files' group use the pool too"},
};

static int create(const invocation *call)
{
    const option_value *values = call->values;
    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    if (values[BYTE_SIZE].given)
        options.byte_size = values[BYTE_SIZE].integer;
    if (values[QUOTA].given)
        options.cache_quota = values[QUOTA].integer;
    if (values[GROUP].given)
        options.mode = MODE_FOR_GROUP;
    options.byte_path = values[BYTE_FILE].text;
    options.block_path = values[BLOCK_FOLDER].text;
    singa_scope *scope = singa_scope_create("none");
    singa_pool *pool = singa_pool_create(scope, call->operand, &options);
    report_usage(scope, pool, call);
    singa_pool_close(pool);
    return close_scope(scope);
}

static const command create_command = {
    .name = "pool create",
    .operand = "POOL",
    .summary = "Make a new pool, which is a folder.",
    .details = "Both tiers lie in that folder unless they are put elsewhere. The byte tier takes\n"
               "its whole size at once; what does not fit in it goes to the block tier.",
    .example = "singa pool create /scratch/pool --byte-size 2G",
    .options = create_options,
    .option_count = CREATE_OPTION_COUNT,
    .run = create,
};

/* ---- move ---- */

enum { TO, PIN, MOVE_OPTION_COUNT };

static const option move_options[MOVE_OPTION_COUNT] = {
    [TO] = {"--to", "TIER", " (default byte)", .kind = OPTION_CHOICE, .words = tier_names},
    [PIN] = {"--pin", .help = "keep it there; without this it is unpinned"},
};

static void move_object(singa_scope *scope, singa_pool *pool, const invocation *call)
{
    singa_pool_move(scope, pool, call->further[0], (singa_pool_tier)call->values[TO].integer,
                    call->values[PIN].given);
    report_object(scope, pool, call, call->further[0]);
}

static int move(const invocation *call)
{
    return with_pool(call, move_object);
}

static const command move_command = {
    .name = "pool move",
    .operand = "POOL",
    .further = "NAME",
    .summary = "Move an object to a tier, and pin or unpin it.",
    .details = "Objects that are not pinned move by themselves, as they grow hot or cold.",
    .example = "singa pool move /scratch/pool embeddings --to byte --pin",
    .options = move_options,
    .option_count = MOVE_OPTION_COUNT,
    .run = move,
};

/* ---- rm ---- */

enum { BY_PREFIX, REMOVE_OPTION_COUNT };

static const option remove_options[REMOVE_OPTION_COUNT] = {
    [BY_PREFIX] = {"--prefix", .help = "remove all whose names start so, as 'cache/'"},
};

typedef struct removal {
    singa_scope *scope;
    singa_pool_batch *batch;
    int64_t count;
} removal;

static void remove_object(void *user, const singa_pool_object *object)
{
    removal *work = user;
    singa_pool_remove(work->scope, work->batch, object->name);
    work->count++;
}

static void remove_objects(singa_scope *scope, singa_pool *pool, const invocation *call)
{
    removal work = {scope, singa_pool_begin(scope, pool), 0};
    for (size_t index = 0; index < call->further_count; index++) {
        const char *name = call->further[index];
        if (call->values[BY_PREFIX].given)
            singa_pool_list(scope, pool, name, remove_object, &work);
        else
            visit_named(scope, pool, call, name, remove_object, &work);
    }
    if (singa_pool_end(scope, work.batch) != SINGA_OK)
        return;
    if (call->common[COMMON_JSON].given)
        print_json(json_pack("{s:I}", "removed", (json_int_t)work.count));
    else
        print_result("removed %s object%s", text_count(work.count).text, plural(work.count));
}

static int remove_names(const invocation *call)
{
    /* As a prefix, a shell's unset variable would stand for every object. */
    for (size_t index = 0; index < call->further_count; index++)
        if (!call->further[index][0])
            return usage_error(call, "NAME is empty");
    return with_pool(call, remove_objects);
}

static const command remove_command = {
    .name = "pool rm",
    .operand = "POOL",
    .further = "NAME...",
    .summary = "Remove objects, all or none.",
    .details = "A process that has one open goes on seeing it.",
    .example = "singa pool rm /scratch/pool --prefix cache/",
    .options = remove_options,
    .option_count = REMOVE_OPTION_COUNT,
    .run = remove_names,
};

static const command *const actions[] = {
    &create_command,     &pool_put_command, &pool_get_command, &pool_list_command,
    &pool_check_command, &move_command,     &remove_command,   NULL,
};

const command pool_command = {
    .name = "pool",
    .operand = "ACTION",
    .summary = "Keep named tensors across processes and crashes.",
    .details = "A pool spans a byte tier, which is a mapped file, and a block tier, which is a\n"
               "folder. With --pool, commands keep decoded data and checkpoints in one.",
    .example = "singa pool create /scratch/pool --byte-size 2G",
    .actions = actions,
};
