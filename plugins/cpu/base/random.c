/* RANDOM. An element depends only on its position, so slices and strides change nothing. */
#include "base_ops.h"
#include "loops.h"
#include "walk.h"

enum {
    CHUNK = 2048,
    WORK_PER_WORD = 6 /* in the units of slices_for */
};

typedef struct random_kernel {
    cpu_kernel base;
    walk elements;
    int64_t state_stride;
    int slices;
} random_kernel;

static void random_slice(const void *context, int slice, int slices)
{
    const base_job *job = context;
    const random_kernel *kernel = job->kernel;
    const cpu_device *device = kernel->base.device;
    const walk *elements = &kernel->elements;
    const uint64_t *stored = input_address(job->arguments, 0);
    const uint64_t state[] = {stored[0], stored[kernel->state_stride]};
    walk_block block =
        walk_start(elements, slice_range(elements->count, PHILOX_BATCH, slice, slices));
    while (walk_next(elements, &block, CHUNK)) {
        _Alignas(CACHE_LINE) uint32_t words[CHUNK + PHILOX_BATCH];
        strided y = walk_matrix(elements, &block, 0, output_address(job->arguments, 0));
        int64_t skipped = block.position % 4;
        device->isa->loops->philox(words, state, block.position / 4,
                                   skipped + block.rows * block.columns, y.dtype == SINGA_FLOAT32);
        convert_matrix(device, y, packed_rows(words + skipped, y.dtype, block.columns), block.rows,
                       block.columns);
    }
}

static void run_random(const void *handle, const singa_arguments *arguments)
{
    const random_kernel *kernel = handle;
    parallel_for(kernel->base.device, kernel->slices, random_slice, &(base_job){kernel, arguments});
}

singa_status prepare_random(const cpu_device *device, const singa_request *request,
                            singa_prepared *prepared)
{
    singa_dtype dtype = request->outputs[0]->dtype;
    if (dtype != SINGA_FLOAT32 && dtype != SINGA_INT32)
        return SINGA_ERROR_UNSUPPORTED;
    random_kernel kernel = {.elements = walk_plan(request->outputs, 1, EVERY_AXIS, ROW_MAJOR_ORDER),
                            .state_stride = request->inputs[0]->strides[0]};
    kernel.slices = slices_for(device, kernel.elements.count * WORK_PER_WORD);
    return kernel_finish(device, prepared, "philox", run_random, &kernel, sizeof kernel);
}
