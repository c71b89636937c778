/* The image files that operands name, themselves or as folders. */
#include "image_list.h"

#include "text.h"

#include <singa/extend.h>
#include <singa/image.h>

#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { SIGNATURE_BYTES = 32 };

/* The name counts too, so that a damaged image gets its error and is not passed over. */
static bool is_image(const char *path)
{
    static const char *const extensions[] = {".jpg", ".jpeg", ".png"};
    for (size_t row = 0; row < COUNT_OF(extensions); row++)
        if (text_has_extension(path, extensions[row]))
            return true;
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    char start[SIGNATURE_BYTES];
    size_t bytes = fread(start, 1, sizeof start, file);
    fclose(file);
    return singa_image_format(start, bytes) != NULL;
}

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool names_images(const char *path)
{
    return is_folder(path) || is_image(path);
}

static bool is_hidden(const FTSENT *entry)
{
    return entry->fts_level != FTS_ROOTLEVEL && entry->fts_name[0] == '.';
}

bool folder_has_image(const char *path)
{
    bool found = false;
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL, NULL);
    for (FTSENT *entry; walk && !found && (entry = fts_read(walk));) {
        if (is_hidden(entry))
            fts_set(walk, entry, FTS_SKIP);
        else
            found = entry->fts_info == FTS_F && is_image(entry->fts_path);
    }
    if (walk)
        fts_close(walk);
    return found;
}

static int compare_names(const FTSENT **first, const FTSENT **second)
{
    return strcmp((*first)->fts_name, (*second)->fts_name);
}

static void add_images(singa_scope *scope, const char *path, char ***images, int64_t *count)
{
    int64_t earlier = *count;
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL, compare_names);
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        bool is_operand = entry->fts_level == FTS_ROOTLEVEL;
        if (is_hidden(entry)) {
            fts_set(walk, entry, FTS_SKIP);
        } else if (entry->fts_errno) {
            singa_fail(scope, SINGA_ERROR_IO, "%s: cannot open it: %s", entry->fts_path,
                       strerror(entry->fts_errno));
        } else if (entry->fts_info == FTS_F && (is_operand || is_image(entry->fts_path))) {
            *images = with_room(*images, *count, sizeof **images);
            (*images)[(*count)++] = text_format("%s", entry->fts_path);
        }
    }
    if (walk)
        fts_close(walk);
    else
        singa_fail(scope, SINGA_ERROR_IO, "%s: cannot open it: %s", path, strerror(errno));
    if (*count == earlier)
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s holds no image", path);
}

char **list_images(singa_scope *scope, const char *const *paths, size_t path_count, int64_t *count)
{
    char **images = NULL;
    *count = 0;
    for (size_t index = 0; index < path_count; index++)
        add_images(scope, paths[index], &images, count);
    return images;
}
