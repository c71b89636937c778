/* Runs a kernel a group at a time, and a group a warp at a time from barrier to barrier. Each
 * thread has its own position. Those that are furthest behind go first, and so meet the others. */
#include "machine.h"

#include <fenv.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WARPS = 32, FLOAT_EXPONENT = 0x7f800000, POISON = 0xff };

void ptx_stop(const char *problem, const char *subject)
{
    fprintf(stderr, "the PTX interpreter met %s: %s\n", problem, subject);
    abort();
}

void *ptx_resize(void *memory, size_t bytes)
{
    memory = realloc(memory, bytes ? bytes : 1);
    if (!memory)
        ptx_stop("the end of memory", "");
    return memory;
}

static void flush_subnormals(uint64_t *to, const uint64_t *from, uint32_t mask)
{
    FOR_LANES(lane, mask)
    to[lane] = from[lane] & FLOAT_EXPONENT ? from[lane] : from[lane] & (UINT64_C(1) << 31);
}

/* Only float32 arithmetic is flushed, which is all that NVIDIA's math functions ask for. */
static void run_flushed(instruction *next, warp *threads, uint32_t mask, uint64_t **values)
{
    lanes flushed[3];
    for (int index = 1; index < next->operand_count; index++) {
        flush_subnormals(flushed[index - 1], values[index], mask);
        values[index] = flushed[index - 1];
    }
    next->run(next, threads, mask, values);
    if (!next->relations)
        flush_subnormals(values[0], values[0], mask);
}

static uint64_t *register_of(const warp *threads, int operand)
{
    return operand < 0 ? threads->group->launch->kernel->module->constants[~operand]
                       : threads->registers[operand];
}

static void execute(instruction *next, warp *threads, uint32_t mask)
{
    enum { USUAL_OPERANDS = 5 };
    uint64_t *values[MOST_OPERANDS];
    for (int index = 0; index < USUAL_OPERANDS || index < next->operand_count; index++)
        values[index] = register_of(threads, next->operands[index]);
    if (next->rounding != FE_TONEAREST)
        fesetround(next->rounding);
    if (next->flushes && next->type.kind == REAL && next->type.bits == 32)
        run_flushed(next, threads, mask, values);
    else
        next->run(next, threads, mask, values);
    if (next->rounding != FE_TONEAREST)
        fesetround(FE_TONEAREST);
}

static uint32_t guarded(const instruction *next, const warp *threads, uint32_t mask)
{
    if (next->guard < 0)
        return mask;
    uint32_t holding = 0;
    for (int lane = 0; lane < LANES; lane++)
        holding |= (uint32_t)(threads->registers[next->guard][lane] & 1) << lane;
    return mask & (next->guard_is_negated ? ~holding : holding);
}

/* Returns the position, and gives the threads there and the next position that any other is at. */
static int furthest_behind(const warp *threads, uint32_t among, uint32_t *mask, int *following)
{
    int least = INT_MAX;
    *following = INT_MAX;
    FOR_LANES(lane, among)
    {
        int position = threads->positions[lane];
        if (position < least) {
            *following = least;
            least = position;
            *mask = 0;
        } else if (position > least && position < *following) {
            *following = position;
        }
        *mask |= (uint32_t)(position == least) << lane;
    }
    return least;
}

/* The threads are already at the position after `next`. */
static void redirect(const instruction *next, warp *threads, uint32_t mask)
{
    uint64_t *operand = register_of(threads, next->operands[0]);
    FOR_LANES(lane, mask)
    {
        int *position = &threads->positions[lane];
        if (next->flow == CALL)
            operand[lane] = *position;
        if (next->flow == BRANCH || next->flow == CALL)
            *position = next->target;
        else if (next->flow == TABLE_BRANCH)
            *position = next->target + (int)operand[lane];
        else if (next->flow == RETURN)
            *position = (int)operand[lane];
    }
    threads->at_barrier |= next->flow == BARRIER ? mask : 0;
    threads->at_shuffle |= next->flow == SHUFFLE ? mask : 0;
    if (next->flow == EXIT || next->flow == BARRIER || next->flow == SHUFFLE)
        threads->ready &= ~mask;
}

/* Runs some threads until they part, wait, or catch up with others. */
static void run_stretch(instruction *code, warp *threads)
{
    uint32_t mask = 0;
    int following = 0;
    int position = furthest_behind(threads, threads->ready, &mask, &following);
    const instruction *turn = NULL;
    uint32_t turning = 0;
    while (!turn && position < following && threads->group->outcome == PTX_DONE) {
        instruction *next = &code[position++];
        turning = guarded(next, threads, mask);
        if (!turning)
            continue;
        if (next->flow == ONWARD)
            execute(next, threads, turning);
        else if (next->flow == BRANCH && turning == mask)
            position = next->target;
        else
            turn = next;
    }
    FOR_LANES(lane, mask)
    threads->positions[lane] = position;
    if (turn)
        redirect(turn, threads, turning);
}

static int waiting_position(const warp *threads, uint32_t waiting, const char *kernel)
{
    uint32_t together = 0;
    int position = furthest_behind(threads, waiting, &together, &(int){0});
    if (together != waiting)
        ptx_stop("threads of a warp that wait at different places", kernel);
    return position;
}

static void run_to_barrier(const ptx_function *kernel, warp *threads)
{
    instruction *code = kernel->module->instructions;
    while (threads->ready && threads->group->outcome == PTX_DONE) {
        run_stretch(code, threads);
        if (!threads->ready && threads->at_shuffle) {
            int position = waiting_position(threads, threads->at_shuffle, kernel->name);
            execute(&code[position - 1], threads, threads->at_shuffle);
            threads->ready = threads->at_shuffle;
            threads->at_shuffle = 0;
        }
    }
}

/* Returns whether any thread goes on. */
static bool pass_barrier(const ptx_function *kernel, warp *warps, int count)
{
    int barrier = -1;
    for (warp *threads = warps; threads < warps + count; threads++) {
        if (!threads->at_barrier)
            continue;
        int position = waiting_position(threads, threads->at_barrier, kernel->name);
        if (barrier >= 0 && position != barrier)
            ptx_stop("warps that wait at different barriers", kernel->name);
        barrier = position;
        threads->ready = threads->at_barrier;
        threads->at_barrier = 0;
    }
    return barrier >= 0;
}

static void run_group(group *state, warp *warps, int count, uint32_t id)
{
    const ptx_launch *launch = state->launch;
    memset(state->shared, POISON, launch->kernel->shared_bytes);
    for (int index = 0; index < count; index++)
        for (uint32_t lane = 0, thread = index * LANES; lane < LANES && thread < launch->threads;
             lane++, thread++) {
            warp *threads = &warps[index];
            threads->ready |= UINT32_C(1) << lane;
            threads->positions[lane] = launch->kernel->first_instruction;
            threads->registers[THREAD_ID][lane] = thread;
            threads->registers[GROUP_ID][lane] = id;
            threads->registers[GROUP_COUNT][lane] = launch->groups;
        }
    do {
        for (int index = 0; index < count; index++)
            run_to_barrier(launch->kernel, &warps[launch->backwards ? count - 1 - index : index]);
    } while (state->outcome == PTX_DONE && pass_barrier(launch->kernel, warps, count));
}

ptx_outcome ptx_run(const ptx_launch *launch)
{
    ptx_module *module = launch->kernel->module;
    for (int index = 0; index < module->instruction_count; index++)
        module->instructions[index].recent = (ptx_range){0};

    /* Kept, since fresh pages would cost more than most kernels. One runs at a time. */
    static char *memory;
    static size_t capacity;
    int count = (int)(launch->threads + LANES - 1) / LANES;
    size_t register_bytes = module->register_count * sizeof(lanes);
    size_t warp_bytes = register_bytes + LANES * module->local_bytes;
    size_t bytes = count * warp_bytes + launch->kernel->shared_bytes;
    if (!memory || bytes > capacity) {
        memory = ptx_resize(memory, bytes);
        capacity = bytes;
    }
    group state = {.launch = launch, .shared = memory + count * warp_bytes};
    warp warps[MOST_WARPS] = {0};
    for (int index = 0; index < count; index++) {
        char *own = memory + index * warp_bytes;
        warps[index] =
            (warp){.group = &state, .registers = (lanes *)own, .local = own + register_bytes};
    }
    for (uint32_t id = 0; id < launch->groups && state.outcome == PTX_DONE; id++)
        run_group(&state, warps, count, launch->backwards ? launch->groups - 1 - id : id);
    return state.outcome;
}
