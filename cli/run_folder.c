/* The folder that --out names, and the files that a run leaves in it. */
#include "run_folder.h"

#include "text.h"

#include <singa/extend.h>

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHECKPOINT_NAME "checkpoint.safetensors"

static const char *const file_names[RUN_FILE_COUNT] = {
    [RUN_MODEL] = "model.safetensors",
    [RUN_METRICS] = "metrics.csv",
    [RUN_CURVES] = "curves.svg",
    [RUN_CHECKPOINT] = CHECKPOINT_NAME,
    [RUN_PREVIOUS_CHECKPOINT] = CHECKPOINT_NAME SINGA_CHECKPOINT_PREVIOUS,
    [RUN_NEXT_CHECKPOINT] = CHECKPOINT_NAME SINGA_CHECKPOINT_NEXT,
};

char *run_folder_path(const char *folder, run_file file)
{
    const char *slash = strrchr(folder, '/');
    return text_format("%s%s%s", folder, slash && !slash[1] ? "" : "/", file_names[file]);
}

void protect_input(singa_scope *scope, const char *input, const char *output)
{
    struct stat read;
    struct stat written;
    if (stat(input, &read) == 0 && stat(output, &written) == 0 && read.st_dev == written.st_dev &&
        read.st_ino == written.st_ino)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "%s is an input, and would be replaced by %s; choose another --out", input,
                   output);
}

void protect_input_from_run(singa_scope *scope, const char *input, const char *folder)
{
    for (run_file file = 0; file < RUN_FILE_COUNT; file++) {
        char *path = run_folder_path(folder, file);
        protect_input(scope, input, path);
        free(path);
    }
}

/* As mkdir -p does. Returns whether the last folder is new. */
static bool make_folders(singa_scope *scope, const char *path)
{
    bool created = false;
    size_t length = 0;
    while (path[length] && singa_scope_status(scope) == SINGA_OK) {
        length += strcspn(path + length, "/");
        length += strspn(path + length, "/");
        char *prefix = text_format("%.*s", (int)length, path);
        created = mkdir(prefix, ACCESSPERMS) == 0;
        if (!created && errno != EEXIST)
            singa_fail(scope, SINGA_ERROR_IO, "%s: cannot create the folder: %s", path,
                       strerror(errno));
        free(prefix);
    }
    return created;
}

/* Ending an output under an error discards it, with what a killed writer left. */
static void check_writable(singa_scope *scope, const char *path)
{
    singa_output *output = singa_output_begin(scope, path);
    if (!output)
        return;
    singa_fail(scope, SINGA_ERROR_STATE, "only a trial");
    singa_output_end(scope, output);
    singa_scope_clear_error(scope);
}

void run_folder_protect(singa_scope *scope, const run_folder *folder, const char *earlier,
                        bool overwrite, bool resume)
{
    if (overwrite || (resume && folder->had_checkpoint))
        return;
    const char *advice = folder->had_checkpoint ? "; go on with --resume,"
                         : resume               ? " that has no checkpoint to resume;"
                                                : ";";
    singa_fail(scope, SINGA_ERROR_IO,
               "%s is there from an earlier run%s choose another --out, or add --overwrite",
               earlier, advice);
}

run_folder run_folder_claim(singa_scope *scope, const char *path, bool overwrite, bool resume)
{
    run_folder folder = {.path = path, .was_created = make_folders(scope, path)};
    folder.descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Where the file system has no locks, the run goes on without one. */
    if (folder.descriptor < 0)
        singa_fail(scope, SINGA_ERROR_IO, "%s: cannot open the folder: %s", path, strerror(errno));
    else if (flock(folder.descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        singa_fail(scope, SINGA_ERROR_IO, "%s: another run is using this folder", path);

    const char *earlier = NULL;
    for (run_file file = 0; file < RUN_FILE_COUNT; file++) {
        folder.files[file] = run_folder_path(path, file);
        struct stat status;
        if (lstat(folder.files[file], &status) != 0)
            continue;
        earlier = earlier ? earlier : folder.files[file];
        folder.had_checkpoint |= file >= RUN_CHECKPOINT;
    }
    if (earlier)
        run_folder_protect(scope, &folder, earlier, overwrite, resume);
    for (run_file file = 0; file < RUN_FILE_COUNT; file++)
        check_writable(scope, folder.files[file]);
    return folder;
}

run_folder run_folder_name(const char *path)
{
    run_folder folder = {.path = path, .descriptor = -1};
    for (run_file file = 0; file < RUN_FILE_COUNT; file++)
        folder.files[file] = run_folder_path(path, file);
    return folder;
}

void run_folder_release(run_folder *folder)
{
    if (!folder->path)
        return;
    if (folder->was_created)
        rmdir(folder->path);
    if (folder->descriptor >= 0)
        close(folder->descriptor);
    for (run_file file = 0; file < RUN_FILE_COUNT; file++)
        free(folder->files[file]);
}
