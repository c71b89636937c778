/* Which of a file's columns is which: by the options, or by the names in a preparation. */
#include "schema.h"

#include <inttypes.h>
#include <stdlib.h>

/* In order of preference, for a table of points has x, y and a label. */
static const char *const usual_labels[] = {"label", "target", "class", "y"};

enum { NOT_FOUND = -1, AMBIGUOUS = -2 };

typedef struct column_finder {
    const table_layout *layout;
    dictionary folded; /* each tally is the column's place, or AMBIGUOUS */
} column_finder;

void schema_free(table_schema *schema)
{
    for (int64_t index = 0; index < schema->count; index++) {
        free(schema->columns[index].name);
        dictionary_free(&schema->columns[index].names);
        free(schema->columns[index].places);
    }
    free(schema->columns);
    *schema = (table_schema){0};
}

static int64_t add_folded(singa_scope *scope, dictionary *names, const char *name)
{
    char *folded = fold_name(scope, span_of(name));
    int64_t number = folded ? dictionary_add(scope, names, span_of(folded)) : -1;
    free(folded);
    return number;
}

header_hints schema_hints(singa_scope *scope, const table_schema *schema,
                          const singa_dataset_options *options)
{
    header_hints hints = {.are_trained = schema->is_prepared,
                          .is_unlikely = schema->is_prepared && !schema->has_header};
    if (options->label)
        add_folded(scope, &hints.names, options->label);
    /* Without a header the names were made up, and a cell that has one proves nothing. */
    for (int64_t index = 0; !hints.is_unlikely && index < schema->count && !failed(scope); index++)
        add_folded(scope, &hints.names, schema->columns[index].name);
    for (size_t row = 0; !options->label && !schema->count && row < COUNT_OF(usual_labels); row++)
        add_folded(scope, &hints.names, usual_labels[row]);
    return hints;
}

/* ---- Finding columns ---- */

static const char *name_at(const table_layout *layout, int64_t place)
{
    return layout->names.entries[place].word.text;
}

static column_finder finder_create(singa_scope *scope, const table_layout *layout)
{
    column_finder finder = {.layout = layout};
    for (int64_t place = 0; place < layout->width; place++) {
        int64_t known = finder.folded.count;
        int64_t number = add_folded(scope, &finder.folded, name_at(layout, place));
        if (number >= 0)
            finder.folded.entries[number].tally = number < known ? AMBIGUOUS : place;
    }
    return finder;
}

static int64_t find_named(singa_scope *scope, const column_finder *finder, text_span name)
{
    int64_t place = dictionary_find(&finder->layout->names, name);
    char *folded = place < 0 && finder->folded.entries ? fold_name(scope, name) : NULL;
    int64_t number = folded ? dictionary_find(&finder->folded, span_of(folded)) : -1;
    free(folded);
    return number >= 0 ? finder->folded.entries[number].tally : place;
}

/* By its name, or else by its number. */
static int64_t find_column(singa_scope *scope, const column_finder *finder, text_span name)
{
    int64_t place = find_named(scope, finder, name);
    double number;
    if (place == NOT_FOUND &&
        scan_number(name.text, name.text + name.length, '.', &number) == name.text + name.length &&
        is_whole_number(number) && number >= 1 && number <= (double)finder->layout->width)
        return (int64_t)number - 1;
    return place;
}

static item_list list_columns(const table_layout *layout)
{
    item_list list = {0};
    for (int64_t place = 0; place < layout->width; place++)
        list_add(&list, "%s", excerpt_of(layout->names.entries[place].word).text);
    return list;
}

static void fail_to_find(singa_scope *scope, const table_layout *layout, const char *wanted)
{
    if (layout->header.cells)
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s; line %" PRId64 " names %s", wanted,
                   layout->header.line, list_columns(layout).text);
    else
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "%s; the file has no header, so its columns go by the numbers 1 to %" PRId64,
                   wanted, layout->width);
}

/* By its name or its number. Returns a negative place after an error. */
static int64_t find_asked(singa_scope *scope, const column_finder *finder, text_span name,
                          const char *option)
{
    const table_layout *layout = finder->layout;
    int64_t place = find_named(scope, finder, name);
    if (place == AMBIGUOUS || (place >= 0 && layout->names.entries[place].tally > 0)) {
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "line %" PRId64 ": several columns are called \"%s\"; give its number in %s",
                   layout->header.line, excerpt_of(name).text, option);
        return AMBIGUOUS;
    }
    place = find_column(scope, finder, name);
    if (place >= 0)
        return place;
    char *wanted = format_text(scope, "it has no column \"%s\", as %s asks%s",
                               excerpt_of(name).text, option, accent_hint(name));
    if (wanted)
        fail_to_find(scope, layout, wanted);
    free(wanted);
    return NOT_FOUND;
}

int64_t layout_column(singa_scope *scope, const table_layout *layout, text_span name,
                      const char *option)
{
    column_finder finder = finder_create(scope, layout);
    int64_t place = find_asked(scope, &finder, name, option);
    dictionary_free(&finder.folded);
    return place;
}

static int64_t find_label(singa_scope *scope, const column_finder *finder, const char *label)
{
    static const char option[] = "`label` (--label)";
    if (label)
        return find_asked(scope, finder, span_trim(span_of(label)), option);
    for (size_t row = 0; row < COUNT_OF(usual_labels); row++)
        if (find_named(scope, finder, span_of(usual_labels[row])) != NOT_FOUND)
            return find_asked(scope, finder, span_of(usual_labels[row]), option);
    fail_to_find(scope, finder->layout,
                 "no column is called label, target, class or y, so say which one is to be "
                 "predicted with `label` (--label)");
    return NOT_FOUND;
}

/* ---- A file's own schema ---- */

text_span next_listed(const char **list)
{
    text_span name = {*list, strcspn(*list, ",")};
    *list += name.length + (name.text[name.length] == ',');
    return span_trim(name);
}

static void mark_listed(singa_scope *scope, table_schema *schema, const column_finder *finder,
                        const char *list, column_type type, const char *option)
{
    while (list && *list && !failed(scope)) {
        text_span name = next_listed(&list);
        int64_t place = name.length > 0 ? find_asked(scope, finder, name, option) : NOT_FOUND;
        if (place >= 0) {
            schema->columns[place].type = type;
            schema->columns[place].reason = OMITTED_AS_ASKED;
        }
    }
}

/* id, user_id, "Row ID" or PassengerId; and the unnamed first column that pandas and R write. */
static bool is_identifier(const table_layout *layout, int64_t place)
{
    static const char *const whole_names[] = {"id", "unnamed: 0", NULL};
    static const char *const endings[] = {"_id", " id", ".id", "-id", NULL};
    text_span name = layout->names.entries[place].word;
    if (!layout->header.cells || !layout->is_numeric[place])
        return false;
    if (span_is_word(name, whole_names) || (place == 0 && layout->header.cells[0].length == 0))
        return true;
    if (name.length <= 3)
        return false;
    const char *tail = name.text + name.length - 3;
    return span_is_word(span_of(tail), endings) ||
           (tail[0] >= 'a' && tail[0] <= 'z' && tail[1] == 'I' && strchr("dD", tail[2]));
}

static void make_label(table_schema *schema, table_column *label,
                       const singa_dataset_options *options)
{
    static const column_type types[] = {[SINGA_LABEL_BY_CONTENT] = COLUMN_ANY_LABEL,
                                        [SINGA_LABEL_CLASSES] = COLUMN_CLASS,
                                        [SINGA_LABEL_NUMBERS] = COLUMN_TARGET,
                                        [SINGA_LABEL_NONE] = COLUMN_IGNORED};
    bool has_classes = label->type == COLUMN_CATEGORY || options->class_count > 0;
    label->type = types[options->label_kind];
    label->reason = OMITTED_AS_ASKED;
    if (label->type == COLUMN_ANY_LABEL && has_classes)
        label->type = COLUMN_CLASS;
    schema->label = label->type == COLUMN_IGNORED ? NULL : label;
}

static void choose_label(singa_scope *scope, table_schema *schema, const column_finder *finder,
                         const singa_dataset_options *options)
{
    bool is_wanted = options->label_kind != SINGA_LABEL_NONE;
    int64_t place = is_wanted || options->label ? find_label(scope, finder, options->label) : -1;
    if (place >= 0)
        make_label(schema, &schema->columns[place], options);
}

static void adopt_columns(singa_scope *scope, table_schema *schema, const column_finder *finder,
                          const singa_dataset_options *options)
{
    const table_layout *layout = finder->layout;
    schema->columns = allocate_zeroed(scope, layout->width, sizeof *schema->columns);
    if (!schema->columns)
        return;
    schema->count = layout->width;
    schema->delimiter = layout->delimiter;
    schema->has_header = layout->header.cells != NULL;
    for (int64_t place = 0; place < layout->width; place++)
        schema->columns[place] = (table_column){
            .name = format_text(scope, "%s", name_at(layout, place)),
            .type = is_identifier(layout, place) ? COLUMN_IGNORED : COLUMN_ANY_INPUT,
            .reason = OMITTED_IDENTIFIER,
            .source = place,
        };
    mark_listed(scope, schema, finder, options->categorical, COLUMN_CATEGORY,
                "`categorical` (--categorical)");
    mark_listed(scope, schema, finder, options->ignored, COLUMN_IGNORED, "`ignored` (--ignore)");
    choose_label(scope, schema, finder, options);
}

/* ---- A prepared schema ---- */

/* The schema's column that stands at this place in the file, or NULL. */
static table_column *column_at(singa_scope *scope, const table_schema *schema,
                               const column_finder *finder, int64_t place)
{
    if (place < 0)
        return NULL;
    if (!schema->has_header || !finder->layout->header.cells)
        return finder->layout->width == schema->count ? &schema->columns[place] : NULL;
    table_column *found = NULL;
    for (table_column *column = schema->columns; column < schema->columns + schema->count; column++)
        if (find_named(scope, finder, span_of(column->name)) == place)
            found = column;
    return found;
}

static void refuse_input(singa_scope *scope, const table_column *column, const char *role)
{
    if (column && column_inputs(column) > 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the model takes \"%s\" as an input, so it cannot be %s",
                   excerpt_of(span_of(column->name)).text, role);
}

/* The options may repeat those of training, and so name columns that this file lacks. Returns the
 * place of the label that they name, if there is one. */
static int64_t keep_inputs(singa_scope *scope, const table_schema *schema,
                           const column_finder *finder, const singa_dataset_options *options)
{
    for (const char *list = options->ignored; list && *list && !failed(scope);) {
        int64_t place = find_column(scope, finder, next_listed(&list));
        refuse_input(scope, column_at(scope, schema, finder, place), "ignored");
    }
    if (!options->label)
        return NOT_FOUND;
    int64_t place = find_column(scope, finder, span_trim(span_of(options->label)));
    refuse_input(scope, column_at(scope, schema, finder, place), "the label");
    return place;
}

/* For a new head. The inputs stay as the model knows them. */
static void renew_label(singa_scope *scope, table_schema *schema, const column_finder *finder,
                        const singa_dataset_options *options)
{
    int64_t place = options->label ? find_label(scope, finder, options->label) : NOT_FOUND;
    table_column *named = column_at(scope, schema, finder, place);
    refuse_input(scope, named, "the label");
    table_column *label = named ? named : schema->label;
    if (!label || failed(scope))
        return;
    if (schema->label)
        schema->label->type = COLUMN_IGNORED;
    if (place >= 0 && schema->has_header && finder->layout->header.cells) {
        free(label->name);
        label->name = format_text(scope, "%s", name_at(finder->layout, place));
    }
    label->is_known = false;
    make_label(schema, label, options);
}

static bool is_needed(const table_column *column, const table_schema *schema, bool wants_label)
{
    return column == schema->label ? wants_label : column->type != COLUMN_IGNORED;
}

/* Without names, the file must have all the columns, or all but the label, or the needed ones. */
static bool match_places(table_schema *schema, int64_t width, bool wants_label)
{
    int64_t needed = 0;
    for (int64_t index = 0; index < schema->count; index++)
        needed += is_needed(&schema->columns[index], schema, wants_label);
    bool lacks_label = schema->label && !wants_label && width == schema->count - 1;
    if (width != schema->count && width != needed && !lacks_label)
        return false;
    int64_t place = 0;
    for (int64_t index = 0; index < schema->count; index++) {
        table_column *column = &schema->columns[index];
        bool is_read = is_needed(column, schema, wants_label);
        column->source = is_read ? place : NOT_FOUND;
        place += is_read || width == schema->count || (lacks_label && column != schema->label);
    }
    return true;
}

static void match_columns(singa_scope *scope, table_schema *schema, const column_finder *finder,
                          const singa_dataset_options *options)
{
    const table_layout *layout = finder->layout;
    bool wants_label = options->label_kind != SINGA_LABEL_NONE;
    int64_t label_place = keep_inputs(scope, schema, finder, options);
    if (wants_label && !schema->label)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the preparation has no label column");
    bool has_names = schema->has_header && layout->header.cells;
    if (!has_names && match_places(schema, layout->width, wants_label)) {
        if (schema->label && wants_label && label_place >= 0 && layout->width == schema->count)
            schema->label->source = label_place;
        return;
    }

    /* Two of the schema's columns, such as x and X, must not share one of the file's. */
    bool *is_taken = allocate_zeroed(scope, layout->width, sizeof *is_taken);
    item_list lacking = {0};
    for (int64_t index = 0; is_taken && index < schema->count; index++) {
        table_column *column = &schema->columns[index];
        column->source = NOT_FOUND;
        if (!is_needed(column, schema, wants_label))
            continue;
        if (has_names && column == schema->label && options->label)
            column->source = find_label(scope, finder, options->label);
        else if (has_names)
            column->source = find_named(scope, finder, span_of(column->name));
        if (column->source < 0 || is_taken[column->source])
            list_add(&lacking, "%s", excerpt_of(span_of(column->name)).text);
        else
            is_taken[column->source] = true;
    }
    free(is_taken);
    if (lacking.count > 0 && has_names)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "line %" PRId64 ": the header lacks %" PRId64
                   " of the columns that the model was trained with: %s",
                   layout->header.line, lacking.count, lacking.text);
    else if (lacking.count > 0)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "%s has no header, so columns go by their places; but there are %" PRId64
                   ", and the model needs %" PRId64 ": %s",
                   schema->has_header ? "it" : "the training file", layout->width, lacking.count,
                   lacking.text);
}

static void adopt_classes(singa_scope *scope, table_column *label,
                          const singa_dataset_options *options)
{
    if (options->class_count > MOST_CLASSES)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a table has %d classes at most", MOST_CLASSES);
    for (int64_t index = 0; index < options->class_count && !failed(scope); index++) {
        const char *name = options->class_names[index];
        if (dictionary_add(scope, &label->names, span_of(name)) != index)
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "two classes are called \"%s\"", name);
    }
    if (label->is_known && options->class_count == 0 && options->label_kind != SINGA_LABEL_NONE)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the preparation is for classes, so it needs `class_names` beside it");
    label->is_known |= options->class_count > 0;
}

void schema_bind(singa_scope *scope, table_schema *schema, const table_layout *layout,
                 const singa_dataset_options *options)
{
    if (failed(scope))
        return;
    column_finder finder = finder_create(scope, layout);
    if (schema->is_prepared && options->new_label)
        renew_label(scope, schema, &finder, options);
    if (schema->is_prepared)
        match_columns(scope, schema, &finder, options);
    else
        adopt_columns(scope, schema, &finder, options);
    dictionary_free(&finder.folded);
    if (schema->label && schema->label->type == COLUMN_CLASS)
        adopt_classes(scope, schema->label, options);
}
