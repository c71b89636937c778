/* The medium keeps the flushed content of each file and folder, and compares it with the real. */
#include "config.h"

#include "common.h"
#include "medium.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef HAVE_PMEM2
#include <libpmem2.h>
#endif

#define EXPORTED __attribute__((visibility("default")))

enum { MAX_NODES = 512, MAX_ENTRIES = 64, SECTOR = 512, CACHE_LINE = 64, WORD = 8 };

typedef struct entry_list {
    int count;
    struct {
        char name[40];
        struct node *node;
    } items[MAX_ENTRIES];
} entry_list;

typedef struct node {
    int descriptor; /* keeps the file, and its inode's number, after it is unlinked */
    bool is_folder;
    ino_t inode;
    size_t atom; /* what a power cut cannot tear */
    uint8_t *flushed;
    size_t flushed_bytes;
    entry_list entries; /* likewise flushed */
} node;

bool medium_syncs;
static flush_observer observer;
static node nodes[MAX_NODES]; /* the first is the watched folder */
static int node_count;
static unsigned chance; /* apart, since how much of it is drawn depends on the file system */

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    printf("Bail out! the simulated medium cannot %s\n", what);
    exit(1);
}

static uint8_t *allocate(size_t bytes)
{
    uint8_t *zeros = calloc(bytes + 1, 1);
    if (!zeros)
        abort();
    return zeros;
}

static node *find_node(ino_t inode)
{
    for (int index = 0; index < node_count; index++)
        if (nodes[index].inode == inode)
            return &nodes[index];
    return NULL;
}

static node *node_at(int folder, const char *name)
{
    struct stat status;
    require(fstatat(folder, name, &status, 0) == 0, "find a file");
    node *found = find_node(status.st_ino);
    if (found)
        return found;
    require(node_count < MAX_NODES, "hold more files");
    nodes[node_count] = (node){.descriptor = openat(folder, name, O_RDONLY),
                               .inode = status.st_ino,
                               .is_folder = S_ISDIR(status.st_mode),
                               .atom = SECTOR};
    return &nodes[node_count++];
}

/* Also learns of the new files at any depth. */
static entry_list list_now(const node *folder)
{
    entry_list list = {0};
    DIR *listing = fdopendir(openat(folder->descriptor, ".", O_RDONLY));
    for (const struct dirent *file; listing && (file = readdir(listing));) {
        if (strcmp(file->d_name, ".") == 0 || strcmp(file->d_name, "..") == 0)
            continue;
        size_t bytes = strlen(file->d_name) + 1;
        require(list.count < MAX_ENTRIES && bytes <= sizeof list.items[0].name, "hold a name");
        memcpy(list.items[list.count].name, file->d_name, bytes);
        node *child = list.items[list.count++].node = node_at(folder->descriptor, file->d_name);
        if (child->is_folder)
            list_now(child);
    }
    if (listing)
        closedir(listing);
    return list;
}

static size_t size_now(const node *file)
{
    return lseek(file->descriptor, 0, SEEK_END);
}

/* ---- Flushing ---- */

static void make_flushed(node *file, size_t start, size_t end)
{
    if (file->is_folder) {
        file->entries = list_now(file);
        return;
    }
    size_t bytes = size_now(file);
    require(bytes >= file->flushed_bytes, "follow a file that shrinks");
    uint8_t *grown = allocate(bytes);
    if (file->flushed)
        memcpy(grown, file->flushed, file->flushed_bytes);
    free(file->flushed);
    file->flushed = grown;
    file->flushed_bytes = bytes;
    end = MIN(end, bytes);
    if (start < end)
        require(pread(file->descriptor, grown + start, end - start, (off_t)start) > 0, "read");
}

static flush_fate announce(const char *call, ino_t inode, node **file)
{
    list_now(&nodes[0]);
    *file = find_node(inode);
    require(*file, "place a flush");
    short_text path = {{0}};
    short_text link = text_of("/proc/self/fd/%d", (*file)->descriptor);
    require(readlink(link.text, path.text, sizeof path.text - 1) > 0, "name a file");
    return observer(call, path.text);
}

static int conclude(flush_fate fate, node *file, size_t start, size_t end)
{
    if (fate == FLUSH_WORKS)
        make_flushed(file, start, end);
    if (fate != FLUSH_FAILS)
        return 0;
    errno = EIO;
    return -1;
}

static ino_t inode_of(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

static int flush_descriptor(const char *call, long number, int descriptor)
{
    if (!observer)
        return medium_syncs ? (int)syscall(number, descriptor) : 0;
    node *file;
    flush_fate fate = announce(call, inode_of(descriptor), &file);
    return conclude(fate, file, 0, SIZE_MAX);
}

static int flush_memory(const char *call, uintptr_t address, size_t bytes, size_t unit)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    require(maps, "read the mappings");
    char line[1024];
    uintptr_t start = 0;
    uintptr_t end = 0;
    char *rest = line;
    while ((address < start || address >= end) && fgets(line, sizeof line, maps)) {
        start = strtoull(line, &rest, 16);
        end = strtoull(rest + 1, &rest, 16);
    }
    fclose(maps);
    require(address >= start && address + bytes <= end, "find a mapping");
    bool is_shared = rest[sizeof "rwx"] == 's';
    size_t offset = strtoull(rest + sizeof "rwxs", &rest, 16) + address - start;
    node *file;
    flush_fate fate = announce(call, strtoull(strchr(rest + 1, ' '), NULL, 10), &file);
    if (unit == CACHE_LINE)
        file->atom = WORD;
    return conclude(is_shared ? fate : FLUSH_IS_LOST, file, offset / unit * unit,
                    roundup(offset + bytes, unit));
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
EXPORTED int fsync(int descriptor)
{
    return flush_descriptor("fsync", SYS_fsync, descriptor);
}

EXPORTED int fdatasync(int descriptor)
{
    return flush_descriptor("fdatasync", SYS_fdatasync, descriptor);
}

EXPORTED int msync(void *address, size_t bytes, int flags)
{
    if (!observer)
        return medium_syncs ? (int)syscall(SYS_msync, address, bytes, flags) : 0;
    return flags & MS_SYNC ? flush_memory("msync", (uintptr_t)address, bytes, PAGE) : 0;
}

EXPORTED ssize_t pwrite(int descriptor, const void *data, size_t bytes, off_t offset)
{
    ssize_t count = syscall(SYS_pwrite64, descriptor, data, bytes, offset);
    if (!observer || !(fcntl(descriptor, F_GETFL) & O_DSYNC))
        return count;
    node *file;
    flush_fate fate = announce("pwrite", inode_of(descriptor), &file);
    return conclude(fate, file, offset, offset + bytes) == 0 ? count : -1;
}

EXPORTED ssize_t pwrite64(int descriptor, const void *data, size_t bytes, off64_t offset)
{
    return pwrite(descriptor, data, bytes, offset);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

#ifdef HAVE_PMEM2
static _Atomic pmem2_persist_fn real_persist;

static void persist(const void *data, size_t bytes)
{
    real_persist(data, bytes);
    if (observer)
        flush_memory("persist", (uintptr_t)data, bytes, CACHE_LINE);
}

EXPORTED pmem2_persist_fn pmem2_get_persist_fn(struct pmem2_map *map)
{
    pmem2_persist_fn (*real)(struct pmem2_map *) = dlsym(RTLD_NEXT, "pmem2_get_persist_fn");
    real_persist = real(map);
    return persist;
}
#endif

/* ---- Power cuts ---- */

static bool survives(int survival)
{
    return rand_r(&chance) % 100 < survival;
}

static void cut_file(const node *file, const char *copy, int survival)
{
    size_t bytes = size_now(file);
    uint8_t *now = allocate(2 * bytes);
    require(pread(file->descriptor, now, bytes, 0) == (ssize_t)bytes, "read");
    uint8_t *left = now + bytes;
    if (file->flushed)
        memcpy(left, file->flushed, file->flushed_bytes);
    for (size_t start = 0; start < bytes; start += file->atom) {
        size_t length = MIN(file->atom, bytes - start);
        if (memcmp(left + start, now + start, length) != 0 && survives(survival))
            memcpy(left + start, now + start, length);
    }
    write_file(copy, (blob){left, survives(survival) ? bytes : file->flushed_bytes});
    free(now);
}

static const node *entry_named(const entry_list *list, const char *name)
{
    for (int index = 0; index < list->count; index++)
        if (strcmp(list->items[index].name, name) == 0)
            return list->items[index].node;
    return NULL;
}

static void cut(const node *item, const char *copy, int survival)
{
    if (!item->is_folder) {
        cut_file(item, copy, survival);
        return;
    }
    mkdir(copy, 0700);
    entry_list now = list_now(item);
    for (int index = 0; index < now.count; index++) {
        const char *name = now.items[index].name;
        const node *left =
            survives(survival) ? now.items[index].node : entry_named(&item->entries, name);
        if (left)
            cut(left, text_of("%s/%s", copy, name).text, survival);
    }
    for (int index = 0; index < item->entries.count; index++) {
        const char *name = item->entries.items[index].name;
        if (!entry_named(&now, name) && !survives(survival))
            cut(item->entries.items[index].node, text_of("%s/%s", copy, name).text, survival);
    }
}

void medium_cut(const char *copy, int survival)
{
    cut(&nodes[0], copy, survival);
}

void medium_start(const char *folder, flush_observer observe)
{
    node_at(AT_FDCWD, folder);
    chance = tap_random();
    observer = observe;
}

void medium_stop(void)
{
    observer = NULL;
    for (; node_count > 0; node_count--) {
        close(nodes[node_count - 1].descriptor);
        free(nodes[node_count - 1].flushed);
    }
}
