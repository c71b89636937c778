/* The plugin search path, and the files on it. */
#include "config.h"
#include "device/plugin.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define FILE_PREFIX "singa-"
#define FILE_SUFFIX ".so"

static char installed_folder[PATH_MAX + sizeof "/singa"];

/* At load time, since the loader may know the core by a relative path, and the program may change
 * its working directory later. */
__attribute__((constructor)) static void locate_installed_folder(void)
{
    Dl_info core;
    char path[PATH_MAX];
    if (!dladdr(installed_folder, &core) || !realpath(core.dli_fname, path))
        return;
    *strrchr(path, '/') = '\0';
    snprintf(installed_folder, sizeof installed_folder, "%s/singa", path);
}

/* Writes the NAME of singa-NAME.so, if the file is named so. */
static bool parse_file_name(const char *file_name, char name[PLUGIN_NAME_BYTES])
{
    if (strncmp(file_name, FILE_PREFIX, strlen(FILE_PREFIX)) != 0)
        return false;
    const char *start = file_name + strlen(FILE_PREFIX);
    size_t length = strcspn(start, ".:");
    if (length == 0 || length >= PLUGIN_NAME_BYTES || strcmp(start + length, FILE_SUFFIX) != 0)
        return false;
    memcpy(name, start, length);
    name[length] = '\0';
    return true;
}

static bool add_file(struct failure *failure, struct plugin_search *search, const char *folder,
                     const char *file_name)
{
    struct plugin_file file = {0};
    if (!parse_file_name(file_name, file.name))
        return true;
    struct plugin_file *files = grow_array(failure, search->files, search->file_count,
                                           &search->file_capacity, sizeof *files);
    if (!files)
        return false;
    search->files = files;
    if (asprintf(&file.path, "%s/%s", folder, file_name) < 0)
        return failure_out_of_memory(failure);

    /* A dangling link stays listed, so that loading it can say what is wrong. */
    struct stat status;
    if (stat(file.path, &status) == 0) {
        file.file_system = status.st_dev;
        file.inode = status.st_ino;
    }
    for (size_t index = 0; index < search->file_count; index++) {
        if (strcmp(files[index].name, file.name) != 0)
            continue;
        if (files[index].file_system == file.file_system && files[index].inode == file.inode) {
            free(file.path);
            return true;
        }
        if (!file.hidden_by)
            file.hidden_by = files[index].path;
    }
    files[search->file_count++] = file;
    return true;
}

static bool add_folder(struct failure *failure, struct plugin_search *search, const char *text,
                       size_t length)
{
    /* A relative entry would load whatever lies in the working directory. */
    if (text[0] != '/')
        return true;
    char **folders = grow_array(failure, search->folders, search->folder_count,
                                &search->folder_capacity, sizeof *folders);
    if (!folders)
        return false;
    search->folders = folders;
    char *folder = strndup(text, length);
    if (!folder)
        return failure_out_of_memory(failure);
    folders[search->folder_count++] = folder;

    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0)
        return errno != ENOMEM || failure_out_of_memory(failure);
    bool added = true;
    for (int index = 0; index < count; index++) {
        added = added && add_file(failure, search, folder, entries[index]->d_name);
        free(entries[index]);
    }
    free(entries);
    return added;
}

bool plugin_search_run(struct failure *failure, struct plugin_search *search)
{
    const char *entry = secure_getenv("SINGA_PLUGIN_PATH");
    while (entry && *entry) {
        size_t length = strcspn(entry, ":");
        if (!add_folder(failure, search, entry, length))
            return false;
        entry += length + (entry[length] == ':');
    }
    return add_folder(failure, search, installed_folder, strlen(installed_folder));
}

void plugin_search_free(struct plugin_search *search)
{
    for (size_t index = 0; index < search->folder_count; index++)
        free(search->folders[index]);
    for (size_t index = 0; index < search->file_count; index++)
        free(search->files[index].path);
    free(search->folders);
    free(search->files);
}

static void append_remedy(struct failure *failure, const char *name)
{
    static const struct {
        const char *name;
        const char *needs;
    } ours[] = {OWN_BACKENDS};
    failure_append(failure, "; install it");
    for (size_t index = 0; index < COUNT_OF(ours); index++)
        if (strcmp(ours[index].name, name) == 0)
            failure_append(failure, " (the package singa-plugin-%s, or from source with %s)", name,
                           ours[index].needs);
    failure_append(failure, ", or add its folder to SINGA_PLUGIN_PATH");
}

const struct plugin_file *plugin_search_find(struct failure *failure,
                                             const struct plugin_search *search, const char *name)
{
    for (size_t index = 0; index < search->file_count; index++)
        if (strcmp(search->files[index].name, name) == 0)
            return &search->files[index];

    failure_set(failure, SINGA_ERROR_BACKEND, "backend \"%s\" is not installed: tried", name);
    for (size_t index = 0; index < search->folder_count; index++)
        failure_append(failure, "%s %s/" FILE_PREFIX "%s" FILE_SUFFIX, index ? "," : "",
                       search->folders[index], name);
    for (size_t index = 0; index < search->file_count; index++)
        if (!search->files[index].hidden_by)
            failure_append(failure, "%s %s", index ? "," : "; found", search->files[index].name);
    append_remedy(failure, name);
    return NULL;
}
