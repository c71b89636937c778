/* Turns the sums and counts over a table's training rows into scaling, categories and classes. */
#include "loading.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static void settle_scaling(const column_load *load, const singa_dataset_options *options)
{
    if (load->column->type == COLUMN_TARGET ? options->raw_label : options->raw_inputs) {
        load->column->mean = 0;
        load->column->deviation = 1;
        return;
    }
    double count = load->count > 0 ? (double)load->count : 1;
    double offset = load->sum / count;
    double variance = load->squares / count - offset * offset;
    load->column->mean = load->origin + offset;
    load->column->deviation = variance > 0 ? sqrt(variance) : 1;
}

/* NaN for a word. */
static double value_of(text_span name)
{
    double value;
    const char *end = name.text + name.length;
    return scan_number(name.text, end, '.', &value) == end ? value : NAN;
}

/* Numbers by size, and then words by code point: the same in every locale and order of rows. */
static int compare_names(const void *left, const void *right)
{
    text_span a = ((const dictionary_entry *)left)->word;
    text_span b = ((const dictionary_entry *)right)->word;
    double first = value_of(a);
    double second = value_of(b);
    int order = (isnan(first) != 0) - (isnan(second) != 0) + (first > second) - (first < second);
    return order ? order : strcmp(a.text, b.text);
}

/* Keeps the names that were learnt from, in order. */
static void settle_names(singa_scope *scope, table_column *column)
{
    dictionary met = column->names;
    column->names = (dictionary){0};
    column->places = allocate_zeroed(scope, met.count, sizeof *column->places);
    dictionary_entry *sorted = allocate_zeroed(scope, met.count, sizeof *sorted);
    if (sorted && met.count > 0) {
        memcpy(sorted, met.entries, met.count * sizeof *sorted);
        qsort(sorted, met.count, sizeof *sorted, compare_names);
        for (int64_t index = 0; index < met.count; index++) {
            const dictionary_entry *entry = &sorted[index];
            int64_t place =
                entry->tally > 0 ? dictionary_add(scope, &column->names, entry->word) : UNSEEN;
            column->places[dictionary_find(&met, entry->word)] = place;
            if (place >= 0)
                column->names.entries[place].tally = entry->tally;
        }
    }
    free(sorted);
    dictionary_free(&met);
}

/* Classes recur, and numbered ones leave few gaps. */
static void check_classes(singa_scope *scope, const table_loader *loader)
{
    const table_column *label = loader->schema->label;
    if (failed(scope) || !label || !label->is_guessed || label->names.count <= FEW_CLASSES)
        return;
    int64_t count = label->names.count;
    bool seldom_recur = 2 * count > loader->kept;
    double range =
        value_of(label->names.entries[count - 1].word) - value_of(label->names.entries[0].word);
    bool leave_gaps = !(range < 2 * (double)count);
    if (label->is_whole ? leave_gaps && (seldom_recur || count > MANY_CLASSES)
                        : seldom_recur && count > MOST_FOUND_CLASSES)
        table_fail(scope, loader->layout, loader->layout->first_line, label->source,
                   "with %" PRId64 " different %s in %" PRId64 " rows, the label may not hold "
                   "classes; say what it holds with " CLASSES_OR_NUMBERS,
                   count, label->is_whole ? "whole numbers" : "texts", loader->kept);
}

static void check_inputs(singa_scope *scope, const table_schema *schema)
{
    item_list ignored = {0};
    int64_t inputs = 0;
    for (int64_t index = 0; index < schema->count; index++) {
        const table_column *column = &schema->columns[index];
        inputs += column_inputs(column);
        if (column->type == COLUMN_IGNORED && !column->is_known)
            list_add(&ignored, "%s (%s)", excerpt_of(span_of(column->name)).text,
                     omission_reasons[column->reason]);
    }
    if (inputs == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "no column is left to predict from%s%s",
                   ignored.count ? "; left out are " : "", ignored.text);
    if (inputs > MOST_INPUTS)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "its categories make %" PRId64 " inputs, but a table has %d at most", inputs,
                   MOST_INPUTS);
}

void load_settle(singa_scope *scope, const table_loader *loader)
{
    for (column_load *load = loader->loads; load < loader->loads + loader->width; load++) {
        if (!load->column->is_known && load->is_numeric)
            settle_scaling(load, &loader->dataset->options);
        else if (!load->column->is_known)
            settle_names(scope, load->column);
    }
    check_inputs(scope, loader->schema);
    check_classes(scope, loader);
}
