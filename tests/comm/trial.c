/* See trial.h. Values are small whole numbers, which every dtype holds and adds exactly. */
#include "trial.h"

#include <math.h>
#include <stdlib.h>

typedef enum kind { BROADCAST, ALL_REDUCE, REDUCE_SCATTER, ALL_GATHER, ALL_TO_ALL, KINDS } kind;

enum { IN_FLIGHT = 4 };

typedef struct trial {
    kind kind;
    singa_dtype dtype;
    singa_reduction reduction;
    int root;
    int rank;
    int size;
    int64_t part;
    uint64_t seed;
    singa_tensor *output;
    singa_transfer *transfer;
} trial;

singa_comm *open_with_pieces(singa_scope *scope, int64_t piece_bytes)
{
    singa_comm_options options = SINGA_COMM_DEFAULTS;
    options.piece_bytes = piece_bytes;
    return singa_comm_open(scope, &options);
}

static double input_at(const trial *self, int rank, int64_t index)
{
    uint64_t mixed = (self->seed + 1000003U * (uint64_t)rank + index) * 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9U >> 40;
    int range = self->reduction == SINGA_REDUCE_PRODUCT ? 3 : 41;
    if (self->dtype == SINGA_BOOL)
        return (double)(mixed % 2);
    return (double)(mixed % range) - (self->dtype == SINGA_UINT8 ? 0 : range >> 1);
}

static double reduced_at(const trial *self, int64_t index)
{
    double total = input_at(self, 0, index);
    for (int rank = 1; rank < self->size; rank++) {
        double next = input_at(self, rank, index);
        const double results[] = {total + next, total * next, fmin(total, next), fmax(total, next)};
        total = results[self->reduction];
    }
    return total;
}

static double expected_at(const trial *self, int64_t index)
{
    if (self->kind == BROADCAST)
        return input_at(self, self->root, index);
    if (self->kind == ALL_REDUCE)
        return reduced_at(self, index);
    if (self->kind == REDUCE_SCATTER)
        return reduced_at(self, self->rank * self->part + index);
    int64_t start = self->kind == ALL_TO_ALL ? self->rank * self->part : 0;
    return input_at(self, (int)(index / self->part), start + index % self->part);
}

/* Casts are done on `cpu`, so that the device under test needs no kernel for them. */
static singa_tensor *make_input(singa_scope *scope, singa_scope *cpu, const trial *self,
                                int64_t count, bool transposed)
{
    double *values = calloc((size_t)count + 1, sizeof *values);
    for (int64_t index = 0; index < count; index++)
        values[index] = input_at(self, self->rank, index);
    int64_t rows = count % 2 ? 1 : 2;
    singa_tensor *tensor =
        singa_tensor_from(cpu, SINGA_FLOAT64, SINGA_SHAPE(rows, count / rows), values);
    free(values);
    tensor = singa_cast(cpu, tensor, self->dtype);
    if (transposed)
        tensor =
            singa_transpose(cpu, singa_contiguous(cpu, singa_transpose(cpu, tensor, 0, 1)), 0, 1);
    return singa_to_device(scope, tensor);
}

static trial draw(const singa_comm *comm, trial_limits limits)
{
    trial self = {.rank = singa_comm_rank(comm), .size = singa_comm_size(comm)};
    self.kind = (kind)tap_random_between(0, KINDS - 1);
    bool reduces = self.kind == ALL_REDUCE || self.kind == REDUCE_SCATTER;
    do
        self.dtype = (singa_dtype)tap_random_between(0, SINGA_BOOL);
    while (reduces && !limits.reduces_16_bits && singa_dtype_size(self.dtype) == 2);
    self.reduction = (singa_reduction)tap_random_between(
        self.dtype == SINGA_BOOL ? SINGA_REDUCE_MIN : SINGA_REDUCE_SUM, SINGA_REDUCE_MAX);
    self.root = (int)tap_random_between(0, self.size - 1);
    self.part = tap_random_between(0, tap_random() % 3 ? limits.most_elements : 4);
    self.seed = tap_random();
    return self;
}

static void begin(singa_scope *scope, singa_scope *cpu, singa_comm *comm, trial *self, bool strided)
{
    bool in_place = self->kind == BROADCAST || self->kind == ALL_REDUCE;
    int64_t whole = in_place ? self->part : self->part * self->size;
    /* Layouts, and whether to block, may differ from rank to rank. */
    uint64_t choices = tap_random() >> 8 * (self->rank % 8);
    singa_transfer **handle = choices & 3 ? &self->transfer : NULL;
    singa_tensor *input = make_input(
        scope, cpu, self, self->kind == ALL_GATHER ? self->part : whole, strided && choices & 4);
    trial garbage = *self;
    garbage.seed++;
    self->output = in_place ? input
                            : make_input(scope, cpu, &garbage,
                                         self->kind == REDUCE_SCATTER ? self->part : whole,
                                         strided && choices & 8);
    if (self->kind == BROADCAST)
        singa_comm_broadcast(scope, comm, input, self->root, handle);
    else if (self->kind == ALL_REDUCE)
        singa_comm_all_reduce(scope, comm, input, self->reduction, handle);
    else if (self->kind == REDUCE_SCATTER)
        singa_comm_reduce_scatter(scope, comm, self->output, input, self->reduction, handle);
    else if (self->kind == ALL_GATHER)
        singa_comm_all_gather(scope, comm, self->output, input, handle);
    else
        singa_comm_all_to_all(scope, comm, self->output, input, handle);
}

static void verify(singa_scope *scope, singa_scope *cpu, const trial *self)
{
    singa_transfer_wait(scope, self->transfer);
    singa_sync(scope);
    int64_t count = singa_tensor_count(self->output);
    singa_tensor *wide = singa_cast(cpu, singa_to_device(cpu, self->output), SINGA_FLOAT64);
    const double *values = singa_tensor_data(cpu, singa_contiguous(cpu, wide));
    if (!CHECK_OK(scope) || !CHECK_OK(cpu))
        return;
    for (int64_t index = 0; index < count; index++)
        if (!CHECK_THAT(values[index] == expected_at(self, index),
                        "kind %d on %s, reduction %d: element %lld of %lld is %g, not %g",
                        self->kind, singa_dtype_name(self->dtype), self->reduction,
                        (long long)index, (long long)count, values[index],
                        expected_at(self, index)))
            return;
}

void try_collectives(singa_scope *scope, singa_comm *comm, trial_limits limits)
{
    singa_scope *cpu = singa_scope_create("cpu");
    for (int batch = 0; batch < limits.batches && CHECK_OK(scope); batch++) {
        singa_mark mark = singa_scope_mark(scope);
        trial trials[IN_FLIGHT];
        for (int index = 0; index < IN_FLIGHT; index++) {
            trials[index] = draw(comm, limits);
            begin(scope, cpu, comm, &trials[index], limits.strided);
        }
        /* Each rank waits in an order of its own. */
        for (int index = 0; index < IN_FLIGHT; index++)
            verify(scope, cpu, &trials[(index + singa_comm_rank(comm)) % IN_FLIGHT]);
        singa_scope_unwind(scope, mark, NULL);
        singa_scope_reset(cpu);
    }
    singa_scope_destroy(cpu);
}
