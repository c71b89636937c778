/* Looking over the images of a data set while it opens, so that a bad one is met before training.
 */
#include "survey.h"

#include "codec.h"
#include "thread.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

/* Images are checked a round at a time and judged in order, so no result depends on the threads. */
enum { ROUND_SIZE = 1024 };

/* Past this, reading every file would hold up the start for minutes. */
static const uint64_t most_surveyed_bytes = UINT64_C(2) << 30;

/* ---- Threads ---- */

enum { MOST_HELPERS = 63 };

typedef struct shared_work {
    image_task *task;
    void *user;
    int64_t count;
    bool *is_done;
    _Atomic int64_t next;
} shared_work;

static void *take_part(void *user)
{
    shared_work *work = user;
    singa_scope *scope = singa_scope_create("none");
    workspace space = {0};
    for (int64_t index; (index = work->next++) < work->count;) {
        work->task(scope, work->user, index, &space);
        work->is_done[index] = !failed(scope);
        singa_scope_clear_error(scope);
    }
    workspace_free(&space);
    singa_scope_destroy(scope);
    return NULL;
}

void try_each(singa_scope *scope, image_task *task, void *user, int64_t count, bool *is_done)
{
    shared_work work = {.task = task, .user = user, .count = count, .is_done = is_done};
    pthread_t helpers[MOST_HELPERS];
    int started = 0;
    while (started < MIN(singa_scope_threads(scope) - 1, MOST_HELPERS) &&
           start_background_thread(&helpers[started], take_part, &work) == 0)
        started++;
    take_part(&work);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}

/* ---- The survey ---- */

void summary_add(size_summary *sizes, extent size)
{
    sizes->common = sizes->count == 0 || extents_equal(size, sizes->common) ? size : (extent){0};
    sizes->count++;
    sizes->longest_side = MAX(sizes->longest_side, MAX(size.height, size.width));
    sizes->shorter_sides += MIN(size.height, size.width);
}

static bool is_skippable(singa_status status)
{
    return status == SINGA_ERROR_FORMAT || status == SINGA_ERROR_UNSUPPORTED ||
           status == SINGA_ERROR_IO;
}

void blame_image(singa_scope *scope, const sample_source *source, int64_t index, bool advises)
{
    if (!failed(scope))
        return;
    singa_scope *aside = singa_scope_create("none");
    singa_status status = singa_scope_status(scope);
    const char *advice = is_skippable(status) && advises
                             ? "; `skip_unreadable` (--skip-unreadable) leaves out such images"
                             : "";
    char *name = source->methods->name(aside, source->state, index);
    singa_fail(aside, status, "%s: %s%s", name ? name : "an image", singa_scope_error(scope),
               advice);
    singa_scope_clear_error(scope);
    singa_fail(scope, singa_scope_status(aside), "%s", singa_scope_error(aside));
    free(name);
    singa_scope_destroy(aside);
}

typedef struct survey_round {
    const sample_source *source;
    bool skips;
    int64_t first;
    extent sizes[ROUND_SIZE];
    size_t bytes[ROUND_SIZE];
    bool is_sound[ROUND_SIZE];
} survey_round;

static void check_image(singa_scope *scope, void *user, int64_t place, workspace *space)
{
    survey_round *round = user;
    const sample_source *source = round->source;
    image_file file =
        source->methods->read_image(scope, source->state, round->first + place, space);
    image_header header = image_inspect(scope, file.data, failed(scope) ? 0 : file.bytes);
    /* To decode any part is to check the whole. */
    if (round->skips || !header.has_end)
        image_decode(scope, &header, (region){.size = {1, 1}}, 1, &space->image[0]);
    round->sizes[place] = header.size;
    round->bytes[place] = file.bytes;
}

/* Returns whether the image is sound after all. */
static bool check_again(singa_scope *scope, survey_round *round, int64_t place)
{
    workspace space = {0};
    check_image(scope, round, place, &space);
    workspace_free(&space);
    blame_image(scope, round->source, round->first + place, !round->skips);
    if (!failed(scope))
        return true;
    if (round->skips && is_skippable(singa_scope_status(scope))) {
        singa_log_message(SINGA_LOG_WARNING, "left out %s", singa_scope_error(scope));
        singa_scope_clear_error(scope);
    }
    return false;
}

image_survey survey_images(singa_scope *scope, const sample_source *source, bool skip_unreadable,
                           size_summary *sizes)
{
    image_survey survey = {.count = source->count};
    if (skip_unreadable)
        survey = (image_survey){.kept = allocate_zeroed(scope, source->count, sizeof(int64_t))};
    survey_round round = {.source = source, .skips = skip_unreadable};
    uint64_t bytes = 0;
    while (!failed(scope) && round.first < source->count &&
           (skip_unreadable || bytes < most_surveyed_bytes)) {
        int64_t count = MIN(ROUND_SIZE, source->count - round.first);
        try_each(scope, check_image, &round, count, round.is_sound);
        for (int64_t place = 0; place < count && !failed(scope); place++) {
            if (!round.is_sound[place] && !check_again(scope, &round, place))
                continue;
            summary_add(sizes, round.sizes[place]);
            bytes += round.bytes[place];
            if (survey.kept)
                survey.kept[survey.count++] = round.first + place;
        }
        round.first += count;
    }
    survey.is_complete = round.first == source->count;
    if (!failed(scope) && survey.count < source->count)
        singa_log_message(SINGA_LOG_WARNING, "%" PRId64 " of %" PRId64 " images were left out",
                          source->count - survey.count, source->count);
    return survey;
}
