/* A scope's profile, the slowest kernels first. */
#include "profile.h"

#include <stdlib.h>

typedef struct sorted_profile {
    singa_profile_row *rows;
    size_t count;
    double seconds;
} sorted_profile;

static int slower_first(const void *left, const void *right)
{
    const singa_profile_row *a = left;
    const singa_profile_row *b = right;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

static sorted_profile sort_profile(const singa_scope *scope)
{
    sorted_profile profile = {0};
    for (const singa_profile_row *row; (row = singa_profile_at(scope, profile.count));) {
        profile.rows = with_room(profile.rows, profile.count, sizeof *row);
        profile.rows[profile.count++] = *row;
        profile.seconds += row->seconds;
    }
    if (profile.rows)
        qsort(profile.rows, profile.count, sizeof *profile.rows, slower_first);
    return profile;
}

json_t *profile_as_json(const singa_scope *scope)
{
    sorted_profile profile = sort_profile(scope);
    json_t *rows = json_array();
    for (size_t index = 0; index < profile.count; index++) {
        const singa_profile_row *row = &profile.rows[index];
        json_t *item = json_object();
        json_put(item, "op", json_text(row->op));
        json_put(item, "operands", json_text(row->operands));
        json_put(item, "plugin", json_text(row->plugin));
        json_put(item, "implementation", json_text(row->implementation));
        json_put(item, "calls", json_integer(row->calls));
        json_put(item, "ms", json_number(1e3 * row->seconds));
        json_put(item, "share", json_number(row->seconds / profile.seconds));
        json_push(rows, item);
    }
    free(profile.rows);
    return rows;
}

void print_profile(const singa_scope *scope)
{
    sorted_profile profile = sort_profile(scope);
    /* The operands vary most in length, so they come last. */
    text_table table = {.headings = {">share", ">time (ms)", ">calls", "op", "plugin",
                                     "implementation", "operands"}};
    for (size_t index = 0; index < profile.count; index++) {
        const singa_profile_row *row = &profile.rows[index];
        table_add(&table, "%.1f%%", 100 * row->seconds / profile.seconds);
        table_add(&table, "%.2f", 1e3 * row->seconds);
        table_add(&table, "%s", text_count(row->calls).text);
        table_add(&table, "%s", row->op);
        table_add(&table, "%s", row->plugin);
        table_add(&table, "%s", row->implementation);
        table_add(&table, "%s", row->operands);
    }
    table_print(&table);
    free(profile.rows);
}
