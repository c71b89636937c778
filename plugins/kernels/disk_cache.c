/* One file an entry: a header, the whole key (so that a collision of names is a miss), the bytes.
 */
#include "disk_cache.h"
#include "../common/hash.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1, DEFAULT_MEGABYTES = 256, MEGABYTE = 1 << 20 };

static const char entry_prefix[] = "kernel-";
static const char entry_magic[8] = "SINGAKRN";

/* In the machine's own byte order: on another machine the version does not match. */
typedef struct entry_header {
    char magic[8];
    uint64_t version;
    uint64_t key_size;
    uint64_t payload_size;
    uint64_t checksum; /* of the payload; the folder's permissions keep other users out */
} entry_header;

static uint64_t bound_in_bytes(void)
{
    const char *text = secure_getenv("SINGA_CACHE_MB");
    char *end = NULL;
    long long megabytes = text ? strtoll(text, &end, 10) : 0;
    if (!text || end == text || *end || megabytes < 0)
        megabytes = DEFAULT_MEGABYTES;
    return megabytes > INT64_MAX / MEGABYTE ? INT64_MAX : (uint64_t)megabytes * MEGABYTE;
}

/* ---- The folder ---- */

static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    mkdir(path, S_IRWXU);
}

/* Entries are code that will run, so nobody else may be able to write them. */
static bool is_private(const struct stat *status)
{
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static bool find_folder(char path[PATH_MAX], bool create)
{
    const char *base = secure_getenv("XDG_CACHE_HOME");
    const char *rest = "singa";
    /* The XDG specification says to ignore a relative path. */
    if (!base || base[0] != '/') {
        base = secure_getenv("HOME");
        rest = ".cache/singa";
    }
    if (!base || base[0] != '/' || bound_in_bytes() == 0)
        return false;
    if (snprintf(path, PATH_MAX, "%s/%s", base, rest) >= PATH_MAX)
        return false;

    struct stat status;
    if (create && stat(path, &status) != 0)
        make_folders(path);
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) && is_private(&status);
}

static bool find_entry(char path[PATH_MAX], const char *folder, disk_cache_key key)
{
    uint64_t hash = EMPTY_HASH;
    for (size_t i = 0; i < key.count; i++)
        hash = hash_more(hash, key.parts[i], strlen(key.parts[i]) + 1);
    return snprintf(path, PATH_MAX, "%s/%s%016" PRIx64, folder, entry_prefix, hash) < PATH_MAX;
}

bool disk_cache_is_usable(void)
{
    char folder[PATH_MAX];
    return find_folder(folder, true) && access(folder, W_OK) == 0;
}

/* ---- Loading ---- */

static uint64_t size_of_key(disk_cache_key key)
{
    uint64_t size = 0;
    for (size_t i = 0; i < key.count; i++)
        size += strlen(key.parts[i]) + 1;
    return size;
}

static bool key_follows(FILE *file, disk_cache_key key)
{
    for (size_t i = 0; i < key.count; i++) {
        const unsigned char *next = (const unsigned char *)key.parts[i];
        do {
            if (getc_unlocked(file) != *next)
                return false;
        } while (*next++);
    }
    return true;
}

static void *read_entry(FILE *file, disk_cache_key key, size_t *size)
{
    struct stat status;
    entry_header header;
    if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode) || !is_private(&status) ||
        fread(&header, sizeof header, 1, file) != 1)
        return NULL;
    if (memcmp(header.magic, entry_magic, sizeof entry_magic) != 0 ||
        header.version != FORMAT_VERSION || header.key_size != size_of_key(key))
        return NULL;
    if (header.payload_size == 0 || header.payload_size > bound_in_bytes() ||
        (uint64_t)status.st_size != sizeof header + header.key_size + header.payload_size ||
        !key_follows(file, key))
        return NULL;

    void *bytes = malloc(header.payload_size);
    if (!bytes || fread(bytes, header.payload_size, 1, file) != 1 ||
        hash_more(EMPTY_HASH, bytes, header.payload_size) != header.checksum) {
        free(bytes);
        return NULL;
    }
    *size = header.payload_size;
    return bytes;
}

static FILE *stream_of(int descriptor, const char *mode)
{
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, mode);
    if (!file && descriptor >= 0)
        close(descriptor);
    return file;
}

void *disk_cache_load(disk_cache_key key, size_t *size)
{
    char folder[PATH_MAX];
    char path[PATH_MAX];
    if (!find_folder(folder, false) || !find_entry(path, folder, key))
        return NULL;
    /* Without O_NONBLOCK, a pipe of that name would hang us. */
    FILE *file = stream_of(open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK), "rb");
    if (!file)
        return NULL;
    void *bytes = read_entry(file, key, size);
    if (bytes)
        futimens(fileno(file), NULL);
    fclose(file);
    return bytes;
}

/* ---- Storing ---- */

typedef struct listed_entry {
    char name[NAME_MAX + 1];
    double used;
    uint64_t size;
} listed_entry;

static int newest_first(const void *left, const void *right)
{
    double left_used = ((const listed_entry *)left)->used;
    double right_used = ((const listed_entry *)right)->used;
    return (left_used < right_used) - (left_used > right_used);
}

/* Temporary files share the prefix, so those that a crash leaves behind age out too. */
static listed_entry *list_entries(DIR *folder, size_t *count)
{
    listed_entry *entries = NULL;
    size_t capacity = 0;
    *count = 0;
    for (struct dirent *found = readdir(folder); found; found = readdir(folder)) {
        struct stat status;
        if (strncmp(found->d_name, entry_prefix, strlen(entry_prefix)) != 0 ||
            fstatat(dirfd(folder), found->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (*count == capacity) {
            capacity = 2 * capacity + 64;
            listed_entry *grown = realloc(entries, capacity * sizeof *entries);
            if (!grown)
                break;
            entries = grown;
        }
        listed_entry *entry = &entries[(*count)++];
        snprintf(entry->name, sizeof entry->name, "%s", found->d_name);
        entry->used = (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec;
        entry->size = (uint64_t)status.st_size;
    }
    return entries;
}

static void trim(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    size_t count;
    listed_entry *entries = list_entries(folder, &count);
    if (entries)
        qsort(entries, count, sizeof *entries, newest_first);
    uint64_t bound = bound_in_bytes();
    uint64_t total = 0;
    for (size_t i = 0; entries && i < count; i++) {
        total += entries[i].size;
        if (total > bound)
            unlinkat(dirfd(folder), entries[i].name, 0);
    }
    free(entries);
    closedir(folder);
}

static bool write_entry(FILE *file, disk_cache_key key, const void *bytes, size_t size)
{
    entry_header header = {.version = FORMAT_VERSION,
                           .key_size = size_of_key(key),
                           .payload_size = size,
                           .checksum = hash_more(EMPTY_HASH, bytes, size)};
    memcpy(header.magic, entry_magic, sizeof entry_magic);
    fwrite(&header, sizeof header, 1, file);
    for (size_t i = 0; i < key.count; i++)
        fwrite(key.parts[i], strlen(key.parts[i]) + 1, 1, file);
    fwrite(bytes, size, 1, file);
    bool failed = ferror(file);
    return fclose(file) == 0 && !failed;
}

/* There is no fsync: an entry that a power cut tears fails its checksum. */
void disk_cache_store(disk_cache_key key, const void *bytes, size_t size)
{
    char folder[PATH_MAX];
    char path[PATH_MAX];
    char temporary[PATH_MAX];
    if (size == 0 || sizeof(entry_header) + size_of_key(key) + size > bound_in_bytes() ||
        !find_folder(folder, true) || !find_entry(path, folder, key) ||
        snprintf(temporary, sizeof temporary, "%s.XXXXXX", path) >= PATH_MAX)
        return;
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0)
        return;
    FILE *file = stream_of(descriptor, "wb");
    if (file && write_entry(file, key, bytes, size) && rename(temporary, path) == 0)
        trim(folder);
    else
        unlink(temporary);
}
