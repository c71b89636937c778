/* Finding the image files under a folder. */
#include "files.h"

#include "folder.h"
#include "stream.h"
#include "system_status.h"

#include <singa/image.h>

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Kinds that cannot be decoded count too, so that nobody trains on part of a folder unawares. */
static const char *const extensions[] = {"jpg",  "jpeg", "jpe",  "jfif", "png", "gif", "webp",
                                         "heic", "heif", "avif", "bmp",  "tif", "tiff"};

/* Folders of resource forks, of thumbnails and of a file system's own. */
static const char *const system_names[] = {"__MACOSX", "@eaDir", "lost+found", "$RECYCLE.BIN",
                                           "System Volume Information"};

/* ---- One folder ---- */

static bool is_hidden(const char *name)
{
    for (size_t row = 0; row < COUNT_OF(system_names); row++)
        if (strcmp(name, system_names[row]) == 0)
            return true;
    return name[0] == '.';
}

static int is_proper(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int compare_entries(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool is_subfolder(singa_scope *scope, const folder *parent, const struct dirent *entry)
{
    if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    char *path = format_text(scope, "%s/%s", parent->path, entry->d_name);
    bool is_one = path && is_folder(path);
    free(path);
    return is_one;
}

static void sort_out(singa_scope *scope, folder *opened, struct dirent **entries, int count)
{
    opened->children = allocate_zeroed(scope, count, sizeof *opened->children);
    opened->files = allocate_zeroed(scope, count, sizeof *opened->files);
    for (int index = 0; opened->children && opened->files && index < count; index++) {
        char *name = format_text(scope, "%s", entries[index]->d_name);
        if (!name || is_hidden(name)) {
            opened->hidden_count++;
            free(name);
        } else if (is_subfolder(scope, opened, entries[index])) {
            opened->children[opened->child_count++] = name;
        } else {
            opened->files[opened->file_count++] = name;
        }
    }
}

/* It takes over the path. */
static folder open_path(singa_scope *scope, const folder *parent, char *path)
{
    folder opened = {.parent = parent, .path = path};
    if (!path)
        return opened;
    struct stat status = {0};
    bool exists = stat(path, &status) == 0;
    opened.device = status.st_dev;
    opened.inode = status.st_ino;
    for (const folder *above = parent; exists && above; above = above->parent)
        if (above->device == opened.device && above->inode == opened.inode)
            return opened;

    struct dirent **entries;
    int count = scandir(path, &entries, is_proper, compare_entries);
    if (count < 0) {
        singa_fail(scope, status_of_errno(), "%s: cannot list it: %s", path, strerror(errno));
        return opened;
    }
    sort_out(scope, &opened, entries, count);
    while (count > 0)
        free(entries[--count]);
    free(entries);
    return opened;
}

folder folder_open(singa_scope *scope, const char *path)
{
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return open_path(scope, NULL, format_text(scope, "%.*s", (int)length, path));
}

folder folder_open_child(singa_scope *scope, const folder *parent, const char *name)
{
    return open_path(scope, parent, format_text(scope, "%s/%s", parent->path, name));
}

void folder_close(folder *opened)
{
    while (opened->child_count > 0)
        free(opened->children[--opened->child_count]);
    while (opened->file_count > 0)
        free(opened->files[--opened->file_count]);
    free(opened->children);
    free(opened->files);
    free(opened->path);
}

/* ---- Images ---- */

static bool starts_as_image(const char *path)
{
    uint8_t start[32];
    return singa_image_format(start, read_file_head(path, start, sizeof start));
}

/* The file's path, for free(), if it is an image: by its extension or, without one, its content. */
static char *path_if_image(singa_scope *scope, const folder *parent, const char *name)
{
    char *path = format_text(scope, "%s/%s", parent->path, name);
    const char *dot = strrchr(name, '.');
    bool is_one = path && !dot && starts_as_image(path);
    for (size_t row = 0; dot && !is_one && row < COUNT_OF(extensions); row++)
        is_one = strcasecmp(dot + 1, extensions[row]) == 0;
    if (is_one)
        return path;
    free(path);
    return NULL;
}

/* It closes the folder. */
static bool holds_images(singa_scope *scope, folder opened)
{
    bool found = false;
    for (int64_t index = 0; !found && index < opened.file_count; index++) {
        char *path = path_if_image(scope, &opened, opened.files[index]);
        found = path != NULL;
        free(path);
    }
    for (int64_t index = 0; !found && index < opened.child_count; index++)
        found = child_holds_images(scope, &opened, opened.children[index]);
    folder_close(&opened);
    return found;
}

bool child_holds_images(singa_scope *scope, const folder *parent, const char *name)
{
    return holds_images(scope, folder_open_child(scope, parent, name));
}

bool folder_may_hold_images(const char *path)
{
    if (!is_folder(path))
        return false;
    singa_scope *scope = singa_scope_create("none");
    bool may = holds_images(scope, folder_open(scope, path)) || failed(scope);
    singa_scope_destroy(scope);
    return may;
}

/* ---- Lists ---- */

typedef struct list_entry {
    size_t path; /* its offset among the paths */
    int64_t label;
} list_entry;

static void append(singa_scope *scope, file_list *list, const char *path, int64_t label)
{
    size_t bytes = strlen(path) + 1;
    list_entry *entries =
        buffer_reserve(scope, &list->entries, (list->count + 1) * sizeof *entries);
    char *paths = buffer_reserve(scope, &list->paths, list->path_bytes + bytes);
    if (!entries || !paths)
        return;
    entries[list->count++] = (list_entry){list->path_bytes, label};
    memcpy(paths + list->path_bytes, path, bytes);
    list->path_bytes += bytes;
}

int64_t file_list_add(singa_scope *scope, file_list *list, const folder *parent, const char *name,
                      int64_t label)
{
    int64_t before = list->count;
    folder opened = folder_open_child(scope, parent, name);
    list->strays += opened.hidden_count;
    for (int64_t index = 0; index < opened.file_count; index++) {
        char *path = path_if_image(scope, &opened, opened.files[index]);
        if (path)
            append(scope, list, path, label);
        else
            list->strays++;
        free(path);
    }
    for (int64_t index = 0; index < opened.child_count; index++)
        file_list_add(scope, list, &opened, opened.children[index], label);
    folder_close(&opened);
    return list->count - before;
}

const char *file_list_path(const file_list *list, int64_t index)
{
    return (const char *)list->paths.data + ((const list_entry *)list->entries.data)[index].path;
}

int64_t file_list_label(const file_list *list, int64_t index)
{
    return ((const list_entry *)list->entries.data)[index].label;
}

void file_list_free(file_list *list)
{
    free(list->entries.data);
    free(list->paths.data);
}
