/* Chooses the reader for a file of a sparse tensor, and keeps the ranks in step. */
#include "archive.h"
#include "reading.h"

#include <strings.h>

static bool is_named(const char *path, const char *extension)
{
    size_t length = strlen(path);
    if (length > strlen(".gz") && strcasecmp(path + length - strlen(".gz"), ".gz") == 0)
        length -= strlen(".gz");
    size_t wanted = strlen(extension);
    return length > wanted && strncasecmp(path + length - wanted, extension, wanted) == 0;
}

/* Or else the readers of text would only complain of its bytes. */
static void refuse_archive(singa_scope *scope, const char *path)
{
    singa_scope *probe = singa_scope_create("none");
    singa_archive *archive = singa_archive_open(probe, path);
    if (archive)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it is in the %s format; convert its tensor to .npy",
                   singa_archive_format(archive));
    singa_archive_close(archive);
    singa_scope_destroy(probe);
}

static void refuse_compression(singa_scope *scope, const char *path)
{
    static const struct {
        const char *magic;
        const char *tool;
    } kinds[] = {{"\xFD\x37zXZ", "xz"}, {"BZh91AY&SY", "bzip2"}, {"\x28\xB5\x2F\xFD", "zstd"}};
    char head[16] = "";
    read_file_head(path, head, sizeof head);
    if (strncmp(head, "BZh", strlen("BZh")) == 0)
        head[strlen("BZh")] = '9'; /* the level */
    for (size_t index = 0; index < COUNT_OF(kinds); index++)
        if (strncmp(head, kinds[index].magic, strlen(kinds[index].magic)) == 0)
            singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                       "it is compressed by %s, and only gzip is read; unpack it with %s -d",
                       kinds[index].tool, kinds[index].tool);
}

static void read_file(singa_scope *scope, const char *path, const singa_nonzeros_options *options,
                      nonzeros_store *store)
{
    bool names_columns = options->id_columns || options->value_column;
    bool is_dense = archive_file_is(path, &npy_format) || is_named(path, ".npy");
    bool is_table = names_columns || is_named(path, ".csv") || is_named(path, ".tsv");
    text_form form = {0};
    refuse_compression(scope, path);
    if (!is_dense)
        refuse_archive(scope, path);
    if (is_dense && names_columns)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "it is an .npy file, which has no named columns");
    else if (!is_dense && !is_table && !failed(scope))
        form = form_read(scope, path, is_named(path, ".tns"));
    bool has_banner = form.format && strcmp(form.format, "matrix-market") == 0;
    if (is_named(path, ".mtx") && !is_dense && !is_table && !has_banner)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "it lacks the banner %%%%MatrixMarket, so its first line may be the shape or an "
                   "entry; add the banner, or end its name in .tns if all its lines are entries");
    if (!ranks_agree(scope, options->comm, 0)) {
        singa_fail_context(scope, "%s", path);
        return;
    }
    if (is_dense) {
        read_dense(scope, path, options->comm, &store->shown);
        return;
    }
    if (form.format)
        read_text(scope, path, form, options->comm, store);
    else
        read_table(scope, path, options, store);
    store_finish(scope, store);
    singa_fail_context(scope, "%s", path);
}

singa_nonzeros *singa_load_nonzeros(singa_scope *scope, const char *path,
                                    const singa_nonzeros_options *options)
{
    singa_nonzeros_options merged = SINGA_NONZEROS_DEFAULTS;
    singa_merge_options(scope, &merged, options);
    if (merged.decimal_mark && merged.decimal_mark != '.' && merged.decimal_mark != ',')
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "`decimal_mark` must be '.', ',' or 0");
    if (!given(scope, path, "the path"))
        return NULL;
    nonzeros_store *store = allocate_zeroed(scope, 1, sizeof *store);
    if (!store)
        return NULL;
    read_file(scope, path, &merged, store);
    store->shown.total = store->shown.count;
    if (ranks_agree(scope, merged.comm, 0))
        ranks_reduce(scope, merged.comm, &store->shown.total, 1, SINGA_REDUCE_SUM);
    if (!failed(scope))
        return &store->shown;
    singa_nonzeros_destroy(&store->shown);
    return NULL;
}
