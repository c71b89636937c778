/* Runs tests on each path and over awkward shapes, and owns their arrays. */
#include "rig.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

singa_prim_environment *rig_environment;

/* ---- Arrays ---- */

enum { GUARD = 3, GUARD_BYTE = 0xa5, MOST_ARRAYS = 128 };

static rig_array arrays[MOST_ARRAYS];
static size_t array_count;

static void release_arrays(void)
{
    for (; array_count > 0; array_count--) {
        rig_array array = arrays[array_count - 1];
        clReleaseMemObject(array.range.buffer);
        free(array.host - GUARD * array.element_bytes);
    }
}

static size_t whole_bytes(rig_array array)
{
    return (array.range.count + 2 * GUARD) * array.element_bytes;
}

rig_array rig_make_custom(size_t element_bytes, uint64_t count)
{
    rig_array array = {SINGA_PRIM_CUSTOM, element_bytes, NULL, {NULL, GUARD, count}};
    unsigned char *whole = malloc(whole_bytes(array));
    if (!whole || array_count == MOST_ARRAYS)
        abort();
    memset(whole, GUARD_BYTE, whole_bytes(array));
    array.host = whole + GUARD * element_bytes;
    size_t bytes = count * element_bytes;
    for (size_t i = 0; i < bytes; i += sizeof(uint64_t)) {
        uint64_t noise = tap_random();
        memcpy(array.host + i, &noise, bytes - i < sizeof noise ? bytes - i : sizeof noise);
    }
    array.range.buffer = clCreateBuffer(singa_prim_context(rig_environment), CL_MEM_COPY_HOST_PTR,
                                        whole_bytes(array), whole, NULL);
    CHECK(array.range.buffer != NULL);
    arrays[array_count++] = array;
    return array;
}

rig_array rig_scratch(const singa_prim_plan *plan, const rig_shape *shape, uint64_t outputs)
{
    return rig_make(SINGA_PRIM_UINT8,
                    singa_prim_scratch_bytes(plan, shape->count, shape->segment_count, outputs));
}

singa_prim_range rig_upload(rig_array array)
{
    CHECK_EQUAL(clEnqueueWriteBuffer(singa_prim_queue(rig_environment), array.range.buffer, CL_TRUE,
                                     0, whole_bytes(array),
                                     array.host - GUARD * array.element_bytes, 0, NULL, NULL),
                CL_SUCCESS);
    return array.range;
}

void rig_download(rig_array array)
{
    size_t guard_bytes = GUARD * array.element_bytes;
    unsigned char *whole = array.host - guard_bytes;
    CHECK_EQUAL(clEnqueueReadBuffer(singa_prim_queue(rig_environment), array.range.buffer, CL_TRUE,
                                    0, whole_bytes(array), whole, 0, NULL, NULL),
                CL_SUCCESS);
    bool is_intact = true;
    for (size_t i = 0; i < guard_bytes; i++)
        is_intact &= whole[i] == GUARD_BYTE && whole[whole_bytes(array) - 1 - i] == GUARD_BYTE;
    CHECK_THAT(is_intact, "something wrote outside a range");
}

/* ---- Running ---- */

static bool is_simulated;
static size_t largest_group;
static bool takes_long_sizes;

bool rig_is_simulated(void)
{
    return is_simulated;
}

bool rig_is_long(void)
{
    const char *depth = getenv("TEST_DEPTH");
    return depth && strcmp(depth, "long") == 0;
}

bool rig_done(const char *file, int line, singa_prim_status status)
{
    return tap_check(file, line, status == SINGA_PRIM_OK, "failed: %s", singa_prim_error());
}

static singa_prim_status opening;

static void report_no_environment(void)
{
    if (opening == SINGA_PRIM_ERROR_NO_DEVICE)
        tap_skip(singa_prim_error());
    else
        CHECK_DONE(opening);
}

static bool is_due(rig_when when, singa_prim_path path)
{
    bool has_tiles = path == SINGA_PRIM_PATH_TILES;
    if (rig_is_long())
        return true;
    if (tap_is_quick())
        return !has_tiles && when <= ALWAYS_IN_CHUNKS;
    if (is_simulated)
        return has_tiles || when == ALWAYS;
    return has_tiles ? when == ALWAYS || when == ON_BOTH : when != WHEN_LONG;
}

static void run_on(singa_prim_path path, const char *name, void (*test)(void), rig_when when)
{
    /* One environment a path, since PoCL sets its compiler up again for each context. */
    static singa_prim_environment *environments[SINGA_PRIM_PATH_CHUNKS + 1];
    singa_prim_environment_options options = SINGA_PRIM_ENVIRONMENT_DEFAULTS;
    options.path = path;
    if (!environments[path])
        opening = singa_prim_open(&options, &environments[path]);
    rig_environment = environments[path];
    if (!rig_environment) {
        tap_run(name, report_no_environment);
        return;
    }
    singa_prim_capabilities device = SINGA_PRIM_CAPABILITIES_DEFAULTS;
    singa_prim_get_capabilities(singa_prim_device(rig_environment), &device);
    is_simulated = strstr(device.name, "Oclgrind");
    largest_group = device.largest_group;
    takes_long_sizes = rig_is_long() && !is_simulated && when <= ALWAYS_IN_CHUNKS;
    if (is_due(when, path))
        tap_run(name, test);
    release_arrays();
}

void rig_run(const char *name, void (*test)(void), rig_when when)
{
    char full_name[256];
    snprintf(full_name, sizeof full_name, "%s, in chunks", name);
    run_on(SINGA_PRIM_PATH_CHUNKS, full_name, test, when);
    snprintf(full_name, sizeof full_name, "%s, in tiles", name);
    run_on(SINGA_PRIM_PATH_TILES, full_name, test, when);
}

void rig_run_once(const char *name, void (*test)(void))
{
    run_on(SINGA_PRIM_PATH_CHUNKS, name, test, ALWAYS);
}

singa_prim_plan *rig_plan(singa_prim_plan_options options)
{
    singa_prim_plan *plan;
    options.size = sizeof options;
    CHECK_DONE(singa_prim_plan_create(rig_environment, &options, &plan));
    return plan;
}

/* ---- Shapes ---- */

typedef struct shape_size {
    int kind;
    uint64_t count;
    uint64_t segments;
} shape_size;

/* Around a vector, a tile, a piece and a chunk; then more pieces, and more tasks, than groups. */
static const shape_size sizes[] = {
    {WHOLE, 0, 1},          {WHOLE, 1, 1},      {WHOLE, 2, 1},         {WHOLE, 7, 1},
    {WHOLE, 33, 1},         {WHOLE, 255, 1},    {WHOLE, 896, 1},       {WHOLE, 1792, 1},
    {WHOLE, 1793, 1},       {WHOLE, 3585, 1},   {WHOLE, 4097, 1},      {WHOLE, 32769, 1},
    {WHOLE, 100003, 1},     {EQUAL, 0, 0},      {EQUAL, 0, 3},         {EQUAL, 300, 300},
    {EQUAL, 300 * 32, 300}, {EQUAL, 9 * 33, 9}, {EQUAL, 2 * 33001, 2}, {EQUAL, 1100 * 35, 1100},
    {RAGGED, 0, 2},         {RAGGED, 50, 70},   {RAGGED, 9000, 17},    {RAGGED, 100003, 3},
};

static const shape_size long_sizes[] = {
    {WHOLE, 9000001, 1}, {EQUAL, 33000 * 33, 33000}, {RAGGED, 1000003, 7}};

static int compare_offsets(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

static void check_size(singa_prim_plan *plan, shape_size size,
                       void (*check)(singa_prim_plan *plan, const rig_shape *shape))
{
    rig_array array = rig_make(SINGA_PRIM_UINT64, size.segments + 1);
    uint64_t *offsets = (uint64_t *)array.host;
    for (uint64_t i = 0; i <= size.segments; i++) {
        uint64_t even = i == 0 ? 0 : i * (size.count / size.segments);
        offsets[i] = size.kind == RAGGED ? tap_random() % (size.count + 1) : even;
    }
    qsort(offsets, size.segments + 1, sizeof *offsets, compare_offsets);
    singa_prim_segments segments = {.count = size.segments};
    if (size.kind == RAGGED)
        segments = (singa_prim_segments){rig_upload(array).buffer, GUARD, size.segments};
    rig_shape shape = {size.count, size.segments, offsets, size.kind == WHOLE ? NULL : &segments};
    check(plan, &shape);
    if (tap_is_failing())
        tap_note("with %" PRIu64 " elements in %" PRIu64 " %s segments", size.count, size.segments,
                 size.kind == RAGGED ? "ragged" : "equal");
    release_arrays();
}

void rig_each_shape(singa_prim_plan_options options, int kinds,
                    void (*check)(singa_prim_plan *plan, const rig_shape *shape))
{
    /* A simulator is slow, so it gets just over two tiles of its largest group. */
    const shape_size simulated_sizes[] = {
        {WHOLE, 15 * (largest_group < 256 ? largest_group : 256), 1},
        {EQUAL, 2 * 5, 2},
        {RAGGED, 90, 2}};
    const struct {
        const shape_size *sizes;
        size_t count;
    } lists[] = {
        {simulated_sizes, LENGTH(simulated_sizes)},
        {sizes, is_simulated ? 0 : LENGTH(sizes)},
        {long_sizes, takes_long_sizes ? LENGTH(long_sizes) : 0},
    };
    singa_prim_plan *plan = rig_plan(options);
    for (size_t list = 0; list < LENGTH(lists); list++) {
        for (size_t i = 0; i < lists[list].count && !tap_is_failing(); i++) {
            if (lists[list].sizes[i].kind & kinds)
                check_size(plan, lists[list].sizes[i], check);
        }
    }
    singa_prim_plan_destroy(plan);
}
