/* The plugin's entry, its device, and the search of the op tables. */
#include "cpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SPEED = 100,
    MOST_ELEMENTS_LOG2 = 48,
    OP_NUMBERS = 256, /* every singa_op is below this */
    /* For systems that do not tell the sizes of their caches. */
    USUAL_LEVEL1_BYTES = 32 << 10,
    USUAL_LEVEL2_BYTES = 512 << 10
};

const singa_host *cpu_host;

/* Leaves `name` as it is where the system gives none, as on most ARM machines. */
static void read_model_name(char name[static 96])
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    char line[256];
    while (fgets(line, sizeof line, file))
        if (sscanf(line, "model name : %95[^\n]", name) == 1)
            break;
    fclose(file);
}

static singa_status enumerate(int32_t index, singa_device_info *info)
{
    if (index != 0)
        return cpu_host->fail(SINGA_ERROR_UNSUPPORTED, "the cpu plugin has only device 0");
    const cpu_isa *isa;
    singa_status status = isa_choose(&isa);
    if (status != SINGA_OK)
        return status;
    char model[96] = "CPU";
    read_model_name(model);
    snprintf(info->name, sizeof info->name, "%s (%s)", model, isa->name);
    info->memory_bytes = (uint64_t)larger(0, sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    info->speed = SPEED;
    return SINGA_OK;
}

static void read_cache_sizes(cpu_device *device)
{
#ifdef _SC_LEVEL1_DCACHE_SIZE
    device->level1_bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE);
    device->level2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    if (device->level1_bytes <= 0)
        device->level1_bytes = USUAL_LEVEL1_BYTES;
    if (device->level2_bytes <= 0)
        device->level2_bytes = USUAL_LEVEL2_BYTES;
}

static singa_status open_device(const singa_open_options *options, void **result)
{
    if (options->index != 0)
        return cpu_host->fail(SINGA_ERROR_ARGUMENT, "the cpu plugin has only device 0");
    const cpu_isa *isa;
    singa_status status = isa_choose(&isa);
    if (status != SINGA_OK)
        return status;
    cpu_device *device = calloc(1, sizeof *device);
    if (!device)
        return cpu_host->fail(SINGA_ERROR_MEMORY, "no memory for a device");
    device->isa = isa;
    device->threads = (int)larger(1, options->threads);
    read_cache_sizes(device);
    *result = device;
    return SINGA_OK;
}

singa_status kernel_finish(const cpu_device *device, singa_prepared *prepared, const char *name,
                           cpu_run *run, const void *kernel, size_t size)
{
    cpu_kernel *copy = malloc(size);
    if (!copy)
        return cpu_host->fail(SINGA_ERROR_MEMORY, "no memory for a kernel");
    memcpy(copy, kernel, size);
    copy->run = run;
    copy->device = device;
    prepared->kernel = copy;
    snprintf(prepared->implementation, sizeof prepared->implementation, "%s-%s", name,
             device->isa->name);
    return SINGA_OK;
}

/* Only a broadcast or a recording can be so large. Below it, no estimate of work overflows. */
static bool has_vast_operand(const singa_operand *const *operands, int count)
{
    for (int slot = 0; slot < count; slot++)
        if (operands[slot] && element_count(operands[slot]) > INT64_C(1) << MOST_ELEMENTS_LOG2)
            return true;
    return false;
}

static singa_status prepare(void *handle, const singa_request *request, singa_prepared *prepared)
{
    const cpu_device *device = handle;
    if (has_vast_operand(request->inputs, request->input_count) ||
        has_vast_operand(request->outputs, request->output_count))
        return cpu_host->fail(SINGA_ERROR_ARGUMENT, "an operand is past the limit of 2^%d elements",
                              MOST_ELEMENTS_LOG2);
    for (int table = 0; table < CPU_TABLES; table++) {
        for (const cpu_op *row = device->isa->tables[table]; row->prepare; row++) {
            if (row->op != request->op)
                continue;
            singa_status status = row->prepare(device, request, prepared);
            if (status != SINGA_ERROR_UNSUPPORTED)
                return status;
        }
    }
    return SINGA_ERROR_UNSUPPORTED;
}

static singa_status run(void *device, void *queue, const void *kernel,
                        const singa_arguments *arguments)
{
    (void)device;
    (void)queue;
    ((const cpu_kernel *)kernel)->run(kernel, arguments);
    return SINGA_OK;
}

static singa_status pack(void *device, void *queue, const void *kernel, singa_buffer source,
                         singa_buffer destination)
{
    (void)device;
    (void)queue;
    ((const cpu_kernel *)kernel)
        ->pack(kernel, present_address(source), present_address(destination));
    return SINGA_OK;
}

static const void *extension(const char *name)
{
    static const singa_packing_extension packing = {.size = sizeof packing, .pack = pack};
    return strcmp(name, SINGA_PACKING_EXTENSION) == 0 ? &packing : NULL;
}

static void release(void *device, void *kernel)
{
    (void)device;
    free(kernel);
}

/* Every instruction set offers the same ops. Returns how many there are. */
static size_t list_ops(singa_known_op ops[static OP_NUMBERS])
{
    bool listed[OP_NUMBERS] = {false};
    size_t count = 0;
    for (int table = 0; table < CPU_TABLES; table++) {
        for (const cpu_op *row = isa_baseline()->tables[table]; row->prepare; row++) {
            if (!listed[row->op])
                ops[count++] = (singa_known_op){row->op, row->parameter_size};
            listed[row->op] = true;
        }
    }
    return count;
}

const singa_plugin *singa_plugin_entry(const singa_host *host)
{
    static singa_known_op ops[OP_NUMBERS];
    static const singa_device_vtable device = {
        .size = sizeof device, .enumerate = enumerate, .open = open_device, .close = free};
    static singa_math_vtable math = {
        .size = sizeof math, .ops = ops, .prepare = prepare, .run = run, .release = release};
    static const singa_plugin plugin = {.size = sizeof plugin,
                                        .abi_major = SINGA_ABI_MAJOR,
                                        .abi_minor = SINGA_ABI_MINOR,
                                        .name = "cpu",
                                        .device = &device,
                                        .math = &math,
                                        .extension = extension};
    cpu_host = host;
    math.op_count = list_ops(ops);
    parallel_initialize();
    return &plugin;
}
