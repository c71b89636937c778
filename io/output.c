/* Writing a file whole or not at all: a temporary file beside it, synced, then renamed. */
#include "output.h"

#include "folder.h"
#include "system_status.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

struct singa_output {
    char *name;      /* as the caller gave it */
    char *path;      /* with links followed, so that a link stays a link */
    char *folder;    /* ends in a slash */
    char *temporary; /* NULL unless it exists and is ours */
    FILE *file;
    locale_t locale;
    off_t syncing_bytes;
};

static void fail_system(singa_scope *scope, const singa_output *output)
{
    singa_fail(scope, status_of_errno(), "%s: cannot write it: %s", output->name, strerror(errno));
}

static bool is_named(int descriptor, const char *path)
{
    struct stat opened;
    struct stat named;
    return fstat(descriptor, &opened) == 0 && lstat(path, &named) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

/* A writer holds a lock on its temporary file, so one without a lock was left by a dead process. */
static void remove_if_abandoned(const char *path)
{
    int descriptor = open(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return;
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 && is_named(descriptor, path))
        unlink(path);
    close(descriptor);
}

/* Fails with EEXIST if the name is taken. mkstemp would ignore the umask, which no thread can read
 * safely. */
static FILE *create_locked(const char *path)
{
    FILE *file = fopen(path, "wxe");
    if (!file)
        return NULL;
    /* Until it is locked, another writer may take it for abandoned. Some file systems have no
     * locks, and there nobody does. */
    bool is_taken = flock(fileno(file), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!is_taken && is_named(fileno(file), path))
        return file;
    fclose(file);
    errno = EEXIST;
    return NULL;
}

/* The name follows from the target's, so the next write finds what a killed one left. */
static void create_temporary(singa_scope *scope, singa_output *output)
{
    if (failed(scope))
        return;
    const char *slash = strrchr(output->path, '/');
    const char *name = slash ? slash + 1 : output->path;
    unsigned long hash = crc32_z(0, (const Bytef *)name, strlen(name));
    for (unsigned serial = 0; !failed(scope); serial++) {
        char *path = format_text(scope, "%s.singa-%08lx-%u.tmp", output->folder, hash, serial);
        if (!path)
            return;
        remove_if_abandoned(path);
        output->file = create_locked(path);
        if (output->file) {
            output->temporary = path;
            return;
        }
        if (errno != EEXIST)
            fail_system(scope, output);
        free(path);
    }
}

static void locate(singa_scope *scope, singa_output *output, const char *path)
{
    output->name = format_text(scope, "%s", path);
    output->path = realpath(path, NULL);
    if (!output->path)
        output->path = format_text(scope, "%s", path);
    const char *slash = output->path ? strrchr(output->path, '/') : NULL;
    output->folder = slash ? format_text(scope, "%.*s/", (int)(slash - output->path), output->path)
                           : format_text(scope, "./");
}

singa_output *singa_output_begin(singa_scope *scope, const char *path)
{
    given(scope, path, "the output's path");
    singa_output *output = allocate_zeroed(scope, 1, sizeof *output);
    if (!output)
        return NULL;
    locate(scope, output, path);
    output->locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!output->locale)
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");

    struct stat earlier;
    bool replaces = stat(path, &earlier) == 0;
    if (replaces && !S_ISREG(earlier.st_mode))
        singa_fail(scope, SINGA_ERROR_IO, "%s: cannot write it: it is not a regular file", path);
    create_temporary(scope, output);
    /* Some file systems have no modes, so a refusal is no error. */
    if (replaces && output->file)
        (void)fchmod(fileno(output->file), earlier.st_mode & ACCESSPERMS);
    if (!failed(scope))
        return output;
    singa_output_end(scope, output);
    return NULL;
}

singa_status singa_output_write(singa_scope *scope, singa_output *output, const void *data,
                                size_t bytes)
{
    if (given(scope, output, "the output") && bytes > 0 && given(scope, data, "the data") &&
        fwrite(data, 1, bytes, output->file) != bytes)
        fail_system(scope, output);
    return singa_scope_status(scope);
}

singa_status singa_output_print(singa_scope *scope, singa_output *output, const char *format, ...)
{
    if (!given(scope, output, "the output"))
        return singa_scope_status(scope);
    va_list arguments;
    va_start(arguments, format);
    locale_t previous = uselocale(output->locale);
    if (vfprintf(output->file, format, arguments) < 0)
        fail_system(scope, output);
    uselocale(previous);
    va_end(arguments);
    return singa_scope_status(scope);
}

void output_overwrite(singa_scope *scope, singa_output *output, uint64_t offset, const void *data,
                      size_t bytes)
{
    if (!failed(scope) && (fflush(output->file) != 0 ||
                           pwrite(fileno(output->file), data, bytes, offset) != (ssize_t)bytes))
        fail_system(scope, output);
}

void output_start_sync(singa_output *output)
{
    enum { STEP_BYTES = 8 << 20 };
    /* Whole steps, so that no page is on its way while it is still being filled. */
    if (ftello(output->file) - output->syncing_bytes < STEP_BYTES + BUFSIZ)
        return;
    /* Only a hint: the end's sync reports any failure. */
    (void)sync_file_range(fileno(output->file), output->syncing_bytes, STEP_BYTES,
                          SYNC_FILE_RANGE_WRITE);
    output->syncing_bytes += STEP_BYTES;
}

static void finish(singa_scope *scope, const singa_output *output)
{
    /* The scope's error may have been cleared since a write failed. */
    if (ferror(output->file))
        singa_fail(scope, SINGA_ERROR_IO, "%s: an earlier write to it failed", output->name);
    if (!failed(scope) && (fflush(output->file) != 0 || fsync(fileno(output->file)) != 0))
        fail_system(scope, output);
    if (!failed(scope) && rename(output->temporary, output->path) != 0)
        fail_system(scope, output);
    if (failed(scope))
        unlink(output->temporary);
    else if (!folder_sync(output->folder))
        fail_system(scope, output);
    /* Only now may the lock go. The sync has reported whatever closing could. */
    fclose(output->file);
}

singa_status singa_output_end(singa_scope *scope, singa_output *output)
{
    if (!output)
        return singa_scope_status(scope);
    if (output->file)
        finish(scope, output);
    if (output->locale)
        freelocale(output->locale);
    free(output->temporary);
    free(output->folder);
    free(output->path);
    free(output->name);
    free(output);
    return singa_scope_status(scope);
}
