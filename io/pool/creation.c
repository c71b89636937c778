/* Making a pool: its files are written in a draft, which is then renamed. */
#include "folder.h"
#include "index.h"
#include "tiers.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { DEFAULT_QUOTA_FACTOR = 16, OWNER_MODE = 0600 };

static void check_options(singa_scope *scope, const singa_pool_create_options *options)
{
    if (options->byte_size < 1 || options->byte_size > MAX_BYTES)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "byte_size must be from 1 to 2^50, not %" PRId64,
                   options->byte_size);
    if (options->cache_quota < -1)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "cache_quota must be -1 or more, not %" PRId64,
                   options->cache_quota);
    if ((options->mode & ~DEFFILEMODE) || (options->mode & OWNER_MODE) != OWNER_MODE)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "mode must be from 0600 to 0666, not %#o",
                   (unsigned)options->mode);
}

/* A cache that nobody has sized must not fill the disk. */
static int64_t default_quota(int64_t byte_size, const char *blocks)
{
    int64_t quota = DEFAULT_QUOTA_FACTOR * byte_size;
    struct statvfs disk;
    if (!blocks || statvfs(blocks, &disk) != 0 || disk.f_blocks == 0)
        return quota;
    return MIN(quota, (int64_t)(disk.f_bavail / 2 * disk.f_frsize));
}

static pool_header describe(singa_scope *scope, const singa_pool_create_options *options,
                            const char *blocks)
{
    pool_header header = {.magic = POOL_MAGIC,
                          .version = POOL_VERSION,
                          .mode = options->mode,
                          .identity = random_id(scope),
                          .byte_size = footprint(options->byte_size),
                          .cache_quota = options->cache_quota};
    if (header.cache_quota < 0)
        header.cache_quota = default_quota(header.byte_size, blocks);
    header.checksum = header_checksum(&header);
    return header;
}

/* Whoever may read the files may enter. A folder that hands down its group goes on doing so. */
static void restrict_folder(singa_scope *scope, const char *path, mode_t mode)
{
    struct stat status;
    mode_t entering = (mode & (S_IRUSR | S_IRGRP | S_IROTH)) >> 2;
    if (stat(path, &status) != 0 || chmod(path, mode | entering | (status.st_mode & S_ISGID)) != 0)
        fail_to(scope, "set a folder's permissions", errno);
}

/* These two return whether they have made something, even if they then failed. */
static bool make_folder(singa_scope *scope, const char *path, mode_t mode)
{
    if (failed(scope))
        return false;
    bool is_made = mkdir(path, S_IRWXU) == 0;
    if (is_made)
        restrict_folder(scope, path, mode);
    else
        fail_to(scope, "make the block tier's folder", errno);
    return is_made;
}

static bool make_file(singa_scope *scope, const char *path, const pool_header *header,
                      int64_t bytes, const char *action)
{
    if (failed(scope))
        return false;
    int descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, OWNER_MODE);
    int code = descriptor < 0 ? errno : reserve_blocks(descriptor, bytes);
    if (code == 0 &&
        (fchmod(descriptor, header->mode) != 0 ||
         pwrite(descriptor, header, sizeof *header, 0) != sizeof *header || fsync(descriptor) != 0))
        code = errno;
    if (code != 0)
        fail_to(scope, action, code);
    if (descriptor >= 0)
        close(descriptor);
    return descriptor >= 0;
}

/* A tier that lies elsewhere is reached by a link, which its user can mend if the tier moves. */
static void link_tier(singa_scope *scope, const char *elsewhere, const char *inside)
{
    if (!elsewhere || failed(scope))
        return;
    char *real = realpath(elsewhere, NULL);
    if (!real || symlink(real, inside) != 0 || !folder_sync(dirname(real)))
        fail_to(scope, "link to a tier", errno);
    free(real);
}

/* A folder that is there cannot be replaced: it may be a mount point or someone's working folder,
 * or hand down its group. The header comes last, as that makes it a pool. Takes over the draft. */
static void move_into(singa_scope *scope, char *draft, const char *path)
{
    static const char *const names[] = {BLOCK_FOLDER, BYTE_FILE, INDEX_FILE, HEADER_FILE};
    for (size_t row = 0; row < COUNT_OF(names); row++) {
        char *from = format_text(scope, "%s/%s", draft, names[row]);
        char *to = format_text(scope, "%s/%s", path, names[row]);
        if (to && (rename(from, to) != 0 || !folder_sync(path))) {
            fail_to(scope, "move its files into place", errno);
            singa_fail_context(scope, "%s", path);
        }
        free(to);
        free(from);
    }
    draft_discard(draft);
}

static void build(singa_scope *scope, const char *path, const singa_pool_create_options *options)
{
    bool is_there = is_folder(path);
    char *beside = format_text(scope, "%s%s", path, is_there ? "/" HEADER_FILE : "");
    char *draft = beside ? draft_begin(scope, beside) : NULL;
    free(beside);
    if (!draft)
        return;
    char *header_path = format_text(scope, "%s/" HEADER_FILE, draft);
    char *index_path = format_text(scope, "%s/" INDEX_FILE, draft);
    char *byte_path = format_text(scope, "%s/" BYTE_FILE, draft);
    char *block_path = format_text(scope, "%s/" BLOCK_FOLDER, draft);
    const char *bytes = options->byte_path ? options->byte_path : byte_path;
    const char *blocks = options->block_path ? options->block_path : block_path;

    restrict_folder(scope, draft, options->mode);
    bool has_blocks = make_folder(scope, blocks, options->mode);
    pool_header header = describe(scope, options, blocks);
    make_file(scope, header_path, &header, sizeof header, "write its header");
    index_create(scope, index_path, &header);
    bool has_bytes = make_file(scope, bytes, &header, FIRST_OFFSET + header.byte_size,
                               "make the byte tier's file");
    link_tier(scope, options->block_path, block_path);
    link_tier(scope, options->byte_path, byte_path);
    singa_fail_context(scope, "%s", path);
    (is_there ? move_into : draft_end)(scope, draft, path);

    if (failed(scope) && has_blocks)
        rmdir(blocks);
    if (failed(scope) && has_bytes)
        unlink(bytes);
    free(block_path);
    free(byte_path);
    free(index_path);
    free(header_path);
}

/* In the pool's folder if that is there, and else beside it. */
static char *lock_path_for(singa_scope *scope, const char *path)
{
    char *copy = format_text(scope, "%s", path);
    char *lock_path =
        copy ? format_text(scope, "%s/" FOLDER_LOCK, is_folder(copy) ? copy : dirname(copy)) : NULL;
    free(copy);
    return lock_path;
}

/* The file is ours alone: a run, or any program, may keep a lock on the folder itself for good.
 * Its last holder has removed it, so a lock that was waited for is on the wrong file. */
static int take_lock(const char *lock_path)
{
    for (;;) {
        int lock = open(lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, OWNER_MODE);
        while (lock >= 0 && flock(lock, LOCK_EX) != 0 && errno == EINTR)
            continue;
        struct stat status;
        if (lock < 0 || fstat(lock, &status) != 0 || status.st_nlink > 0)
            return lock;
        close(lock);
    }
}

/* Of the ranks that make one pool at once, the first builds it and the others wait. */
static void build_once(singa_scope *scope, const char *path, const char *header_path,
                       const singa_pool_create_options *options)
{
    char *lock_path = lock_path_for(scope, path);
    int lock = lock_path ? take_lock(lock_path) : -1;
    if (!options->may_exist || access(header_path, F_OK) != 0) {
        folder_require_room(scope, path);
        if (!failed(scope))
            build(scope, path, options);
    }
    if (lock >= 0) {
        unlink(lock_path);
        flock(lock, LOCK_UN); /* closing would not do, had another thread forked meanwhile */
        close(lock);
    }
    free(lock_path);
}

singa_pool *singa_pool_create(singa_scope *scope, const char *path,
                              const singa_pool_create_options *options)
{
    singa_pool_create_options chosen = SINGA_POOL_CREATE_DEFAULTS;
    if (!given(scope, path, "the path") || singa_merge_options(scope, &chosen, options) != SINGA_OK)
        return NULL;
    check_options(scope, &chosen);
    singa_fail_context(scope, "%s", path);
    char *header_path = format_text(scope, "%s/" HEADER_FILE, path);
    if (!header_path)
        return NULL;
    if (!chosen.may_exist || access(header_path, F_OK) != 0)
        build_once(scope, path, header_path, &chosen);
    free(header_path);
    return singa_pool_open(scope, path);
}
