/* singa pool ls and check, and how objects and usage are shown. */
#include "pool.h"

#include <singa/extend.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const tier_names[] = {"byte", "block", NULL};

/* ---- Objects ---- */

static const char *kind_of(const singa_pool_object *object)
{
    return object->flags & SINGA_POOL_CACHE ? "cache" : "durable";
}

json_t *json_of_object(const singa_pool_object *object)
{
    json_t *shape = json_array();
    for (int axis = 0; axis < object->shape.rank; axis++)
        json_push(shape, json_integer(object->shape.sizes[axis]));
    return json_pack("{s:o, s:s, s:o, s:I, s:s, s:s, s:b, s:o}", "name", json_text(object->name),
                     "dtype", singa_dtype_name(object->dtype), "shape", shape, "bytes",
                     (json_int_t)object->bytes, "tier", tier_names[object->tier], "kind",
                     kind_of(object), "pinned", object->flags & SINGA_POOL_PINNED, "checksum",
                     json_sprintf("%016" PRIx64, object->checksum));
}

typedef struct search {
    const char *name;
    singa_pool_visitor visit;
    void *user;
    bool is_found;
} search;

static void visit_if_named(void *user, const singa_pool_object *object)
{
    search *wanted = user;
    if (strcmp(object->name, wanted->name) != 0)
        return;
    wanted->is_found = true;
    wanted->visit(wanted->user, object);
}

void visit_named(singa_scope *scope, singa_pool *pool, const invocation *call, const char *name,
                 singa_pool_visitor visit, void *user)
{
    search wanted = {name, visit, user, false};
    singa_pool_list(scope, pool, name, visit_if_named, &wanted);
    if (!wanted.is_found)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: it has no object \"%s\"", call->operand, name);
}

static void print_object(void *call, const singa_pool_object *object)
{
    if (((const invocation *)call)->common[COMMON_JSON].given)
        print_json(json_of_object(object));
    else
        print_result("%s: %s %s, %s%s in the %s tier", object->name,
                     singa_dtype_name(object->dtype), singa_format_shape(object->shape).text,
                     kind_of(object), object->flags & SINGA_POOL_PINNED ? " and pinned" : "",
                     tier_names[object->tier]);
}

void report_object(singa_scope *scope, singa_pool *pool, const invocation *call, const char *name)
{
    visit_named(scope, pool, call, name, print_object, (void *)call);
}

/* ---- Usage ---- */

static double share_of_lookups(const singa_pool_usage *usage, int64_t count)
{
    int64_t lookups = usage->hits[0] + usage->hits[1] + usage->misses;
    return lookups > 0 ? (double)count / (double)lookups : NAN;
}

static json_t *json_of_usage(const singa_pool_usage *usage)
{
    json_t *tiers = json_object();
    for (int tier = 0; tier_names[tier]; tier++)
        json_put(tiers, tier_names[tier],
                 json_pack("{s:I, s:I, s:I, s:o, s:I}", "objects", (json_int_t)usage->objects[tier],
                           "bytes", (json_int_t)usage->bytes[tier], "hits",
                           (json_int_t)usage->hits[tier], "hit_rate",
                           json_number(share_of_lookups(usage, usage->hits[tier])), "moved_in",
                           (json_int_t)usage->moves_to[tier]));
    return json_pack("{s:o, s:I, s:I, s:I, s:I, s:I, s:I, s:b}", "tiers", tiers, "byte_size",
                     (json_int_t)usage->byte_size, "held_bytes", (json_int_t)usage->held_bytes,
                     "cache_bytes", (json_int_t)usage->cache_bytes, "cache_quota",
                     (json_int_t)usage->cache_quota, "misses", (json_int_t)usage->misses,
                     "evictions", (json_int_t)usage->evictions, "flushes_cache_lines",
                     usage->flushes_cache_lines);
}

static void print_usage(const singa_pool_usage *usage)
{
    text_table table = {
        .headings = {"tier", ">objects", ">used", ">size", ">hits", ">hit rate", ">moved in"}};
    for (int tier = 0; tier_names[tier]; tier++) {
        double rate = share_of_lookups(usage, usage->hits[tier]);
        table_add(&table, "%s", tier_names[tier]);
        table_add(&table, "%s", text_count(usage->objects[tier]).text);
        table_add(&table, "%s", text_bytes(usage->bytes[tier]).text);
        table_add(&table, "%s",
                  tier == SINGA_POOL_BYTE_TIER ? text_bytes(usage->byte_size).text : "-");
        table_add(&table, "%s", text_count(usage->hits[tier]).text);
        table_add(&table, isnan(rate) ? "-" : "%.1f%%", 100 * rate);
        table_add(&table, "%s", text_count(usage->moves_to[tier]).text);
    }
    table_print(&table);
    print_result("%s", "");
    print_result("misses   %s", text_count(usage->misses).text);
    print_result("cache    %s of %s, %s evicted", text_bytes(usage->cache_bytes).text,
                 text_bytes(usage->cache_quota).text, text_count(usage->evictions).text);
    if (usage->held_bytes > 0)
        print_result("held     %s, being written or gone but still open",
                     text_bytes(usage->held_bytes).text);
    print_result("flushes  %s", usage->flushes_cache_lines ? "of cache lines" : "by syncs");
}

void report_usage(singa_scope *scope, singa_pool *pool, const invocation *call)
{
    singa_pool_usage usage = {.size = sizeof usage};
    if (singa_pool_get_usage(scope, pool, &usage) != SINGA_OK)
        return;
    if (call->common[COMMON_JSON].given)
        print_json(json_of_usage(&usage));
    else
        print_usage(&usage);
}

/* ---- ls ---- */

enum { PREFIX, ONLY_USAGE, LIST_OPTION_COUNT };

static const option list_options[LIST_OPTION_COUNT] = {
    [PREFIX] = {"--prefix", "TEXT", "list only the names that start so", .kind = OPTION_TEXT},
    [ONLY_USAGE] = {"--usage", .help = "list no objects"},
};

static void add_row(void *table, const singa_pool_object *object)
{
    table_add(table, "%s", object->name);
    table_add(table, "%s", singa_dtype_name(object->dtype));
    table_add(table, "%s", singa_format_shape(object->shape).text);
    table_add(table, "%s", text_bytes(object->bytes).text);
    table_add(table, "%s", tier_names[object->tier]);
    table_add(table, "%s%s", kind_of(object), object->flags & SINGA_POOL_PINNED ? ", pinned" : "");
}

static void add_item(void *array, const singa_pool_object *object)
{
    json_push(array, json_of_object(object));
}

static void list_as_json(singa_scope *scope, singa_pool *pool, const char *prefix)
{
    json_t *objects = json_array();
    singa_pool_usage usage = {.size = sizeof usage};
    singa_pool_list(scope, pool, prefix, add_item, objects);
    if (singa_pool_get_usage(scope, pool, &usage) != SINGA_OK) {
        json_decref(objects);
        return;
    }
    json_t *result = json_of_usage(&usage);
    json_put(result, "objects", objects);
    print_json(result);
}

static void list_objects(singa_scope *scope, singa_pool *pool, const invocation *call)
{
    const char *prefix = call->values[PREFIX].given ? call->values[PREFIX].text : "";
    bool lists = !call->values[ONLY_USAGE].given;
    if (lists && call->common[COMMON_JSON].given) {
        list_as_json(scope, pool, prefix);
        return;
    }
    text_table table = {.headings = {"name", "type", "shape", ">size", "tier", "kind"}};
    if (lists)
        singa_pool_list(scope, pool, prefix, add_row, &table);
    if (table.count > 0) {
        table_print(&table);
        print_result("%s", "");
    }
    report_usage(scope, pool, call);
}

static int list(const invocation *call)
{
    return with_pool(call, list_objects);
}

const command pool_list_command = {
    .name = "pool ls",
    .operand = "POOL",
    .summary = "List the objects, and each tier's usage and hit rate.",
    .details = "A tier's hit rate is its share of all lookups since the pool was made.",
    .example = "singa pool ls /scratch/pool --prefix checkpoint/",
    .options = list_options,
    .option_count = LIST_OPTION_COUNT,
    .run = list,
};

/* ---- check ---- */

static void add_name(void *array, const singa_pool_object *object)
{
    json_push(array, json_text(object->name));
}

static void print_name(void *user, const singa_pool_object *object)
{
    (void)user;
    print_result("damaged  %s", object->name);
}

static void check_objects(singa_scope *scope, singa_pool *pool, const invocation *call)
{
    singa_pool_usage usage = {.size = sizeof usage};
    singa_pool_get_usage(scope, pool, &usage);
    int64_t count = usage.objects[0] + usage.objects[1];
    if (!call->common[COMMON_JSON].given) {
        if (singa_pool_check(scope, pool, print_name, NULL) == SINGA_OK)
            print_result("%s object%s, no damage", text_count(count).text, plural(count));
        return;
    }
    json_t *damaged = json_array();
    bool is_sound = singa_pool_check(scope, pool, add_name, damaged) == SINGA_OK;
    print_json(json_pack("{s:b, s:I, s:o}", "sound", is_sound, "objects", (json_int_t)count,
                         "damaged", damaged));
}

static int check(const invocation *call)
{
    return with_pool(call, check_objects);
}

const command pool_check_command = {
    .name = "pool check",
    .operand = "POOL",
    .summary = "Read everything, and name each damaged object.",
    .details = "The exit status is 1 if there is damage. Such an object can still be removed.",
    .example = "singa pool check /scratch/pool",
    .run = check,
};
