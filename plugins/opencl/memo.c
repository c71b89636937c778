/* Remembers device 0 between runs. Merely listing devices loads every driver, and PoCL's brings in
 * LLVM, which takes longer than a short run on another backend does. */
#include "opencl.h"

#include "../common/hash.h"
#include "disk_cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PARTS = 5, LINE_BYTES = 128 };

/* What decides which devices there are, as far as it can be seen without a driver. */
typedef struct circumstances {
    char boot[LINE_BYTES];
    char vendors[LINE_BYTES];
    char nodes[LINE_BYTES];
    char environment[LINE_BYTES];
    const char *parts[PARTS];
} circumstances;

static void stamp(const char *path, char line[static LINE_BYTES])
{
    struct stat status = {0};
    if (stat(path, &status) == 0)
        snprintf(line, LINE_BYTES, "%llu %lld.%ld", (unsigned long long)status.st_ino,
                 (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

static bool concerns_drivers(const char *variable)
{
    static const char *const words[] = {"OCL", "OPENCL", "ICL_", "LD_", "DEVICE", "GPU"};
    size_t name_length = strcspn(variable, "=");
    for (size_t index = 0; index < sizeof words / sizeof words[0]; index++)
        if (memmem(variable, name_length, words[index], strlen(words[index])))
            return true;
    return false;
}

/* A hash, since a variable's value may not be fit to keep on disk. */
static void stamp_environment(char line[static LINE_BYTES])
{
    uint64_t hash = EMPTY_HASH;
    for (char **variable = environ; variable && *variable; variable++)
        if (concerns_drivers(*variable))
            hash = hash_text(hash, *variable);
    snprintf(line, LINE_BYTES, "%" PRIx64, hash);
}

static bool observe(circumstances *seen)
{
    *seen = (circumstances){
        .parts = {"opencl device 0", seen->boot, seen->vendors, seen->nodes, seen->environment}};
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file)
        return false;
    bool known = fgets(seen->boot, sizeof seen->boot, file);
    fclose(file);
    const char *vendors = getenv("OCL_ICD_VENDORS");
    stamp(vendors && *vendors ? vendors : "/etc/OpenCL/vendors", seen->vendors);
    stamp("/dev", seen->nodes);
    stamp_environment(seen->environment);
    return known;
}

static bool load(const circumstances *seen, singa_device_info *info)
{
    size_t size = 0;
    void *bytes = disk_cache_load((disk_cache_key){seen->parts, PARTS}, &size);
    bool found = bytes && size == sizeof *info;
    if (found)
        memcpy(info, bytes, sizeof *info);
    free(bytes);
    return found;
}

bool recall_first_device(singa_device_info *info)
{
    circumstances seen;
    return observe(&seen) && load(&seen, info) && info->speed > 0;
}

void remember_first_device(const singa_device_info *info)
{
    circumstances seen;
    singa_device_info earlier = {0};
    if (!observe(&seen))
        return;
    load(&seen, &earlier);
    if (earlier.speed != info->speed || strncmp(earlier.name, info->name, sizeof info->name) != 0)
        disk_cache_store((disk_cache_key){seen.parts, PARTS}, info, sizeof *info);
}
