/* Builds a kernel: chooses primitives, finds room for their operands, and lists the steps. */
#include "../common/hash.h"
#include "onednn.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The steps point into these, so they last as long as the kernel. */
typedef struct possession {
    struct possession *next;
    layout created;
    dnnl_primitive_desc_t chosen;
} possession;

void kernel_destroy(kernel *built)
{
    while (built->steps) {
        step *first = built->steps;
        built->steps = first->next;
        binding_destroy(&first->ready);
        dnnl_primitive_destroy(first->primitive);
        free(first);
    }
    while (built->possessions) {
        possession *first = built->possessions;
        built->possessions = first->next;
        layout_destroy(first->created);
        dnnl_primitive_desc_destroy(first->chosen);
        free(first);
    }
    free(built);
}

bool require(kernel *built, bool condition, const char *reason)
{
    if (!condition && built->status == SINGA_OK)
        built->status = onednn_host->fail(SINGA_ERROR_UNSUPPORTED, "%s", reason);
    return built->status == SINGA_OK;
}

/* The rules come from timings on AVX2, so they bind only there. Small work differs by microseconds,
 * and stays with the backend that was asked for. The cpu plugin has no kernels for bfloat16. */
void leave_to_cpu_if(kernel *built, bool is_slower, int64_t work, const char *reason)
{
    bool competes = built->device->accepts == ACCEPT_FASTEST && built->device->stops_at_avx2 &&
                    built->request->inputs[0]->dtype == SINGA_FLOAT32;
    require(built, !(competes && is_slower && work >= LEAST_PARALLEL_ELEMENTS), reason);
}

/* oneDNN calls some shapes and strides invalid that are merely beyond it. */
static bool is_refusal(dnnl_status_t status)
{
    return status == dnnl_unimplemented || status == dnnl_invalid_arguments;
}

static bool check(kernel *built, dnnl_status_t status, const char *action)
{
    if (require(built, !is_refusal(status), "oneDNN has no kernel for these sizes and strides") &&
        status != dnnl_success)
        built->status = report_failure(status, action);
    return built->status == SINGA_OK;
}

/* Zeroed. Returns NULL if the kernel has failed. */
static void *allocate(kernel *built, size_t bytes)
{
    if (built->status != SINGA_OK)
        return NULL;
    void *memory = calloc(1, bytes);
    if (!memory)
        built->status = onednn_host->fail(SINGA_ERROR_MEMORY, "no memory for a kernel");
    return memory;
}

static possession *new_possession(kernel *built)
{
    possession *made = allocate(built, sizeof *made);
    if (made) {
        made->next = built->possessions;
        built->possessions = made;
    }
    return made;
}

static step *new_step(kernel *built)
{
    step *made = allocate(built, sizeof *made);
    if (made) {
        made->packs = built->is_packing;
        step **end = &built->steps;
        while (*end)
            end = &(*end)->next;
        *end = made;
    }
    return made;
}

/* ---- Places ---- */

static tensor operand_at(const singa_operand *form, area where, int slot)
{
    return form ? (tensor){*form, {.area = where, .slot = slot}} : (tensor){0};
}

tensor input(const kernel *built, int slot)
{
    return operand_at(built->request->inputs[slot], IN_INPUT, slot);
}

tensor output(const kernel *built, int slot)
{
    return operand_at(built->request->outputs[slot], IN_OUTPUT, slot);
}

bool is_present(const tensor *subject)
{
    return subject->place.area != NOWHERE;
}

/* New room in the scratch or the saved state. */
static place reserve(kernel *built, area where, size_t bytes)
{
    /* `pack` is given no scratch. */
    if (built->is_packing)
        where = IN_PACKED;
    size_t *used = &built->prepared->scratch_bytes;
    if (where != IN_SCRATCH)
        used = where == IN_STATE ? &built->state_bytes : &built->prepared->packed_bytes;
    place room = {.area = where, .offset = *used};
    *used += (bytes + SINGA_ALIGNMENT - 1) / SINGA_ALIGNMENT * SINGA_ALIGNMENT;
    return room;
}

tensor reserve_like(kernel *built, area where, singa_operand form)
{
    return (tensor){form, reserve(built, where, span_bytes(&form))};
}

static layout layout_for(const_dnnl_primitive_desc_t chosen, int name)
{
    layout wanted = dnnl_primitive_desc_query_md(chosen, dnnl_query_exec_arg_md, name);
    return wanted && dnnl_memory_desc_get_size(wanted) > 0 ? wanted : NULL;
}

tensor reserve_for(kernel *built, area where, const_dnnl_primitive_desc_t chosen, int name)
{
    layout wanted = chosen ? layout_for(chosen, name) : NULL;
    if (!wanted)
        return (tensor){0};
    return (tensor){.place = reserve(built, where, dnnl_memory_desc_get_size(wanted))};
}

/* ---- Layouts ---- */

static layout make_layout(kernel *built, const singa_operand *form, bool is_narrow,
                          dnnl_format_tag_t tag)
{
    int64_t strides[SINGA_MAX_RANK];
    complete_strides(form, strides);
    possession *owned = new_possession(built);
    if (!owned)
        return NULL;
    check(built,
          layout_create(&owned->created, is_narrow ? dnnl_bf16 : dnnl_f32, form->rank, form->shape,
                        tag ? NULL : strides, tag),
          "describe an operand");
    return owned->created;
}

/* Where bfloat16 is accepted only for testing, reorders widen it for a float32 primitive. */
layout tagged_layout(kernel *built, const singa_operand *form, dnnl_format_tag_t tag)
{
    bool is_narrow = form->dtype == SINGA_BFLOAT16 && built->device->has_bfloat16;
    return make_layout(built, form, is_narrow, tag);
}

layout layout_of(kernel *built, const singa_operand *form)
{
    /* A stride of 0 is safe only in the source of a reorder. */
    require(built, !is_broadcast(form), "an operand is broadcast");
    return tagged_layout(built, form, dnnl_format_tag_undef);
}

static layout stored_layout(kernel *built, const singa_operand *form)
{
    return make_layout(built, form, form->dtype == SINGA_BFLOAT16, dnnl_format_tag_undef);
}

/* ---- Primitives ---- */

const char *name_of(const_dnnl_primitive_desc_t chosen)
{
    const char *name = "";
    if (chosen)
        dnnl_primitive_desc_query(chosen, dnnl_query_impl_info_str, 0, &name);
    return name;
}

/* "gemm:jit" and the like, but not "brgemm:avx2". */
bool uses_gemm(const_dnnl_primitive_desc_t chosen)
{
    const char *name = name_of(chosen);
    return strstr(name, "gemm:") && !strstr(name, "brgemm:");
}

/* The recurrent implementation named "ref" is made of oneDNN's tuned products and generated code.
 */
static bool is_acceptable(const kernel *built, const problem *posed, const char *name)
{
    return built->device->accepts == ACCEPT_REFERENCE || posed->kind == RECURRENCE ||
           !strstr(name, "ref");
}

const_dnnl_primitive_desc_t try_to_choose(kernel *built, const problem *posed)
{
    possession *owned = new_possession(built);
    if (!owned)
        return NULL;
    dnnl_status_t status = problem_solve(&owned->chosen, built->device->engine, posed);
    if (is_refusal(status) || !check(built, status, "choose a primitive"))
        return NULL;
    return is_acceptable(built, posed, name_of(owned->chosen)) ? owned->chosen : NULL;
}

const_dnnl_primitive_desc_t choose(kernel *built, const problem *posed)
{
    const_dnnl_primitive_desc_t chosen = try_to_choose(built, posed);
    require(built, chosen, "oneDNN has no optimized implementation");
    return chosen;
}

/* oneDNN generates the code of its GEMM at the first product, which should not be in a run. */
static void generate_gemm(kernel *built, const_dnnl_primitive_desc_t chosen)
{
    enum { SIDE = 2 };
    static const float zeros[SIDE * SIDE];
    float product[SIDE * SIDE];
    if (uses_gemm(chosen) || strstr(name_of(chosen), "ref"))
        check(built,
              dnnl_sgemm('N', 'N', SIDE, SIDE, SIDE, 1, zeros, SIDE, zeros, SIDE, 0, product, SIDE),
              "generate its GEMM");
}

/* Each argument is in the primitive's own layout by now. */
static void add_step(kernel *built, const_dnnl_primitive_desc_t chosen, const int *names,
                     const place *places, int count)
{
    step *added = new_step(built);
    if (!added)
        return;
    tensor scratchpad = reserve_for(built, IN_SCRATCH, chosen, DNNL_ARG_SCRATCHPAD);
    added->count = count + is_present(&scratchpad);
    for (int index = 0; index < added->count; index++) {
        added->names[index] = index < count ? names[index] : DNNL_ARG_SCRATCHPAD;
        added->places[index] = index < count ? places[index] : scratchpad.place;
        added->layouts[index] = layout_for(chosen, added->names[index]);
    }
    if (check(built, dnnl_primitive_create(&added->primitive, chosen), "make a primitive"))
        check(built, binding_create(&added->ready, added, built->device->engine), "bind memory");
}

static void add_reorder(kernel *built, layout from, place source, layout to, place destination)
{
    possession *owned = new_possession(built);
    if (owned && check(built, reorder_solve(&owned->chosen, built->device->engine, from, to),
                       "choose a reorder"))
        add_step(built, owned->chosen, (int[]){DNNL_ARG_FROM, DNNL_ARG_TO},
                 (place[]){source, destination}, 2);
}

void add_copy(kernel *built, tensor from, tensor to)
{
    layout source = stored_layout(built, &from.form);
    add_reorder(built, source, from.place, stored_layout(built, &to.form), to.place);
}

/* Kernels that pack alike, as for two batch sizes, share one copy of the weights. A layout that
 * cannot be read is like no other. */
static uint64_t identify_packing(const kernel *built)
{
    static atomic_uint_fast64_t opaque_count;
    uint64_t hash = EMPTY_HASH;
    for (const step *next = built->steps; next; next = next->next) {
        for (int index = 0; next->packs && index < next->count; index++) {
            layout_facts facts;
            if (!layout_read(next->layouts[index], &facts))
                return ++opaque_count;
            hash = hash_more(hash, &facts, sizeof facts);
            hash = hash_more(hash, &next->places[index].offset, sizeof(size_t));
        }
    }
    return hash;
}

static bool is_written(const argument *subject)
{
    return subject->use == WRITE || subject->use == ACCUMULATE;
}

static void clear(void *const *addresses, const extent *size)
{
    memset(addresses[0], 0, size->count);
}

/* Returns where the primitive finds the argument. If that is a stand-in, `*given` receives the
 * argument's own layout. */
static place stage(kernel *built, const argument *staged, layout wanted, layout *given)
{
    const tensor *subject = &staged->tensor;
    layout stored = subject->form.rank ? stored_layout(built, &subject->form) : NULL;
    size_t bytes = dnnl_memory_desc_get_size(wanted);
    place room = subject->place;
    /* Clearing a result in place would clear its gaps too. */
    if (stored && (staged->use == ACCUMULATE || !dnnl_memory_desc_equal(stored, wanted))) {
        *given = stored;
        built->is_packing = staged->use == PACK;
        room = reserve(built, IN_SCRATCH, bytes);
        if (!is_written(staged))
            add_reorder(built, stored, subject->place, wanted, room);
        built->is_packing = false;
    }
    if (staged->use == ACCUMULATE)
        add_loop(built, clear, (extent){SINGA_UINT8, .count = (int64_t)bytes}, &room, 1);
    return room;
}

void add_primitive(kernel *built, const_dnnl_primitive_desc_t chosen, const argument *arguments)
{
    if (built->status != SINGA_OK)
        return;
    int names[MOST_ARGUMENTS] = {0};
    place places[MOST_ARGUMENTS] = {0};
    layout given[MOST_ARGUMENTS] = {0};
    const argument *used[MOST_ARGUMENTS];
    int count = 0;
    for (const argument *next = arguments; next->name; next++) {
        layout wanted = layout_for(chosen, next->name);
        if (!wanted || !is_present(&next->tensor))
            continue;
        used[count] = next;
        names[count] = next->name;
        places[count] = stage(built, next, wanted, &given[count]);
        count++;
    }
    add_step(built, chosen, names, places, count);
    generate_gemm(built, chosen);
    for (int index = 0; index < count; index++)
        if (given[index] && is_written(used[index]))
            add_reorder(built, layout_for(chosen, names[index]), places[index], given[index],
                        used[index]->tensor.place);

    singa_prepared *prepared = built->prepared;
    if (!prepared->implementation[0])
        snprintf(prepared->implementation, sizeof prepared->implementation, "%s", name_of(chosen));
}

void add_loop(kernel *built, host_loop *loop, extent size, const place *places, int count)
{
    step *added = new_step(built);
    if (!added)
        return;
    added->loop = loop;
    added->size = size;
    added->count = count;
    memcpy(added->places, places, count * sizeof *places);
}

void kernel_finish(kernel *built)
{
    singa_prepared *prepared = built->prepared;
    prepared->kernel = built;
    prepared->state_bytes = built->request->keep_state ? built->state_bytes : 0;
    prepared->packed_layout = identify_packing(built);
    for (const step *next = built->steps; next; next = next->next)
        if (next->packs && next->places[0].area == IN_INPUT)
            prepared->packed_input = next->places[0].slot;
}
