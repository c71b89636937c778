/* Builds a recipe's steps and their arguments, reserves its memory, and compiles it. */
#include "internal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Values are stored on multiples of this, so that an API may read them in place. */
enum { VALUE_ALIGNMENT = 8 };

const device_traits *recipe_device(const recipe *plan)
{
    return &plan->set->backend.traits;
}

bool recipe_failed(const recipe *plan)
{
    return plan->status != SINGA_OK;
}

bool recipe_interprets(const recipe *plan, int64_t count)
{
    return count <= plan->set->most_interpreted;
}

void recipe_decline(recipe *plan, const char *reason)
{
    if (recipe_failed(plan))
        return;
    plan->status = SINGA_ERROR_UNSUPPORTED;
    plan->reason = reason;
}

void recipe_out_of_memory(recipe *plan)
{
    plan->status = plan->set->backend.host->fail(SINGA_ERROR_MEMORY, "no memory for a kernel");
}

void *recipe_grow(recipe *plan, void *list, size_t *capacity, size_t count, size_t item_bytes)
{
    if (recipe_failed(plan))
        return NULL;
    if (count <= *capacity)
        return list;
    void *grown = realloc(list, 2 * count * item_bytes);
    if (grown)
        *capacity = 2 * count;
    else
        recipe_out_of_memory(plan);
    return grown;
}

void recipe_name(recipe *plan, const char *name)
{
    if (plan->made.name[0] && plan->made.name_depth < plan->depth)
        return;
    plan->made.name_depth = plan->depth;
    snprintf(plan->made.name, sizeof plan->made.name, "%s", name);
}

void recipe_note(recipe *plan, int64_t note)
{
    plan->made.note = note;
}

static place reserve(area where, size_t *used, size_t bytes)
{
    place start = {.area = where,
                   .offset = round_up((int64_t)*used, SINGA_ALIGNMENT),
                   .alignment = SINGA_ALIGNMENT};
    *used = start.offset + bytes;
    return start;
}

place recipe_scratch(recipe *plan, size_t bytes)
{
    place start = reserve(IN_SCRATCH, &plan->made.scratch_in_use, bytes);
    if (plan->made.scratch_in_use > plan->made.scratch_bytes)
        plan->made.scratch_bytes = plan->made.scratch_in_use;
    return start;
}

array scratch_array(recipe *plan, singa_dtype dtype, int rank, const int64_t *shape)
{
    array result = array_row_major((place){0}, dtype, rank, shape);
    result.place = recipe_scratch(plan, array_count(&result) * singa_dtype_size(dtype));
    return result;
}

place recipe_state(recipe *plan, size_t bytes)
{
    return reserve(IN_STATE, &plan->made.state_bytes, bytes);
}

step *recipe_step(recipe *plan)
{
    step *steps =
        recipe_grow(plan, plan->steps, &plan->step_capacity, plan->made.steps + 1, sizeof *steps);
    if (!steps)
        return NULL;
    plan->steps = steps;
    steps[plan->made.steps] = (step){.first_argument = plan->made.arguments};
    return &steps[plan->made.steps++];
}

void recipe_launch(recipe *plan, source *code, const char *kernel, int64_t groups)
{
    if (groups < 1 || groups > INT32_MAX)
        recipe_decline(plan, "its groups do not fit a grid");
    step *launch = recipe_step(plan);
    if (!launch)
        return;
    launch->code = code;
    launch->name = kernel;
    launch->groups = groups;
    launch->group_size = code->group_size;
}

static void pass(recipe *plan, argument next)
{
    argument *arguments = recipe_grow(plan, plan->arguments, &plan->argument_capacity,
                                      plan->made.arguments + 1, sizeof *arguments);
    if (!arguments)
        return;
    plan->arguments = arguments;
    arguments[plan->made.arguments++] = next;
    plan->steps[plan->made.steps - 1].argument_count++;
}

void pass_place(recipe *plan, place start)
{
    pass(plan, (argument){.place = start});
}

void pass_array(recipe *plan, const array *x)
{
    pass_place(plan, x ? x->place : (place){0});
}

void pass_bytes(recipe *plan, const void *value, size_t bytes)
{
    size_t start = round_up((int64_t)plan->made.value_bytes, VALUE_ALIGNMENT);
    char *values = recipe_grow(plan, plan->values, &plan->value_capacity, start + bytes, 1);
    if (!values)
        return;
    plan->values = values;
    memcpy(values + start, value, bytes);
    plan->made.value_bytes = start + bytes;
    pass(plan, (argument){.bytes = bytes, .start = start});
}

void pass_int(recipe *plan, int32_t value)
{
    PASS_STRUCT(plan, value);
}

void pass_long(recipe *plan, int64_t value)
{
    PASS_STRUCT(plan, value);
}

static int64_t saturated(double value)
{
    if (isnan(value))
        return 0;
    if (value >= 0x1p63)
        return INT64_MAX;
    return value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

uint64_t value_bits(singa_dtype dtype, double value)
{
    if (!singa_dtype_is_float(dtype))
        return dtype == SINGA_BOOL ? value != 0 : (uint64_t)saturated(value);
    if (dtype == SINGA_FLOAT64) {
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        return bits;
    }
    float nearest = (float)value;
    uint32_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    /* Rounds to odd, as dialect/dtypes.cl explains. */
    if (dtype != SINGA_FLOAT32 && islessgreater(nearest, value))
        bits = (bits - (fabsf(nearest) > fabs(value))) | 1;
    return bits;
}

void pass_value(recipe *plan, singa_dtype dtype, double value)
{
    uint64_t bits = value_bits(dtype, value);
    if (singa_dtype_arithmetic(dtype) == SINGA_FLOAT32)
        pass_int(plan, (int32_t)bits);
    else
        pass_long(plan, (int64_t)bits);
}

static bool arguments_fit(const recipe *plan, const step *launch)
{
    size_t bytes = 0;
    int count = 0;
    for (int index = 0; index < launch->argument_count; index++) {
        size_t size = plan->arguments[launch->first_argument + index].bytes;
        bytes = round_up((int64_t)bytes, size == sizeof(int32_t) ? 1 : VALUE_ALIGNMENT);
        bytes += size ? size : sizeof(singa_buffer);
        count += size ? 1 : 2;
    }
    return bytes <= recipe_device(plan)->argument_bytes && count <= MOST_ARGUMENTS;
}

static void free_sources(recipe *plan)
{
    while (plan->sources) {
        source *code = plan->sources;
        plan->sources = code->next;
        free(code->text);
        free(code);
    }
}

void recipe_compile(recipe *plan)
{
    for (size_t index = 0; index < plan->made.steps; index++)
        if (!plan->steps[index].vendor && !arguments_fit(plan, &plan->steps[index]))
            recipe_decline(plan, "a kernel's arguments are too large for the device");
    for (size_t index = 0; index < plan->made.steps && !recipe_failed(plan); index++) {
        step *launch = &plan->steps[index];
        if (!launch->vendor)
            plan->status =
                function_acquire(plan->set, launch->code->text, launch->name, &launch->function);
    }
    free_sources(plan);
}

void recipe_free(recipe *plan)
{
    for (size_t index = 0; index < plan->made.steps; index++)
        if (plan->steps[index].function)
            function_release(plan->set, plan->steps[index].function);
    vendor_kernels_free(plan);
    free_sources(plan);
    free(plan->steps);
    free(plan->arguments);
    free(plan->values);
    free(plan);
}
