/* Streams and events. Work is done as late as the rules allow. */
#include "driver.h"

#include <stdlib.h>
#include <string.h>

/* The clock of a stream advances by this much for each item of work. */
static const float milliseconds_per_item = 0.25F;

/* The first `count` items of a stream. */
typedef struct moment {
    CUstream stream;
    uint64_t count;
} moment;

struct CUevent_st {
    object header;
    bool times;
    bool was_queried;
    moment recorded;
};

void append_work(work_list *list, void (*run)(const void *), const void *payload, size_t bytes)
{
    work *added = new_memory(sizeof *added + bytes);
    added->run = run;
    added->bytes = bytes;
    memcpy(added->payload, payload, bytes);
    *(list->first ? &list->last->next : &list->first) = added;
    list->last = added;
}

void free_work(work_list *list)
{
    while (list->first) {
        work *freed = list->first;
        list->first = freed->next;
        free(freed);
    }
}

void queue_work(CUstream stream, void (*run)(const void *), const void *payload, size_t bytes)
{
    check_object(stream, STREAM);
    append_work(stream->capture ? &stream->capture->nodes : &stream->pending, run, payload, bytes);
    stream->queued_count += !stream->capture;
    standin_driver.queued_work += !stream->capture;
}

int standin_queue(void *stream, void (*run)(const void *), const void *payload, size_t bytes)
{
    BEGIN(IN_CONTEXT);
    queue_work(stream, run, payload, bytes);
    return outcome;
}

static void reach(const void *payload)
{
    const moment *wanted = payload;
    CUstream stream = wanted->stream;
    while (stream && stream->done_count < wanted->count) {
        work *next = stream->pending.first;
        stream->pending.first = next->next;
        if (current_context()->lasting_error == CUDA_SUCCESS)
            next->run(next->payload);
        free(next);
        stream->done_count++;
        standin_driver.queued_work--;
    }
}

static void finish_stream(CUstream stream)
{
    check_object(stream, STREAM);
    REQUIRE(!stream->capture);
    reach(&(moment){stream, stream->queued_count});
}

bool work_mentions(const work *item, const void *start, size_t bytes)
{
    for (size_t offset = 0; offset + sizeof(uintptr_t) <= item->bytes;
         offset += sizeof(uintptr_t)) {
        uintptr_t word = 0;
        memcpy(&word, item->payload + offset, sizeof word);
        if (word - (uintptr_t)start < bytes)
            return true;
    }
    return false;
}

bool any_work_mentions(object_kind holder, const void *start, size_t bytes)
{
    for (object *owned = current_context()->objects; owned; owned = owned->next) {
        if (owned->kind != holder)
            continue;
        work_list list =
            holder == STREAM ? ((CUstream)owned)->pending : ((CUgraphExec)owned)->nodes;
        for (const work *item = list.first; item; item = item->next)
            if (work_mentions(item, start, bytes))
                return true;
    }
    return false;
}

bool waits_for(const struct CUstream_st *stream, const struct CUstream_st *other, uint64_t count)
{
    for (const work *item = stream->pending.first; item; item = item->next) {
        const moment *awaited = (const moment *)item->payload;
        if (item->run == reach && awaited->stream == other && awaited->count >= count)
            return true;
    }
    return false;
}

/* A blocking stream would wait for other code's use of the default one, and break its captures. */
CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags)
{
    BEGIN(IN_CONTEXT);
    REQUIRE(Flags == CU_STREAM_NON_BLOCKING);
    *phStream = new_object(STREAM, sizeof **phStream);
    return outcome;
}

CUresult cuStreamDestroy(CUstream hStream)
{
    BEGIN(IN_CONTEXT | ALWAYS_ACTS);
    finish_stream(hStream);
    REQUIRE(!any_work_mentions(STREAM, hStream, 1) || current_context()->lasting_error);
    for (object *owned = current_context()->objects; owned; owned = owned->next)
        if (owned->kind == EVENT && ((CUevent)owned)->recorded.stream == hStream)
            ((CUevent)owned)->recorded.stream = NULL;
    free_object(hStream, STREAM);
    return outcome;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    BEGIN(IN_CONTEXT | UNSAFE | ALWAYS_ACTS);
    finish_stream(hStream);
    return outcome ? outcome : current_context()->lasting_error;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned int Flags)
{
    BEGIN(IN_CONTEXT);
    check_object(hEvent, EVENT);
    queue_work(hStream, reach, &hEvent->recorded, sizeof hEvent->recorded);
    REQUIRE(Flags == CU_EVENT_WAIT_DEFAULT && !hStream->capture);
    return outcome;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned int Flags)
{
    BEGIN(IN_CONTEXT);
    *phEvent = new_object(EVENT, sizeof **phEvent);
    (*phEvent)->times = !(Flags & CU_EVENT_DISABLE_TIMING);
    return outcome;
}

CUresult cuEventDestroy(CUevent hEvent)
{
    BEGIN(IN_CONTEXT | ALWAYS_ACTS);
    free_object(hEvent, EVENT);
    return outcome;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    BEGIN(IN_CONTEXT);
    check_object(hEvent, EVENT);
    check_object(hStream, STREAM);
    REQUIRE(!hStream->capture);
    hEvent->recorded = (moment){hStream, hStream->queued_count};
    hEvent->was_queried = false;
    return outcome;
}

/* The work is never done at the first asking. */
CUresult cuEventQuery(CUevent hEvent)
{
    BEGIN(IN_CONTEXT);
    check_object(hEvent, EVENT);
    if (!hEvent->was_queried) {
        hEvent->was_queried = true;
        return CUDA_ERROR_NOT_READY;
    }
    reach(&hEvent->recorded);
    return current_context()->lasting_error;
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    BEGIN(IN_CONTEXT | UNSAFE);
    check_object(hEvent, EVENT);
    reach(&hEvent->recorded);
    return current_context()->lasting_error;
}

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    BEGIN(IN_CONTEXT);
    check_object(hStart, EVENT);
    check_object(hEnd, EVENT);
    CUstream stream = hStart->recorded.stream;
    REQUIRE(hStart->times && hEnd->times && stream && stream == hEnd->recorded.stream);
    if (stream->done_count < hEnd->recorded.count)
        return CUDA_ERROR_NOT_READY;
    *pMilliseconds = (float)(hEnd->recorded.count - hStart->recorded.count) * milliseconds_per_item;
    return outcome;
}
