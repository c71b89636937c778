/* MTTKRP. Threads draw pieces with equal numbers of nonzeros, which may cut a fibre. The pieces do
 * not depend on the number of threads and are merged in order, so neither do the bits. */
#include "mttkrp.h"
#include "sequence.h"

enum {
    WORK_PER_ENTRY = 8,     /* beside its multiply-adds, in the units of slices_for */
    MOST_PIECES = 1 << 14,  /* bounds the scratch */
    PREFETCH_DISTANCE = 16, /* entries: about one trip to memory */
    WORK_PER_CHECK = 2
};

typedef struct mttkrp_kernel {
    cpu_kernel base;
    mttkrp_operands operands; /* without the addresses */
    int64_t fibres;
    int64_t row_count;
    int64_t piece_size;
    int64_t pieces;
    int64_t carry_bytes; /* for each piece: its first row's sum, and at the end that row's number */
    int slices;
} mttkrp_kernel;

typedef struct mttkrp_call {
    const mttkrp_kernel *kernel;
    mttkrp_operands operands;
    char *carries;
    int64_t *next_piece;
    bool *faulty;
} mttkrp_call;

static bool are_inside(const mttkrp_factor *factor, cpu_range positions)
{
    vector_int outside = {0};
    int64_t at = positions.begin;
    for (; at + LANES <= positions.end; at += LANES)
        outside |=
            (vector_bits)vector_load((const float *)(factor->indices + at)) >= factor->length;
    for (; at < positions.end; at++)
        outside[0] |= -((uint32_t)factor->indices[at] >= factor->length);
    return !vector_any(outside);
}

/* Whether each of these numbers is at most the next. */
static bool never_fall(const int32_t *numbers, cpu_range positions)
{
    vector_int falls = {0};
    int64_t at = positions.begin;
    for (; at + LANES <= positions.end; at += LANES)
        falls |= (vector_int)vector_load((const float *)(numbers + at)) >
                 (vector_int)vector_load((const float *)(numbers + at + 1));
    for (; at < positions.end; at++)
        falls[0] |= -(numbers[at] > numbers[at + 1]);
    return !vector_any(falls);
}

/* The indices of single entries are left to the pieces, which then find them in the cache. */
static void check_slice(const void *context, int slice, int slices)
{
    const mttkrp_call *call = context;
    const mttkrp_operands *from = &call->operands;
    int64_t fibres = call->kernel->fibres;
    cpu_range own = slice_range(fibres, LANES, slice, slices);
    bool sound = from->offsets[0] == 0 && from->offsets[fibres] == from->entries &&
                 from->rows[0] >= 0 && from->rows[fibres - 1] < call->kernel->row_count &&
                 never_fall(from->offsets, own) &&
                 never_fall(from->rows, (cpu_range){own.begin, smaller(own.end, fibres - 1)});
    for (int which = 0; which < from->shared_count; which++)
        sound &= are_inside(&from->factors[which], own);
    if (!sound)
        __atomic_store_n(call->faulty, true, __ATOMIC_RELAXED);
}

static int64_t fibre_of_entry(const mttkrp_call *call, int64_t entry)
{
    cpu_range fibres = {0, call->kernel->fibres};
    while (length_of(fibres) > 1) {
        int64_t middle = fibres.begin + length_of(fibres) / 2;
        if (call->operands.offsets[middle] <= entry)
            fibres.begin = middle;
        else
            fibres.end = middle;
    }
    return fibres.begin;
}

static char *carry_of(const mttkrp_call *call, int64_t piece)
{
    return call->carries + piece * call->kernel->carry_bytes;
}

static int64_t *carried_row_of(const mttkrp_call *call, int64_t piece)
{
    return (int64_t *)carry_of(call, piece + 1) - 1;
}

static bool compute_piece(const mttkrp_call *call, int64_t number)
{
    const mttkrp_kernel *kernel = call->kernel;
    const mttkrp_operands *from = &call->operands;
    mttkrp_piece piece = {
        .entries = range_from(number * kernel->piece_size, kernel->piece_size, from->entries),
        .end_row = kernel->row_count,
        .carry = carry_of(call, number)};
    piece.ahead = smaller(PREFETCH_DISTANCE, from->entries - piece.entries.end);
    cpu_range read = {piece.entries.begin, piece.entries.end + piece.ahead};
    for (int which = from->shared_count; which < from->factor_count; which++)
        if (!are_inside(&from->factors[which], read))
            return false;
    piece.first_fibre = fibre_of_entry(call, piece.entries.begin);
    if (piece.entries.end < from->entries)
        piece.end_row = from->rows[fibre_of_entry(call, piece.entries.end)] + INT64_C(1);
    int64_t first_row = *carried_row_of(call, number) = from->rows[piece.first_fibre];
    memset(piece.carry, 0, from->row_bytes);
    if (number == 0 && !from->accumulates)
        memset(from->y, 0, (first_row + 1) * from->row_bytes);

    int walks = (int)divide_up(from->row_bytes, (int64_t)WALK_VECTORS * VECTOR_BYTES);
    for (int walk = 0; walk < walks; walk++)
        ISA(mttkrp_walk)(from, &piece, slice_range(from->row_bytes, VECTOR_BYTES, walk, walks));
    return true;
}

static void compute_slice(const void *context, int slice, int slices)
{
    (void)slice;
    (void)slices;
    const mttkrp_call *call = context;
    int64_t piece;
    while ((piece = __atomic_fetch_add(call->next_piece, 1, __ATOMIC_RELAXED)) <
           call->kernel->pieces)
        if (!compute_piece(call, piece))
            __atomic_store_n(call->faulty, true, __ATOMIC_RELAXED);
}

static void add_carries(const mttkrp_call *call)
{
    const mttkrp_operands *from = &call->operands;
    for (int64_t piece = 0; piece < call->kernel->pieces; piece++) {
        void *row = from->y + *carried_row_of(call, piece) * from->row_bytes;
        const void *carry = carry_of(call, piece);
        if (from->is_double)
            for (size_t column = 0; column < from->row_bytes / sizeof(double); column++)
                ((double *)row)[column] += ((const double *)carry)[column];
        else
            for (size_t column = 0; column < from->row_bytes / sizeof(float); column++)
                ((float *)row)[column] += ((const float *)carry)[column];
    }
}

static void run_mttkrp(const void *self, const singa_arguments *arguments)
{
    const mttkrp_kernel *kernel = self;
    const cpu_device *device = kernel->base.device;
    int64_t next_piece = 0;
    bool faulty = false;
    mttkrp_call call = {kernel, kernel->operands, present_address(arguments->scratch), &next_piece,
                        &faulty};
    mttkrp_operands *from = &call.operands;
    from->rows = input_address(arguments, SINGA_MTTKRP_ROWS);
    from->offsets = input_address(arguments, SINGA_MTTKRP_OFFSETS);
    from->values = input_address(arguments, SINGA_MTTKRP_VALUES);
    from->y = present_address(arguments->outputs[0]);
    for (int which = 0; which < from->factor_count; which++) {
        from->factors[which].indices = input_address(arguments, SINGA_MTTKRP_INDICES + 2 * which);
        from->factors[which].matrix = input_address(arguments, SINGA_MTTKRP_FACTOR + 2 * which);
    }
    const char *addend = input_address(arguments, SINGA_MTTKRP_ADDEND);
    if (addend && addend != from->y)
        memcpy(from->y, addend, kernel->row_count * from->row_bytes);

    parallel_for(device, slices_for(device, kernel->fibres * WORK_PER_CHECK), check_slice, &call);
    if (!faulty)
        parallel_for(device, kernel->slices, compute_slice, &call);
    if (faulty)
        report_fault(arguments, SINGA_OP_MTTKRP);
    else
        add_carries(&call);
}

static bool are_row_major(const singa_operand *const *operands, int count)
{
    for (int slot = 0; slot < count; slot++)
        if (operands[slot] && !is_row_major(operands[slot]))
            return false;
    return true;
}

/* A piece starts with cold caches, so pieces are long if that leaves two each for 64 threads. */
static int64_t choose_piece_size(int64_t hint, int64_t entries)
{
    enum { SHORT = 1024, LONG = 4096, FEW = 128, MANY = 512 };
    if (hint)
        return larger(smaller(hint, entries), divide_up(entries, MOST_PIECES));
    return larger(smaller(larger(SHORT, entries / FEW), LONG), divide_up(entries, MANY));
}

singa_status ISA(prepare_mttkrp)(const cpu_device *device, const singa_request *request,
                                 singa_prepared *prepared)
{
    const singa_mttkrp_parameters *parameters = request->parameters;
    const singa_operand *const *inputs = request->inputs;
    const singa_operand *y = request->outputs[0];
    if (!are_row_major(inputs, request->input_count) || !is_row_major(y))
        return SINGA_ERROR_UNSUPPORTED;

    bool is_double = y->dtype == SINGA_FLOAT64;
    int64_t entries = element_count(inputs[SINGA_MTTKRP_VALUES]);
    int64_t row_bytes = y->shape[1] * (int64_t)(is_double ? sizeof(double) : sizeof(float));
    mttkrp_kernel kernel = {.operands = {.entries = entries,
                                         .row_bytes = row_bytes,
                                         .factor_count = parameters->factor_count,
                                         .shared_count = parameters->shared_count,
                                         .is_double = is_double,
                                         .accumulates = inputs[SINGA_MTTKRP_ADDEND] != NULL},
                            .fibres = element_count(inputs[SINGA_MTTKRP_ROWS]),
                            .row_count = parameters->row_count,
                            .piece_size = choose_piece_size(parameters->piece_size, entries),
                            .carry_bytes =
                                round_up(row_bytes + (int64_t)sizeof(int64_t), CACHE_LINE)};
    for (int which = 0; which < parameters->factor_count; which++) {
        int64_t length = element_count(inputs[SINGA_MTTKRP_FACTOR + 2 * which]) / y->shape[1];
        kernel.operands.factors[which].length = (uint32_t)smaller(length, INT32_MAX + INT64_C(1));
        kernel.operands.factors[which].prefetched = length * row_bytes > device->level2_bytes;
    }
    kernel.pieces = divide_up(entries, kernel.piece_size);
    int64_t work = entries * (row_bytes / (int64_t)sizeof(float) + WORK_PER_ENTRY);
    kernel.slices = (int)smaller(slices_for(device, work), kernel.pieces);
    prepared->scratch_bytes = kernel.pieces * kernel.carry_bytes;
    return kernel_finish(device, prepared, "fibres", run_mttkrp, &kernel, sizeof kernel);
}
