/* singa convert: the table of conversions, by what IN holds and by how OUT's name ends. */
#include "convert/convert.h"
#include "backend.h"
#include "request.h"

#include <singa/extend.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const splits[] = {"train", "test", NULL};

static const option options[OPTION_COUNT] = {
    READING_OPTIONS,
    NONZEROS_OPTIONS,
    [TENSOR] = {"--tensor", "NAME", "take only this tensor, or give an unnamed one a name",
                .kind = OPTION_TEXT},
    [SPLIT] = {"--split", "SPLIT", ": the part of a data set to take", .kind = OPTION_CHOICE,
               .words = splits},
};

enum {
    ARRAYS = HOLDS_TENSORS | HOLDS_PAIRS,
    TENSORS = ARRAYS | HOLDS_MODEL | HOLDS_ONNX_TENSOR | HOLDS_IMAGE,
    RECORDS = HOLDS_RECORDS | HOLDS_IMAGE_RECORDS,
    DATA_SETS = HOLDS_DATA | HOLDS_IMAGE_RECORDS,
    MAX_ENDINGS = 2
};

static const char folder_ending[] = "/";

typedef struct route {
    unsigned from; /* kinds of content */
    const char *endings[MAX_ENDINGS];
    const char *format;
    void (*convert)(const conversion *job);
} route;

/* The first row that fits counts. Records that are asked for tensors get a snapshot's error, and
 * tensors that are asked for images are taken as a data set. */
static const route routes[] = {
    {HOLDS_ONNX_MODEL, {".safetensors"}, "safetensors", convert_model},
    {HOLDS_MODEL | HOLDS_ONNX_MODEL, {".onnx"}, "onnx", convert_model},
    {TENSORS | HOLDS_RECORDS, {".safetensors"}, "safetensors", convert_tensors},
    {TENSORS | HOLDS_RECORDS, {".npz"}, "npz", convert_tensors},
    {TENSORS | HOLDS_DATA, {".npy"}, "npy", convert_tensors},
    {TENSORS, {".idx", "-ubyte"}, "idx", convert_tensors},
    {DATA_SETS | HOLDS_PAIRS, {".csv"}, "csv", convert_dataset},
    {TENSORS, {".csv"}, "csv", convert_tensors},
    {HOLDS_SPARSE | HOLDS_TENSORS | HOLDS_DATA, {".tns"}, "frostt", convert_sparse},
    {HOLDS_SPARSE | HOLDS_TENSORS | HOLDS_DATA, {".sptensor"}, "sptensor", convert_sparse},
    {HOLDS_SPARSE | HOLDS_TENSORS | HOLDS_DATA, {".mtx"}, "matrix-market", convert_sparse},
    {HOLDS_SPARSE, {".npy"}, "npy", convert_sparse},
    {TENSORS, {".bin"}, "snapshot", convert_tensors},
    {TENSORS, {".png"}, "png", convert_to_image},
    {TENSORS, {".jpg", ".jpeg"}, "jpeg", convert_to_image},
    {RECORDS, {".rec", ".bin"}, "records", convert_records},
    {RECORDS, {".lmdb"}, "lmdb", convert_records},
    {DATA_SETS, {".npz"}, "npz", convert_dataset},
    {DATA_SETS | ARRAYS, {".rec", ".bin"}, "records", convert_dataset},
    {DATA_SETS | ARRAYS, {".lmdb"}, "lmdb", convert_dataset},
    {DATA_SETS | ARRAYS, {folder_ending}, "images", convert_dataset},
};

void warn_of_loss(const conversion *job, const char *format, ...)
{
    if (singa_scope_status(job->scope) != SINGA_OK)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    print_note("singa: warning: %s: %s", job->output, text);
    free(text);
}

/* ---- Choosing ---- */

/* A folder's name has no extension, or has a slash after it; but "x.lmdb/" is LMDB. */
static bool ends_with(const char *path, const char *ending)
{
    char *name = text_file_name(path);
    bool fits = ending == folder_ending ? !strchr(name, '.') || text_has_extension(path, ending)
                                        : text_has_extension(name, ending);
    free(name);
    return fits;
}

static const route *find_route(content kind, const char *output)
{
    for (const route *row = routes; row < routes + COUNT_OF(routes); row++)
        for (size_t index = 0; index < MAX_ENDINGS && row->endings[index]; index++)
            if ((row->from & kind) && ends_with(output, row->endings[index]))
                return row;
    return NULL;
}

static int refuse(const conversion *job)
{
    char *choices = text_format("%s", "");
    for (const route *row = routes; row < routes + COUNT_OF(routes); row++) {
        const char *ending = row->endings[0] == folder_ending ? "a folder" : row->endings[0];
        if ((row->from & job->kind) && !strstr(choices, ending))
            text_append(&choices, "%s%s", *choices ? ", " : "", ending);
    }
    usage_error(job->call, "cannot convert %s to %s: it holds %s, for %s", job->input, job->output,
                content_name(job->kind), choices);
    free(choices);
    return EXIT_USAGE;
}

/* Options and OUT say what is meant where a file can be taken in two ways. */
static content choose_content(const invocation *call, const char *input)
{
    content kind = has_nonzeros_options(call) ? HOLDS_SPARSE : content_of(input);
    if (kind == HOLDS_PAIRS && call->values[TENSOR].given)
        return HOLDS_TENSORS;
    const char *output = call->further[0];
    bool wants_records = ends_with(output, ".rec") || ends_with(output, ".lmdb");
    if (kind == HOLDS_TENSORS && wants_records && may_hold_records(input))
        return HOLDS_RECORDS;
    bool is_for_data = has_reading_options(call) || call->values[SPLIT].given;
    return is_for_data && (kind & (ARRAYS | HOLDS_IMAGE_RECORDS)) ? HOLDS_DATA : kind;
}

/* ---- Keeping the input safe ---- */

static bool lies_in(const char *inner, const char *outer)
{
    size_t length = strlen(outer);
    return strncmp(inner, outer, length) == 0 && (inner[length] == '/' || inner[length] == '\0');
}

static bool overlap(const char *first, const char *second)
{
    char *a = realpath(first, NULL);
    char *b = realpath(second, NULL);
    bool meet = a && b && (lies_in(a, b) || lies_in(b, a));
    free(a);
    free(b);
    return meet;
}

/* A snapshot may be named without its ".bin", or by its ".desc". */
static bool would_overwrite(const char *input, const char *output)
{
    bool is_summary = text_has_extension(input, ".desc");
    int stem = (int)(strlen(input) - (is_summary ? strlen(".desc") : 0));
    char *snapshot = text_format("%.*s.bin", stem, input);
    bool meets = overlap(input, output) ||
                 ((is_summary || access(input, F_OK) != 0) && overlap(snapshot, output));
    free(snapshot);
    return meets;
}

/* ---- The command ---- */

static int convert(conversion *job)
{
    const route *chosen = find_route(job->kind, job->output);
    if (would_overwrite(job->input, job->output))
        return usage_error(job->call, "writing %s would overwrite the input; choose another name",
                           job->output);
    if (!chosen)
        return refuse(job);
    if (chosen->convert == convert_sparse && job->kind == HOLDS_DATA)
        return usage_error(job->call,
                           "a table may be a matrix or a list of entries: for entries, "
                           "add --ids or --value; for a matrix, convert it to .npy first");
    bool is_of_tensors = chosen->convert == convert_tensors || chosen->convert == convert_to_image;
    if (job->call->values[TENSOR].given && !is_of_tensors)
        return usage_error(job->call, "--tensor is for converting tensors");
    if (job->call->values[SPLIT].given && chosen->convert != convert_dataset)
        return usage_error(job->call, "--split is for converting data sets");

    job->format = chosen->format;
    bool crosses_to_or_from_dense =
        chosen->convert == convert_sparse &&
        (job->kind == HOLDS_TENSORS || strcmp(chosen->format, "npy") == 0);
    job->scope = chosen->convert == convert_model || crosses_to_or_from_dense
                     ? open_backend(job->call)
                     : singa_scope_create("none");
    chosen->convert(job);
    bool is_done = singa_scope_status(job->scope) == SINGA_OK;
    if (is_done && job->call->common[COMMON_JSON].given)
        print_json(json_pack("{s:o, s:o, s:s}", "input", json_text(job->input), "output",
                             json_text(job->output), "format", job->format));
    else if (is_done)
        print_result("%s: %s", job->output, job->format);
    return close_scope(job->scope);
}

static int run(const invocation *call)
{
    char *input = model_path(call->operand);
    conversion job = {.call = call,
                      .input = input,
                      .kind = choose_content(call, input),
                      .output = call->further[0]};
    int status = convert(&job);
    free(input);
    return status;
}

const command convert_command = {
    .name = "convert",
    .operand = "IN",
    .further = "OUT",
    .summary = "Convert tensors, images, data sets or models.",
    .details = "IN is known by its content, and OUT's format by its extension:\n"
               "  tensors, an image  .npy .npz .safetensors .idx .csv .png .jpg, .bin (snapshot)\n"
               "  a data set         .npz .csv; of images also .rec .lmdb or a folder\n"
               "  a sparse tensor    .tns .sptensor .mtx .npy; also from .npy, or CSV with --ids\n"
               "  records            .rec .lmdb\n"
               "  a model            .onnx, for any size of batch; .safetensors\n"
               "A warning names what OUT cannot keep. IN is never overwritten.",
    .example = "singa convert photos photos.lmdb",
    .options = options,
    .option_count = OPTION_COUNT,
    .run = run,
};
