/* Turns a finished recording into a plan. */
#include "graph/plan.h"

#include <stdlib.h>

/* With the scope unwound, only the recording refers to a storage that nobody retained. */
static void find_temporaries(struct recording *recording)
{
    for (size_t index = 0; index < recording->value_count; index++) {
        struct value *value = &recording->values[index];
        value->temporary = value->storage->pending && value->storage->references == 1;
    }
}

static bool keep_storages(struct failure *failure, singa_plan *plan,
                          const struct recording *recording)
{
    plan->kept = calloc(recording->value_count + 1, sizeof *plan->kept);
    if (!plan->kept)
        return failure_out_of_memory(failure);
    for (size_t index = 0; index < recording->value_count; index++) {
        const struct value *value = &recording->values[index];
        if (value->temporary)
            continue;
        bool is_result = value->storage->pending && value->writers > 0;
        if (value->storage->pending && !storage_allocate(failure, value->storage))
            return false;
        if (is_result)
            value->storage->contents = CONTENTS_AWAITED;
        if (value->readers + value->writers > 0)
            plan->kept[plan->kept_count++] =
                (struct kept_storage){.storage = storage_retain(value->storage),
                                      .written = value->writers > 0,
                                      .is_result = is_result};
    }
    return true;
}

static void place_in_arena(singa_plan *plan, singa_buffer *buffer, size_t offset)
{
    buffer->offset += offset;
    plan->arena_buffers[plan->arena_buffer_count++] = buffer;
}

static void bind(singa_plan *plan, const struct recording *recording, singa_buffer *buffer,
                 const struct operand *operand)
{
    if (operand->value == NO_VALUE)
        return;
    const struct value *value = &recording->values[operand->value];
    *buffer = view_buffer(&operand->view);
    if (value->temporary && value->storage->bytes)
        place_in_arena(plan, buffer, value->arena_offset);
}

static void add_step(singa_plan *plan, const struct recording *recording, struct node *node,
                     singa_buffer *buffers)
{
    struct step *step = &plan->steps[plan->step_count++];
    singa_buffer *outputs = buffers + node->input_count;
    step->kernel = kernel_retain(node->kernel);
    step->arguments =
        (singa_arguments){.size = sizeof step->arguments, .inputs = buffers, .outputs = outputs};
    for (int slot = 0; slot < node->input_count; slot++)
        bind(plan, recording, &buffers[slot], &node->operands[slot]);
    for (int slot = 0; slot < node->output_count; slot++)
        bind(plan, recording, &outputs[slot], node_output(node, slot));
    bind(plan, recording, &step->arguments.state, &node->operands[node->input_count]);
    bind(plan, recording, &step->arguments.state, node_output(node, node->output_count));
    if (launch_scratch_bytes(plan->device, node->kernel))
        place_in_arena(plan, &step->arguments.scratch, node->scratch_offset);

    if (node->kernel->prepared.packed_bytes) {
        const struct value *source =
            &recording->values[node->operands[node->kernel->prepared.packed_input].value];
        if (!source->temporary && !source->writers)
            step->packed_source = source->storage;
    }
    plan->can_fault |= op_definition_of(node->op)->fault != NULL;
    plan->can_capture &= node->kernel->device == plan->device;
}

static bool add_steps(struct failure *failure, singa_plan *plan, const struct recording *recording)
{
    /* Of a node's two state operands one is always absent, which leaves room for its scratch. */
    size_t most_buffers = 1;
    for (size_t position = 0; position < recording->node_count; position++)
        most_buffers += node_operand_count(recording->nodes[position]);
    plan->steps = calloc(recording->node_count + 1, sizeof *plan->steps);
    plan->buffers = calloc(most_buffers, sizeof *plan->buffers);
    plan->arena_buffers = calloc(most_buffers, sizeof *plan->arena_buffers);
    plan->hooks =
        recording->has_hooks ? calloc(recording->node_count + 1, sizeof *plan->hooks) : NULL;
    if (!plan->steps || !plan->buffers || !plan->arena_buffers ||
        (recording->has_hooks && !plan->hooks))
        return failure_out_of_memory(failure);

    singa_buffer *buffers = plan->buffers;
    for (size_t position = 0; position < recording->node_count; position++) {
        struct node *node = recording->nodes[position];
        if (node->hook.run && plan->hooks)
            plan->hooks[plan->step_count++] = node->hook;
        else
            add_step(plan, recording, node, buffers);
        buffers += node->input_count + node->output_count;
    }
    return true;
}

static singa_plan *build_plan(singa_scope *scope, struct recording *recording,
                              const singa_plan_options *options)
{
    struct failure *failure = &scope->failure;
    singa_plan *plan = calloc(1, sizeof *plan);
    if (!plan) {
        failure_out_of_memory(failure);
        return NULL;
    }
    plan->device = device_retain(scope->device);
    plan->poison = options->poison;
    plan->can_capture =
        scope->device->plugin->capture.begin && !options->poison && !recording->has_hooks;
    plan->recorded_kernels = recording->node_count;

    find_temporaries(recording);
    bool is_simplified =
        prune(failure, recording) &&
        (!options->fuse || (move_pool_gates(scope, recording) && fuse(scope, recording)));
    if (is_simplified)
        arrange_hooks(recording);
    if (is_simplified && lay_out_arena(scope, recording, &plan->arena) &&
        keep_storages(failure, plan, recording) && add_steps(failure, plan, recording))
        return plan;
    singa_plan_destroy(plan);
    return NULL;
}

singa_plan *singa_recording_end(singa_scope *scope, const singa_plan_options *options)
{
    if (!singa_scope_is_recording(scope)) {
        singa_fail(scope, SINGA_ERROR_STATE, "recording_end: the scope is not recording");
        return NULL;
    }
    struct recording *recording = scope->recording;
    singa_scope_unwind(scope, recording->mark, NULL);
    scope->recording = NULL;

    singa_plan_options chosen = SINGA_PLAN_DEFAULTS;
    singa_plan *plan = NULL;
    if (singa_merge_options(scope, &chosen, options) == SINGA_OK)
        plan = build_plan(scope, recording, &chosen);
    recording_destroy(recording);
    return plan;
}

void singa_plan_destroy(singa_plan *plan)
{
    if (!plan)
        return;
    capture_forget(plan);
    for (size_t index = 0; index < plan->step_count; index++)
        kernel_release(plan->steps[index].kernel);
    for (size_t index = 0; index < plan->kept_count; index++) {
        struct storage *storage = plan->kept[index].storage;
        if (plan->kept[index].is_result && storage_lacks_values(storage))
            storage->contents = CONTENTS_ABANDONED;
        storage_release(storage);
    }
    device_release(plan->device);
    free(plan->steps);
    free(plan->hooks);
    free(plan->buffers);
    free(plan->kept);
    free(plan->arena.ranges);
    free(plan->arena_buffers);
    free(plan);
}

int64_t singa_plan_statistic(const singa_plan *plan, singa_plan_measure measure)
{
    if (!plan)
        return 0;
    switch (measure) {
    case SINGA_PLAN_RECORDED_KERNELS:
        return (int64_t)plan->recorded_kernels;
    case SINGA_PLAN_KERNELS:
        return (int64_t)plan->step_count;
    case SINGA_PLAN_ARENA_BYTES:
        return (int64_t)plan->arena.bytes;
    case SINGA_PLAN_LIVE_BYTES:
        return (int64_t)plan->arena.live_bytes;
    }
    return 0;
}
