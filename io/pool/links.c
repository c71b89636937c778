/* Tiers that lie elsewhere. A copy of a pool's folder has the same links, and its index would free
 * the original's newer objects. So such a tier records the folder that it was last used from. */
#include "pool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* In the byte tier's file, the path lies in the first page, past the sector of the header. */
enum { HOME_OFFSET = 512, HOME_BYTES = GRAIN - HOME_OFFSET };

typedef struct tier_link {
    const char *name;
    const char *home_file;
    off_t home_offset;
} tier_link;

static bool are_one_file(const singa_pool *pool, const char *inside, const char *path)
{
    struct stat ours;
    struct stat theirs;
    return path && fstatat(pool->folder, inside, &ours, 0) == 0 && stat(path, &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

static void record_home(singa_scope *scope, const singa_pool *pool, const tier_link *tier)
{
    char *home = realpath(pool->path, NULL);
    ssize_t bytes = home ? (ssize_t)strnlen(home, HOME_BYTES - 1) + 1 : 0;
    int descriptor =
        openat(pool->folder, tier->home_file, O_WRONLY | O_CREAT | O_CLOEXEC, pool->header.mode);
    if (descriptor < 0 || pwrite(descriptor, home, bytes, tier->home_offset) != bytes ||
        fsync(descriptor) != 0)
        fail_to(scope, "record its folder in a tier", errno);
    if (descriptor >= 0) {
        fchmod(descriptor, pool->header.mode); /* against the umask */
        close(descriptor);
    }
    free(home);
}

static void claim(singa_scope *scope, const singa_pool *pool, const tier_link *tier)
{
    struct stat status;
    if (fstatat(pool->folder, tier->name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISLNK(status.st_mode))
        return;
    char home[HOME_BYTES + 1] = "";
    int descriptor = openat(pool->folder, tier->home_file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor >= 0 && pread(descriptor, home, HOME_BYTES, tier->home_offset) < 0)
        fail_to(scope, "read a tier", errno);
    if (descriptor >= 0)
        close(descriptor);
    if (are_one_file(pool, ".", home))
        return;
    char *link_at_home = format_text(scope, "%s/%s", home, tier->name);
    if (home[0] && are_one_file(pool, tier->name, link_at_home))
        singa_fail(scope, SINGA_ERROR_STATE,
                   "it is a copy of %s and has that pool's \"%s\"; copy a pool with cp -rL", home,
                   tier->name);
    free(link_at_home);
    if (!failed(scope) && !pool->write_refusal)
        record_home(scope, pool, tier);
}

void links_claim(singa_scope *scope, singa_pool *pool)
{
    claim(scope, pool, &(tier_link){BYTE_FILE, BYTE_FILE, HOME_OFFSET});
    claim(scope, pool, &(tier_link){BLOCK_FOLDER, BLOCK_FOLDER "/home", 0});
}
