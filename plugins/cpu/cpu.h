/* What the files of the cpu plugin share: devices, kernels and threads. */
#ifndef SINGA_CPU_H
#define SINGA_CPU_H

#include "../common/counts.h"
#include "../common/operands.h"

#include <singa/plugin.h>

/* Threads that write within this many bytes of each other slow each other down. */
#define CACHE_LINE 64

/* For functions whose constant arguments select the code. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))

typedef struct cpu_device cpu_device;

/* Returns SINGA_ERROR_UNSUPPORTED to decline, before it has made a kernel. */
typedef singa_status cpu_prepare(const cpu_device *device, const singa_request *request,
                                 singa_prepared *prepared);

/* A table of these ends with {0}. Several rows may offer one op; the first to accept wins. */
typedef struct cpu_op {
    singa_op op;
    uint32_t parameter_size;
    cpu_prepare *prepare;
} cpu_op;

/* An instruction set, with the table of each folder as compiled for it. */
enum { CPU_TABLES = 4 };
typedef struct cpu_isa {
    const char *name;
    const cpu_op *tables[CPU_TABLES];
    const struct base_loops *loops; /* see base/loops.h */
} cpu_isa;

struct cpu_device {
    const cpu_isa *isa;
    int threads;
    int64_t level1_bytes; /* the data caches that one core sees */
    int64_t level2_bytes;
};

extern const singa_host *cpu_host;

/* The set that every machine has, and the best one that this machine and SINGA_CPU_ISA allow. */
const cpu_isa *isa_baseline(void);
singa_status isa_choose(const cpu_isa **isa);

/* Kernels */

/* The first member of every kernel. A kernel is one allocation, and `run` never changes it. */
typedef struct cpu_kernel cpu_kernel;
typedef void cpu_run(const void *kernel, const singa_arguments *arguments);
typedef void cpu_pack(const void *kernel, const float *source, float *destination);
struct cpu_kernel {
    cpu_run *run;
    cpu_pack *pack; /* only for a kernel that offers to read a packed input */
    const cpu_device *device;
};

/* Gives `prepared` a copy of the `size` bytes of `kernel`, with `run` and `device` filled in, and
 * names the implementation "NAME-ISA". A prepare function ends by returning this. */
singa_status kernel_finish(const cpu_device *device, singa_prepared *prepared, const char *name,
                           cpu_run *run, const void *kernel, size_t size);

/* For a buffer that is known to be there. */
static inline void *present_address(singa_buffer buffer)
{
    return (char *)buffer.handle + buffer.offset;
}

/* NULL for an absent operand. */
static inline void *buffer_address(singa_buffer buffer)
{
    return buffer.handle ? present_address(buffer) : NULL;
}

static inline const void *input_address(const singa_arguments *arguments, int index)
{
    return buffer_address(arguments->inputs[index]);
}

static inline void *output_address(const singa_arguments *arguments, int index)
{
    return buffer_address(arguments->outputs[index]);
}

/* Reports a bad index or label. Several threads may do so at once. */
static inline void report_fault(const singa_arguments *arguments, singa_op op)
{
    __atomic_store_n((int32_t *)present_address(arguments->fault), (int32_t)op, __ATOMIC_RELAXED);
}

/* Threads */

/* How many slices a job is worth, from 1 to the device's thread count. The unit of `work` is one
 * float32 going through a simple vector loop, about an eighth of a nanosecond. */
int slices_for(const cpu_device *device, int64_t work);

/* Calls `task` once for each slice in [0, slices), and returns when all are done. Slices may run
 * one after another, so none may wait for another. Scratch memory is divided by slice. */
typedef void cpu_task(const void *context, int slice, int slices);
void parallel_for(const cpu_device *device, int slices, cpu_task *task, const void *context);

/* One slice's even share of [0, count), cut at multiples of `granule`. It may be empty. */
typedef struct cpu_range {
    int64_t begin;
    int64_t end;
} cpu_range;
cpu_range slice_range(int64_t count, int64_t granule, int slice, int slices);

/* Makes the threads safe across fork. Called once. */
void parallel_initialize(void);

#endif
