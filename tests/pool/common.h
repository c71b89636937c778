/* What the pool's tests share. Their objects are words that follow from a name and a version. */
#ifndef SINGA_TESTS_POOL_COMMON_H
#define SINGA_TESTS_POOL_COMMON_H

#include "../io/files.h"
#include "../support/tap.h"

#include <singa/pool.h>

#include <sys/types.h>

enum { KIB = 1024, PAGE = 4096 };
#define BYTE_TIER SINGA_POOL_BYTE_TIER
#define BLOCK_TIER SINGA_POOL_BLOCK_TIER

extern singa_scope *scope;

/* The count for the test's depth. */
int by_depth(int quick, int normal, int longest);

typedef struct short_text {
    char text[320];
} short_text;
short_text text_of(const char *format, ...) SINGA_PRINTF(1);

int count_files(const char *folder);

/* Replaces the folder "pool". */
singa_pool *fresh_pool(int64_t byte_size, int64_t cache_quota);
singa_pool_usage usage_of(singa_pool *pool);

/* `bytes` is a multiple of 8, and at least 8. */
void write_object(singa_scope *own, singa_pool_batch *batch, const char *name, int64_t version,
                  int64_t bytes, int flags);
void commit_object(singa_pool *pool, const char *name, int64_t version, int64_t bytes, int flags);
void remove_object(singa_pool *pool, const char *name);

/* Compares every word. 0 for NULL, and -1 for a torn object. */
int64_t version_of(const singa_pool_object *object);
/* These two only peek. The tier is -1 for a missing name. */
int64_t stored_version(singa_pool *pool, const char *name);
int stored_tier(singa_pool *pool, const char *name);

/* The child dies with its parent. Its failed checks become its exit status. */
pid_t start_child(void);
_Noreturn void end_child(void);
int wait_for(pid_t child); /* the exit status, or 128 and the signal */

/* Whether pools opened from now on flush cache lines. False if this build cannot. */
bool force_cache_lines(bool is_forced);

void run_object_tests(void);
void run_placement_tests(void);
void run_damage_tests(void);
void run_folder_tests(void);
void run_process_tests(void);
void run_kill_tests(void);
void run_power_tests(void);

#endif
