/* Warns of all that loading a table left out, filled in or took a view on. */
#include "loading.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Where the average class or category has so many rows, one with a single row stands out. */
enum { USUAL_NAME_ROWS = 5 };

static void warn_of(const table_loader *loader, const char *subject, const item_list *list)
{
    if (list->count > 0)
        singa_log_message(SINGA_LOG_WARNING, "%s: %s: %s", loader->layout->path, subject,
                          list->text);
}

/* What training left out is no news, and may not even be in this file. */
static void report_omissions(const table_loader *loader)
{
    for (omission reason = OMITTED_IDENTIFIER; reason < OMISSION_COUNT; reason++) {
        item_list names = {0};
        for (int64_t index = 0; index < loader->schema->count; index++) {
            const table_column *column = &loader->schema->columns[index];
            if (column->type == COLUMN_IGNORED && column->reason == reason && !column->is_known)
                list_add(&names, "%s", excerpt_of(span_of(column->name)).text);
        }
        char subject[128];
        snprintf(subject, sizeof subject, "columns with %s are left out", omission_reasons[reason]);
        warn_of(loader, subject, &names);
    }
}

static void report_cells(const table_loader *loader)
{
    item_list filled = {0};
    item_list dropped = {0};
    item_list unseen = {0};
    item_list constant = {0};
    for (int64_t index = 0; index < loader->width; index++) {
        const column_load *load = &loader->loads[index];
        const table_column *column = load->column;
        excerpt name = excerpt_of(span_of(column->name));
        bool drops = loader->policy == SINGA_MISSING_DROP || column == loader->schema->label;
        if (column->missing > 0)
            list_add(drops ? &dropped : &filled, "%" PRId64 " in %s (first in line %" PRId64 ")",
                     column->missing, name.text, load->first_missing_line);
        if (load->unseen > 0)
            list_add(&unseen, "%" PRId64 " in %s (first \"%s\" in line %" PRId64 ")", load->unseen,
                     name.text, load->first_unseen, load->first_unseen_line);
        if (!column->is_known && (load->is_numeric ? load->squares == 0 : column->names.count < 2))
            list_add(&constant, "%s", name.text);
    }
    char subject[128];
    snprintf(subject, sizeof subject,
             "%" PRId64 " of %" PRId64 " rows are left out for missing values", loader->dropped,
             loader->dropped + loader->kept);
    warn_of(loader, subject, &dropped);
    warn_of(loader, "missing values become the training mean, or no category", &filled);
    warn_of(loader, "categories that training did not have count as none", &unseen);
    warn_of(loader, "these columns have one value in all training rows", &constant);
}

/* They stay apart, for a and A may well be two classes. */
static void report_similar_names(singa_scope *scope, const table_loader *loader,
                                 const table_column *column)
{
    dictionary folded = {0};
    item_list pairs = {0};
    for (int64_t index = 0; index < column->names.count; index++) {
        text_span name = column->names.entries[index].word;
        char *key = fold_name(scope, name);
        int64_t known = folded.count;
        int64_t number = key ? dictionary_add(scope, &folded, span_of(key)) : -1;
        free(key);
        if (number == known)
            folded.entries[number].tally = index;
        else if (number >= 0)
            list_add(&pairs, "\"%s\" and \"%s\"",
                     excerpt_of(column->names.entries[folded.entries[number].tally].word).text,
                     excerpt_of(name).text);
    }
    dictionary_free(&folded);
    char subject[192];
    snprintf(subject, sizeof subject, "names in %s differ only in case or spacing, but stay apart",
             excerpt_of(span_of(column->name)).text);
    warn_of(loader, subject, &pairs);
}

/* This catches every kind of misspelling, unseen ones too. */
static void report_lone_names(const table_loader *loader, const table_column *column)
{
    const dictionary *names = &column->names;
    item_list lone = {0};
    for (int64_t index = 0; index < names->count; index++)
        if (names->entries[index].tally == 1)
            list_add(&lone, "\"%s\"", excerpt_of(names->entries[index].word).text);
    char subject[192];
    snprintf(subject, sizeof subject, "these %s of %s have only one row, and may be misspelt",
             column->type == COLUMN_CLASS ? "classes" : "categories",
             excerpt_of(span_of(column->name)).text);
    if (loader->kept >= USUAL_NAME_ROWS * names->count)
        warn_of(loader, subject, &lone);
}

void load_report(singa_scope *scope, const table_loader *loader)
{
    report_omissions(loader);
    report_cells(loader);
    for (int64_t index = 0; index < loader->width; index++) {
        const table_column *column = loader->loads[index].column;
        if (column->is_known)
            continue;
        report_similar_names(scope, loader, column);
        report_lone_names(loader, column);
    }
    const table_column *label = loader->schema->label;
    if (label && label->is_whole && label->names.count > MANY_CLASSES)
        singa_log_message(SINGA_LOG_WARNING,
                          "%s: the label's %" PRId64 " whole numbers are taken as classes; if they "
                          "are amounts, set `label_kind` (--label-kind) to numbers",
                          loader->layout->path, label->names.count);
}
