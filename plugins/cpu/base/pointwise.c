/* POINTWISE. The program runs one instruction at a time over a tile that stays in the L1 cache. */
#include "base_ops.h"
#include "loops.h"
#include "walk.h"

enum {
    /* A longer tile gains nothing, and a shorter one spends its time between instructions. */
    SHORTEST_TILE = 128,
    LONGEST_TILE = 1024,
    /* What an element costs, in the units of slices_for. */
    CHEAP_WORK = 1,
    COSTLY_WORK = 6,
    OUTPUT = 0 /* in the walk, where the inputs follow */
};

typedef struct step {
    singa_function function;
    singa_dtype dtype;   /* of the value */
    singa_dtype rounded; /* what a CAST goes through */
    int arguments[3];    /* unused ones repeat the first; for a LOAD, the operand in the walk */
    function_loop *loop;
    double constant;
    bool uniform; /* the same for every element, and so computed for the first tile only */
    int slot;     /* the tile of scratch memory that holds the value */
} step;

typedef struct pointwise_kernel {
    cpu_kernel base;
    walk elements;
    int slices;
    int64_t tile; /* in elements */
    int64_t slot_bytes;
    int slot_count;
    int step_count;
    step steps[SINGA_MAX_INSTRUCTIONS];
} pointwise_kernel;

/* One slice's progress. */
typedef struct interpreter {
    const pointwise_kernel *kernel;
    const singa_arguments *arguments;
    walk_block block;
    const void *values[SINGA_MAX_INSTRUCTIONS];
    /* What each LOAD last copied to its slot. A broadcast input asks for it again and again. */
    struct staged_block {
        int64_t offset;
        int64_t rows;
        int64_t columns;
    } staged[SINGA_MAX_INSTRUCTIONS];
} interpreter;

/* Returns where the block's values are: in the input itself if possible, or else in `slot`. */
static const void *load(interpreter *state, int number, void *slot)
{
    const pointwise_kernel *kernel = state->kernel;
    const walk_block *block = &state->block;
    const step *load = &kernel->steps[number];
    int operand = load->arguments[0];
    strided x = walk_matrix(&kernel->elements, block, operand,
                            input_address(state->arguments, operand - 1));
    if (x.dtype == load->dtype && is_packed(&x, block->rows, block->columns))
        return x.data;
    struct staged_block *staged = &state->staged[number];
    if (staged->offset != block->offsets[operand] || staged->columns != block->columns ||
        staged->rows < block->rows) {
        convert_matrix(kernel->base.device, packed_rows(slot, load->dtype, block->columns), x,
                       block->rows, block->columns);
        *staged = (struct staged_block){block->offsets[operand], block->rows, block->columns};
    }
    return slot;
}

static void cast(const interpreter *state, const step *cast, void *result, int64_t count)
{
    const cpu_device *device = state->kernel->base.device;
    _Alignas(CACHE_LINE) char rounded[LONGEST_TILE * sizeof(wide_value)];
    const void *x = state->values[cast->arguments[0]];
    singa_dtype dtype = state->kernel->steps[cast->arguments[0]].dtype;
    if (cast->rounded != cast->dtype) {
        convert_elements(device, rounded, cast->rounded, x, dtype, count);
        x = rounded;
        dtype = cast->rounded;
    }
    convert_elements(device, result, cast->dtype, x, dtype, count);
}

static void compute(interpreter *state, int number, void *result, int64_t count)
{
    const step *current = &state->kernel->steps[number];
    const int *arguments = current->arguments;
    if (current->loop)
        current->loop(result, state->values[arguments[0]], state->values[arguments[1]],
                      state->values[arguments[2]], count);
    else
        cast(state, current, result, count);
    state->values[number] = result;
}

/* Computes one element of a uniform value, and repeats it over a tile. */
static void compute_uniform(interpreter *state, int number, void *slot, int64_t count)
{
    const pointwise_kernel *kernel = state->kernel;
    const cpu_device *device = kernel->base.device;
    const step *current = &kernel->steps[number];
    _Alignas(wide_value) char value[sizeof(wide_value)];
    int operand = current->arguments[0];
    if (current->function == SINGA_FN_CONSTANT)
        convert_elements(device, value, current->dtype, &current->constant, SINGA_FLOAT64, 1);
    else if (current->function == SINGA_FN_LOAD)
        convert_elements(device, value, current->dtype,
                         input_address(state->arguments, operand - 1),
                         kernel->elements.dtypes[operand], 1);
    else
        compute(state, number, value, 1);
    convert_matrix(device, packed_rows(slot, current->dtype, count),
                   (strided){value, current->dtype, 0, 0}, 1, count);
    state->values[number] = slot;
}

static void run_tile(interpreter *state, char *slots)
{
    const pointwise_kernel *kernel = state->kernel;
    const walk_block *block = &state->block;
    strided y = walk_matrix(&kernel->elements, block, OUTPUT, output_address(state->arguments, 0));
    int last = kernel->step_count - 1;
    singa_dtype dtype = kernel->steps[last].dtype;
    bool direct =
        kernel->steps[last].loop && y.dtype == dtype && is_packed(&y, block->rows, block->columns);
    for (int number = 0; number <= last; number++) {
        const step *current = &kernel->steps[number];
        if (current->uniform)
            continue;
        void *slot = slots + current->slot * kernel->slot_bytes;
        if (current->function == SINGA_FN_LOAD)
            state->values[number] = load(state, number, slot);
        else
            compute(state, number, number == last && direct ? y.data : slot,
                    block->rows * block->columns);
    }
    if (state->values[last] != y.data)
        convert_matrix(kernel->base.device, y,
                       packed_rows(state->values[last], dtype, block->columns), block->rows,
                       block->columns);
}

static void pointwise_slice(const void *context, int slice, int slices)
{
    const base_job *job = context;
    const pointwise_kernel *kernel = job->kernel;
    char *slots = slice_scratch(job->arguments, slice, kernel->slot_count * kernel->slot_bytes);
    interpreter state; /* too large to clear for a tiny tensor */
    state.kernel = kernel;
    state.arguments = job->arguments;
    for (int number = 0; number < kernel->step_count; number++) {
        const step *current = &kernel->steps[number];
        state.staged[number] = (struct staged_block){0};
        if (current->uniform)
            compute_uniform(&state, number, slots + current->slot * kernel->slot_bytes,
                            kernel->tile);
    }
    state.block = walk_start(&kernel->elements,
                             slice_range(kernel->elements.count, CACHE_LINE, slice, slices));
    while (walk_next(&kernel->elements, &state.block, kernel->tile))
        run_tile(&state, slots);
}

static void run_pointwise(const void *handle, const singa_arguments *arguments)
{
    const pointwise_kernel *kernel = handle;
    parallel_for(kernel->base.device, kernel->slices, pointwise_slice,
                 &(base_job){kernel, arguments});
}

static bool is_scalar(const walk *elements, int operand)
{
    for (int axis = 0; axis < elements->rank; axis++)
        if (elements->axes[axis].strides[operand] != 0)
            return false;
    return true;
}

/* Appends a step. Returns false for a function that this plugin does not know. */
static bool translate(const cpu_device *device, pointwise_kernel *kernel,
                      const singa_instruction *instruction)
{
    step *added = &kernel->steps[kernel->step_count++];
    *added = (step){.function = instruction->function,
                    .dtype = singa_dtype_arithmetic(instruction->dtype),
                    .rounded = instruction->dtype,
                    .constant = instruction->constant,
                    .uniform = true};
    int arity = singa_function_arity(added->function);
    for (int i = 0; i < 3 && arity > 0; i++) {
        added->arguments[i] = instruction->arguments[i < arity ? i : 0];
        added->uniform &= kernel->steps[added->arguments[i]].uniform;
    }
    if (added->function == SINGA_FN_LOAD) {
        added->arguments[0] = instruction->arguments[0] + 1;
        added->uniform = is_scalar(&kernel->elements, added->arguments[0]);
    } else if (added->function != SINGA_FN_CONSTANT && added->function != SINGA_FN_CAST) {
        added->loop = find_function(device, added->function, added->dtype);
        return added->loop != NULL;
    }
    return instruction->dtype < DTYPES;
}

/* A value takes the slot of a dead one, unless it has to last from one tile to the next. */
static void assign_slots(pointwise_kernel *kernel)
{
    int last_use[SINGA_MAX_INSTRUCTIONS] = {0};
    for (int number = 0; number < kernel->step_count; number++)
        for (int i = 0; i < singa_function_arity(kernel->steps[number].function); i++)
            last_use[kernel->steps[number].arguments[i]] = number;
    int busy_until[SINGA_MAX_INSTRUCTIONS] = {0};
    for (int number = 0; number < kernel->step_count; number++) {
        step *current = &kernel->steps[number];
        bool lasting = current->uniform || current->function == SINGA_FN_LOAD;
        int slot = lasting ? kernel->slot_count : 0;
        while (slot < kernel->slot_count && busy_until[slot] >= number)
            slot++;
        current->slot = slot;
        busy_until[slot] = lasting ? SINGA_MAX_INSTRUCTIONS : last_use[number];
        kernel->slot_count += slot == kernel->slot_count;
    }
}

static int64_t work_per_element(const pointwise_kernel *kernel)
{
    int64_t work = 0;
    for (int number = 0; number < kernel->step_count; number++) {
        const step *current = &kernel->steps[number];
        bool costly = (current->function >= SINGA_FN_EXP && current->function < SINGA_FN_ADD) ||
                      current->dtype != SINGA_FLOAT32;
        if (!current->uniform && current->function != SINGA_FN_LOAD)
            work += costly ? COSTLY_WORK : CHEAP_WORK;
    }
    return larger(work, CHEAP_WORK);
}

/* The slots take half of the L1 cache, and leave the rest to the operands passing through. */
static void choose_tile(const cpu_device *device, pointwise_kernel *kernel)
{
    int64_t element_bytes = sizeof(float);
    for (int number = 0; number < kernel->step_count; number++)
        element_bytes =
            larger(element_bytes, (int64_t)singa_dtype_size(kernel->steps[number].dtype));
    int64_t tile = LONGEST_TILE;
    while (tile > SHORTEST_TILE &&
           tile * element_bytes * kernel->slot_count > device->level1_bytes / 2)
        tile /= 2;
    kernel->tile = smaller(tile, kernel->elements.count);
    kernel->slot_bytes = round_up(kernel->tile * element_bytes, CACHE_LINE);
}

singa_status prepare_pointwise(const cpu_device *device, const singa_request *request,
                               singa_prepared *prepared)
{
    const singa_pointwise_parameters *program = request->parameters;
    const singa_operand *operands[WALK_OPERANDS] = {[OUTPUT] = request->outputs[0]};
    for (int input = 0; input < request->input_count; input++)
        operands[input + 1] = request->inputs[input] ? request->inputs[input] : operands[OUTPUT];
    pointwise_kernel kernel = {
        .elements = walk_plan(operands, request->input_count + 1, EVERY_AXIS, MEMORY_ORDER)};
    for (int input = 1; input <= request->input_count; input++)
        if (walk_prefer_rows(&kernel.elements, input))
            break;
    for (int64_t number = 0; number < program->count; number++)
        if (!translate(device, &kernel, &program->instructions[number]))
            return SINGA_ERROR_UNSUPPORTED;
    assign_slots(&kernel);
    choose_tile(device, &kernel);
    kernel.slices = slices_for(device, kernel.elements.count * work_per_element(&kernel));
    prepared->scratch_bytes = kernel.slices * kernel.slot_count * kernel.slot_bytes;
    return kernel_finish(device, prepared, "tiles", run_pointwise, &kernel,
                         offsetof(pointwise_kernel, steps) + kernel.step_count * sizeof(step));
}
