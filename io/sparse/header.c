/* Tells the form of a sparse tensor's text by its first lines, and reads its header. */
#include "form.h"
#include "table/number.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

typedef struct header_reader {
    singa_scope *scope;
    block_reader blocks;
    text_block block;
    size_t used;  /* of the block */
    int64_t line; /* the number of the last one read */
} header_reader;

/* ---- Lines ---- */

/* Gives the next line that is not blank. */
static bool read_line(header_reader *reader, text_span *line)
{
    do {
        if (reader->used >= reader->block.length) {
            text_block next = {.text = reader->block.text};
            if (!next.text || !blocks_next(reader->scope, &reader->blocks, &next)) {
                reader->line++;
                return false;
            }
            reader->block = next;
            reader->used = 0;
        }
        const char *at = reader->block.text + reader->used;
        *line = span_trim(next_line(&at));
        reader->used = MIN((size_t)(at - reader->block.text), reader->block.length);
        reader->line++;
    } while (line->length == 0);
    return true;
}

/* Of the next line that is no comment; there are none at the end. */
static line_words read_words(header_reader *reader)
{
    line_words split = {0};
    for (text_span line; split.count == 0 && !failed(reader->scope) && read_line(reader, &line);)
        split = split_line(line);
    return split;
}

static void take_numbers(singa_scope *scope, const line_words *split, int count, int64_t *numbers,
                         const char *what)
{
    if (split->count == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "truncated: the file ends before %s", what);
    else if (split->count != count)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it should give %s in %d number%s, but has %d", what,
                   count, count == 1 ? "" : "s", split->count);
    for (int index = 0; index < count && !failed(scope); index++) {
        const char *problem = read_whole_number(split->words[index], &numbers[index]);
        if (problem)
            singa_fail(scope, SINGA_ERROR_FORMAT, "it should give %s, but \"%s\" %s", what,
                       excerpt_of(split->words[index]).text, problem);
    }
}

static void read_numbers(header_reader *reader, int count, int64_t *numbers, const char *what)
{
    line_words split = read_words(reader);
    take_numbers(reader->scope, &split, count, numbers, what);
}

static void set_order(singa_scope *scope, text_form *form, int64_t order)
{
    if (order < 1 || order > SINGA_MAX_RANK)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "it gives the tensor %" PRId64 " modes, but there may be 1 to %d", order,
                   SINGA_MAX_RANK);
    else
        form->order = (int)order;
}

/* ---- ParTI and Tensor Toolbox ---- */

static void read_shape(header_reader *reader, text_form *form, const line_words *first)
{
    int64_t order = 0;
    take_numbers(reader->scope, first, 1, &order, "the tensor's order");
    set_order(reader->scope, form, order);
    read_numbers(reader, form->order, form->sizes, "the sizes of the modes");
    form->has_sizes = true;
}

static void read_toolbox(header_reader *reader, text_form *form)
{
    line_words order = read_words(reader);
    read_shape(reader, form, &order);
    read_numbers(reader, 1, &form->count, "the count of entries");
}

/* ---- Matrix Market ---- */

static bool is_banner(text_span line)
{
    static const char name[] = "MatrixMarket";
    size_t marks = strspn(line.text, "%");
    return marks > 0 && line.length >= marks + strlen(name) &&
           strncasecmp(line.text + marks, name, strlen(name)) == 0;
}

/* Returns the word's place among the choices, or 0 after an error. */
static int choose(singa_scope *scope, text_span word, const char *const *choices)
{
    item_list known = {0};
    for (int place = 0; choices[place]; place++) {
        if (span_is_word(word, (const char *const[]){choices[place], NULL}))
            return place;
        list_add(&known, "%s", choices[place]);
    }
    singa_fail(scope, SINGA_ERROR_FORMAT, "the banner has \"%s\", where it needs one of: %s",
               excerpt_of(word).text, known.text);
    return 0;
}

static void read_banner(singa_scope *scope, text_form *form, text_span line)
{
    enum { NAME, OBJECT, LAYOUT, FIELD, SYMMETRY, WORD_COUNT };
    static const char *const objects[] = {"vector", "matrix", NULL};
    static const char *const layouts[] = {"coordinate", "array", NULL};
    static const char *const fields[] = {"pattern",          "real", "double", "integer",
                                         "unsigned-integer", NULL};
    static const char *const symmetries[] = {"general", "symmetric", "hermitian", "skew-symmetric",
                                             NULL};
    static const int mirrors[] = {0, 1, 1, -1};

    size_t marks = strspn(line.text, "%");
    line_words split = split_line((text_span){line.text + marks, line.length - marks});
    if (split.count != WORD_COUNT) {
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "the banner needs four words, such as \"matrix coordinate real general\"");
        return;
    }
    if (span_is_word(split.words[FIELD], (const char *const[]){"complex", NULL}))
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "its values are complex, which no dtype holds");
    form->order = 1 + choose(scope, split.words[OBJECT], objects);
    form->is_array = choose(scope, split.words[LAYOUT], layouts) == 1;
    form->is_pattern = choose(scope, split.words[FIELD], fields) == 0;
    form->mirror = mirrors[choose(scope, split.words[SYMMETRY], symmetries)];
    if (form->is_pattern && form->is_array)
        singa_fail(scope, SINGA_ERROR_FORMAT, "an array lists values, so it cannot be a pattern");
}

/* A symmetric array stores the lower triangle, and a skew-symmetric one leaves out its diagonal. */
static int64_t count_array(singa_scope *scope, const text_form *form)
{
    int64_t rows = form->sizes[0];
    int64_t columns = form->order == 2 ? form->sizes[1] : 1;
    int64_t count;
    if (__builtin_mul_overflow(rows, columns + form->mirror, &count))
        singa_fail(scope, SINGA_ERROR_FORMAT, "an array of this shape has over 2^63 values");
    return form->mirror ? count / 2 : count;
}

static void read_market(header_reader *reader, text_form *form, text_span banner)
{
    read_banner(reader->scope, form, banner);
    int64_t numbers[3] = {0};
    read_numbers(reader, form->order + !form->is_array, numbers,
                 form->is_array ? "the shape" : "the shape and the count of entries");
    memcpy(form->sizes, numbers, form->order * sizeof *numbers);
    if (form->mirror && (form->order != 2 || numbers[0] != numbers[1]))
        singa_fail(reader->scope, SINGA_ERROR_FORMAT,
                   "the banner says that it is symmetric, but it is not a square matrix");
    form->count = form->is_array ? count_array(reader->scope, form) : numbers[form->order];
    form->has_sizes = true;
    form->least_index = 1;
}

/* ---- Telling them apart ---- */

static bool is_number(text_span word)
{
    double value;
    return scan_number(word.text, word.text + word.length, '.', &value) == word.text + word.length;
}

static void read_header(header_reader *reader, text_form *form, bool is_frostt)
{
    static const char *const toolbox_names[] = {"sptensor", NULL};
    line_words first = {0};
    text_span line;
    while (first.count == 0 && read_line(reader, &line)) {
        if (is_banner(line)) {
            form->format = "matrix-market";
            read_market(reader, form, line);
            return;
        }
        first = split_line(line);
    }
    if (first.count == 1 && span_is_word(first.words[0], toolbox_names)) {
        form->format = "sptensor";
        read_toolbox(reader, form);
    } else if (first.count == 1 && is_number(first.words[0])) {
        form->format = "parti";
        read_shape(reader, form, &first);
    } else if (first.count == 1 && is_frostt) {
        singa_fail(reader->scope, SINGA_ERROR_FORMAT,
                   "\"%s\" is no entry, which is indices and a value with spaces or tabs between "
                   "them; a file with other delimiters needs a name that ends in .csv",
                   excerpt_of(line).text);
    } else if (first.count > 1 && (is_frostt || is_number(first.words[0]))) {
        form->format = "frostt";
        set_order(reader->scope, form, first.count - 1);
        reader->used = 0; /* that line is an entry, and those before it are comments */
    } else if (first.count == 0 && !failed(reader->scope)) {
        reader->line = 0;
        singa_fail(reader->scope, SINGA_ERROR_FORMAT, "it has no entries");
    }
}

text_form form_read(singa_scope *scope, const char *path, bool is_frostt)
{
    text_form form = {.count = -1};
    header_reader reader = {.scope = scope};
    blocks_open(scope, &reader.blocks, path);
    reader.block.text = allocate_zeroed(scope, BLOCK_ROOM, 1);
    if (reader.block.text)
        read_header(&reader, &form, is_frostt);
    if (reader.line > 0)
        singa_fail_context(scope, "line %" PRId64, reader.line);
    form.body = reader.block.position + reader.used;
    for (int mode = 0; mode < form.order; mode++)
        form.greatest_indices[mode] = form.has_sizes ? form.sizes[mode] : GREATEST_INDEX;
    free(reader.block.text);
    blocks_close(&reader.blocks);
    return form;
}
