/* Writing a folder whole or not at all: a draft beside it is filled, and then renamed. */
#include "folder.h"

#include "system_status.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OPEN_FOLDERS = 4 };

static void fail_system(singa_scope *scope, const char *path)
{
    singa_fail(scope, status_of_errno(), "%s: cannot write it: %s", path, strerror(errno));
}

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* A folder may be unreadable, or on a file system that cannot sync it. */
bool folder_sync(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return true;
    bool is_synced = fsync(descriptor) == 0 || errno == EINVAL;
    close(descriptor);
    return is_synced;
}

void folder_require_room(singa_scope *scope, const char *path)
{
    DIR *folder = opendir(path);
    bool is_taken = !folder && access(path, F_OK) == 0;
    for (const struct dirent *entry; folder && !is_taken && (entry = readdir(folder));)
        is_taken = strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
                   strcmp(entry->d_name, FOLDER_LOCK) != 0;
    if (folder)
        closedir(folder);
    if (is_taken)
        singa_fail(scope, SINGA_ERROR_IO,
                   "%s: it exists, and is not an empty folder; remove it or choose another name",
                   path);
}

/* With links followed, so that a link stays a link. */
static char *resolve(singa_scope *scope, const char *path)
{
    char *real = failed(scope) ? NULL : realpath(path, NULL);
    return real ? real : format_text(scope, "%s", path);
}

/* mkdtemp would ignore the umask. */
char *draft_begin(singa_scope *scope, const char *path)
{
    char *place = resolve(scope, path);
    const char *parent = place ? dirname(place) : "";
    char *draft = NULL;
    for (unsigned serial = 0; !draft && !failed(scope); serial++) {
        draft = format_text(scope, "%s/.singa-%ld-%u.tmp", parent, (long)getpid(), serial);
        if (!draft || mkdir(draft, ACCESSPERMS) == 0)
            break;
        if (errno != EEXIST)
            fail_system(scope, path);
        free(draft);
        draft = NULL;
    }
    free(place);
    return draft;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

void draft_discard(char *draft)
{
    if (draft)
        nftw(draft, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    free(draft);
}

void draft_end(singa_scope *scope, char *draft, const char *path)
{
    char *place = draft ? resolve(scope, path) : NULL;
    if (place && (!folder_sync(draft) || rename(draft, place) != 0 || !folder_sync(dirname(place))))
        fail_system(scope, path);
    free(place);
    if (failed(scope))
        draft_discard(draft);
    else
        free(draft);
}
