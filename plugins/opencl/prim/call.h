/* One device-wide call: its checked operands, and its launches. The first error sticks, and makes
 * every later step do nothing. */
#ifndef SINGA_PRIM_CALL_H
#define SINGA_PRIM_CALL_H

#include "plan.h"

/* The buffers that every kernel takes. SIDE is flags or values; SECOND, a second output. */
typedef enum prim_slot {
    SLOT_INPUT,
    SLOT_SIDE,
    SLOT_OUTPUT,
    SLOT_SECOND,
    SLOT_WORK,
    SLOT_OFFSETS,
    SLOT_COUNT
} prim_slot;

/* The kernels' last parameter, as in device/job.cl. */
typedef struct prim_numbers {
    cl_ulong starts[SLOT_COUNT]; /* in bytes */
    cl_ulong count;
    cl_ulong segments;
    cl_ulong is_ragged;
    cl_ulong parts;   /* the pieces of each segment */
    cl_ulong tasks;   /* what the groups share out: pieces, or segments */
    cl_ulong outputs; /* room, bins or k */
    cl_ulong mode;
    cl_ulong settings[4];
} prim_numbers;

typedef struct prim_call {
    singa_prim_plan *plan;
    cl_command_queue queue;
    singa_prim_status status;
    cl_mem buffers[SLOT_COUNT];
    const char *names[SLOT_COUNT];
    uint64_t bytes[SLOT_COUNT];
    prim_numbers numbers;
} prim_call;

/* Enough for any OpenCL type. */
enum { SCRATCH_ALIGNMENT = 128 };

uint64_t prim_divide_up(uint64_t dividend, uint64_t divisor);
uint64_t prim_align(uint64_t bytes);

/* Into how many pieces each segment is cut. It depends on the sizes alone, so results do too. */
uint64_t prim_parts_of(const singa_prim_plan *plan, uint64_t count, uint64_t segments);

/* The scratch of each family, once it is aligned. */
uint64_t prim_fold_scratch(const singa_prim_plan *plan, uint64_t count, uint64_t segments);
uint64_t prim_histogram_scratch(const singa_prim_plan *plan, uint64_t count, uint64_t bins);
uint64_t prim_radix_scratch(const singa_prim_plan *plan, uint64_t count, uint64_t segments,
                            uint64_t k);

/* Starts a call of the named function, which takes plans of the algorithms `first` to `last`. */
singa_prim_status prim_begin(prim_call *call, const char *function, singa_prim_plan *plan,
                             singa_prim_algorithm first, singa_prim_algorithm last,
                             cl_command_queue queue);

void prim_bind_input(prim_call *call, const char *name, singa_prim_range input,
                     const singa_prim_segments *segments);

/* Binds the first `needed` elements of the range. With NO_TYPE, there must be no buffer. */
void prim_bind(prim_call *call, prim_slot slot, const char *name, singa_prim_range range,
               singa_prim_type type, uint64_t needed);

/* The last binding, after which nothing that is written may overlap anything else. If the call can
 * work in place, OUTPUT may be exactly INPUT, and SECOND exactly SIDE. */
void prim_bind_scratch(prim_call *call, singa_prim_range scratch, bool works_in_place);

void prim_launch(prim_call *call, prim_kernel kernel, uint64_t tasks);
void prim_launch_pieces(prim_call *call, prim_kernel kernel);

/* Zeroes this much of the scratch, in multiples of four bytes. */
void prim_clear_scratch(prim_call *call, uint64_t offset, uint64_t bytes);

#endif
