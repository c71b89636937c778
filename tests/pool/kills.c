/* Writers, movers and readers at work on one pool: as processes that are killed at random, and as
 * threads. Each writer replaces a set of its own, and notes each version once it is committed. */
#include "common.h"
#include "medium.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SETS = 2, MEMBERS = 3, WORKERS = 3 * SETS, TIER_BYTES = 96 * PAGE, LARGEST = 16 * PAGE };
typedef enum role { WRITER, MOVER, READER } role;

/* In memory that the processes share. */
static struct ledger {
    _Atomic int64_t begun[SETS];
    _Atomic int64_t committed[SETS];
    _Atomic int64_t rounds[READER + 1];
} * ledger;

typedef struct worker {
    singa_scope *scope;
    singa_pool *pool;
    int number;
    unsigned seed;
    singa_pool_object *kept; /* a reader's, over several commits */
    int64_t kept_version;
    const char *fault;
} worker;

static short_text member_name(int set, int member)
{
    return text_of("set %d, member %d", set, member);
}

static int64_t draw_size(worker *self)
{
    return 16 + 8 * (rand_r(&self->seed) % (LARGEST / 8));
}

static void write_set(worker *self, int set)
{
    int64_t version = ++ledger->begun[set];
    singa_pool_batch *batch = singa_pool_begin(self->scope, self->pool);
    for (int member = 0; member < MEMBERS; member++)
        write_object(self->scope, batch, member_name(set, member).text, version, draw_size(self),
                     0);
    write_object(self->scope, batch, text_of("cached %d", rand_r(&self->seed) % 20).text, version,
                 draw_size(self), SINGA_POOL_CACHE);
    if (singa_pool_end(self->scope, batch) == SINGA_OK)
        ledger->committed[set] = version;
}

static void move_member(worker *self, int set)
{
    short_text name = member_name(set, rand_r(&self->seed) % MEMBERS);
    singa_status status = singa_pool_move(self->scope, self->pool, name.text,
                                          rand_r(&self->seed) % 2, rand_r(&self->seed) % 4 == 0);
    /* Readers may hold all the room, and the writer may keep replacing the object. */
    if (status == SINGA_ERROR_MEMORY || status == SINGA_ERROR_STATE)
        singa_scope_clear_error(self->scope);
}

static void read_set(worker *self, int set)
{
    short_text texts[MEMBERS];
    const char *names[MEMBERS];
    singa_pool_object *objects[MEMBERS];
    for (int member = 0; member < MEMBERS; member++) {
        texts[member] = member_name(set, member);
        names[member] = texts[member].text;
    }
    int64_t committed = ledger->committed[set];
    if (singa_pool_get_many(self->scope, self->pool, names, MEMBERS, 0, objects) != SINGA_OK)
        return;
    int64_t version = version_of(objects[0]);
    if (version < committed)
        self->fault = "a committed object is lost or torn";
    for (int member = 1; member < MEMBERS; member++) {
        if (version_of(objects[member]) != version)
            self->fault = "a set is torn";
        singa_pool_release(objects[member]);
    }
    if (version_of(self->kept) != self->kept_version)
        self->fault = "an object changed while it was held";
    if (rand_r(&self->seed) % 16 == 0) {
        singa_pool_release(self->kept);
        self->kept = objects[0];
        self->kept_version = version;
    } else {
        singa_pool_release(objects[0]);
    }
}

static bool work(worker *self)
{
    static void (*const jobs[])(worker *, int) = {write_set, move_member, read_set};
    role job = self->number / SETS;
    jobs[job](self, self->number % SETS);
    ledger->rounds[job]++;
    if (singa_scope_status(self->scope) != SINGA_OK)
        self->fault = singa_scope_error(self->scope);
    return !self->fault;
}

static singa_pool *start_pool(void)
{
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    worker first = {.scope = scope, .pool = fresh_pool(TIER_BYTES, 4 * LARGEST)};
    for (int set = 0; set < SETS; set++)
        write_set(&first, set);
    return first.pool;
}

static void audit(singa_pool *pool)
{
    worker auditor = {.scope = scope, .pool = pool};
    for (int set = 0; set < SETS; set++)
        read_set(&auditor, set);
    singa_pool_release(auditor.kept);
    singa_pool_check(scope, pool, NULL, NULL);
    CHECK_OK(scope);
    CHECK_THAT(!auditor.fault, "%s", auditor.fault);
}

static void end_pool(singa_pool *pool)
{
    audit(pool);
    singa_pool_usage usage = usage_of(pool);
    CHECK_EQUAL(usage.held_bytes, 0);
    CHECK_EQUAL(count_files("pool/blocks"), usage.objects[BLOCK_TIER]);
    tap_note("%d commits, %d moves, %d reads of a set, %d evictions", (int)ledger->rounds[WRITER],
             (int)(usage.moves_to[BYTE_TIER] + usage.moves_to[BLOCK_TIER]),
             (int)ledger->rounds[READER], (int)usage.evictions);
    singa_pool_close(pool);
    munmap(ledger, sizeof *ledger);
}

/* ---- Processes ---- */

/* Half of them open the pool, and half use the handle that they inherit. */
static pid_t start_worker(singa_pool *inherited, int number)
{
    worker self = {.scope = scope, .number = number, .seed = tap_random()};
    pid_t child = start_child();
    if (child > 0)
        return child;
    self.pool = self.seed % 2 ? inherited : singa_pool_open(scope, "pool");
    while (work(&self))
        if (number / SETS == READER)
            usleep(200);
    CHECK_THAT(false, "%s", self.fault);
    end_child();
}

static void kill_worker(pid_t child)
{
    kill(child, SIGKILL);
    CHECK_EQUAL(wait_for(child), 128 + SIGKILL);
}

static void survive_kills(bool by_lines, int kills)
{
    if (!force_cache_lines(by_lines)) {
        tap_skip("this build has no libpmem2");
        return;
    }
    medium_syncs = by_depth(false, false, true);
    singa_pool *pool = start_pool();
    pid_t children[WORKERS];
    for (int number = 0; number < WORKERS; number++)
        children[number] = start_worker(pool, number);
    int count = 0;
    /* On a busy machine it goes on until every role has got some work done. */
    for (; !tap_is_failing() && (count < kills || ledger->rounds[WRITER] < kills / 2 ||
                                 ledger->rounds[MOVER] == 0 || ledger->rounds[READER] == 0);
         count++) {
        usleep(tap_random_between(0, by_depth(3000, 3000, 20000)));
        int number = (int)tap_random_between(0, WORKERS - 1);
        kill_worker(children[number]);
        audit(pool);
        children[number] = start_worker(pool, number);
        CHECK_THAT(count < 100 * kills, "the workers get nothing done");
    }
    for (int number = 0; number < WORKERS; number++)
        kill_worker(children[number]);
    tap_note("%d kills", count + WORKERS);
    end_pool(pool);
    medium_syncs = false;
    force_cache_lines(false);
}

static void random_kills_with_synced_pages(void)
{
    survive_kills(false, by_depth(8, 30, 1000));
}

static void random_kills_with_flushed_cache_lines(void)
{
    survive_kills(true, by_depth(2, 10, 1000));
}

/* ---- Threads ---- */

static void *run_thread(void *user)
{
    worker *self = user;
    for (int round = 0; round < by_depth(10, 30, 1000) && work(self); round++)
        continue;
    singa_pool_release(self->kept);
    return NULL;
}

static void threads_share_two_handles_while_the_process_forks(void)
{
    singa_pool *pools[] = {start_pool(), singa_pool_open(scope, "pool")};
    worker workers[WORKERS];
    pthread_t threads[WORKERS];
    for (int number = 0; number < WORKERS; number++) {
        workers[number] = (worker){.scope = singa_scope_create("none"),
                                   .pool = pools[number % 3 == 0],
                                   .number = number,
                                   .seed = tap_random()};
        pthread_create(&threads[number], NULL, run_thread, &workers[number]);
    }
#ifndef __SANITIZE_ADDRESS__ /* whose allocator can stay locked in the child of threads */
    for (int forks = 0; forks < by_depth(3, 5, 100); forks++) {
        pid_t child = start_child();
        if (child == 0) {
            audit(pools[0]);
            end_child();
        }
        CHECK_EQUAL(wait_for(child), 0);
    }
#endif
    for (int number = 0; number < WORKERS; number++) {
        pthread_join(threads[number], NULL);
        CHECK_THAT(!workers[number].fault, "%s", workers[number].fault);
        singa_scope_destroy(workers[number].scope);
    }
    singa_pool_close(pools[1]);
    end_pool(pools[0]);
}

void run_kill_tests(void)
{
    RUN(random_kills_with_synced_pages);
    RUN(random_kills_with_flushed_cache_lines);
    RUN(threads_share_two_handles_while_the_process_forks);
}
