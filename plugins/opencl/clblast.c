/* MATMUL through CLBlast, which is loaded when a product first wants it. The plugin's own POINTWISE
 * does the epilogue, so that a product has the same bits with one as without. */
#include "opencl.h"

#include "../common/operands.h"
#include "arrays.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- The library. Its C interface is repeated here, so that a build needs none of it. ---- */

#define LIBRARY_FILE "libclblast.so.1"

enum { ROW_MAJOR = 101, COLUMN_MAJOR = 102, AS_STORED = 111, TRANSPOSED = 112 };
enum { INVALID_DIMENSION = -1017 };

#define GEMM_PARAMETERS(number)                                                                    \
    int order, int a_form, int b_form, size_t rows, size_t columns, size_t depth, number alpha,    \
        cl_mem a, size_t a_offset, size_t a_pitch, cl_mem b, size_t b_offset, size_t b_pitch,      \
        number beta, cl_mem c, size_t c_offset, size_t c_pitch, cl_command_queue *queue,           \
        cl_event *event, cl_mem temporary

typedef int temporary_size(int order, int a_form, int b_form, size_t rows, size_t columns,
                           size_t depth, size_t a_offset, size_t a_pitch, size_t b_offset,
                           size_t b_pitch, size_t c_offset, size_t c_pitch, cl_command_queue *queue,
                           size_t *bytes);

static struct {
    int (*float_gemm)(GEMM_PARAMETERS(float));
    int (*double_gemm)(GEMM_PARAMETERS(double));
    temporary_size *float_temporary;
    temporary_size *double_temporary;
    int (*clear_cache)(void);
    char trouble[256]; /* why it is not loaded, or empty */
} library;

static bool find_function(void *handle, const char *name, void *function)
{
    void *address = dlsym(handle, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

static void load_library(void)
{
    void *handle = dlopen(LIBRARY_FILE, RTLD_NOW | RTLD_LOCAL);
    if (handle && find_function(handle, "CLBlastSgemmWithTempBuffer", &library.float_gemm) &&
        find_function(handle, "CLBlastDgemmWithTempBuffer", &library.double_gemm) &&
        find_function(handle, "CLBlastSGemmTempBufferSize", &library.float_temporary) &&
        find_function(handle, "CLBlastDGemmTempBufferSize", &library.double_temporary) &&
        find_function(handle, "CLBlastClearCache", &library.clear_cache))
        return;
    const char *reason = dlerror();
    snprintf(library.trouble, sizeof library.trouble, "%s", reason ? reason : LIBRARY_FILE);
    opencl_host->log(SINGA_LOG_INFO, "CLBlast is not used: %s", library.trouble);
}

static singa_status check_clblast(int code)
{
    /* Its statuses are OpenCL's, and more of its own. */
    return opencl_check(code, "CLBlast");
}

/* ---- One product ---- */

enum { A, B, C, MATRICES };

typedef struct matrix {
    bool is_column_major;
    size_t pitch;
    size_t span; /* in elements, from the first to the last */
} matrix;

typedef struct product {
    singa_dtype dtype;
    size_t rows;
    size_t columns;
    size_t depth;
    matrix matrices[MATRICES];
    size_t window_alignment; /* in bytes, of a sub-buffer's start */
    size_t temporary_bytes;

    /* With an epilogue, C is the start of scratch and the first input of this kernel. */
    size_t product_bytes;
    singa_prepared epilogue;
    int epilogue_slots[SINGA_INPUT_GATE + 1]; /* where its other inputs are among ours */
    int epilogue_inputs;
} product;

/* Returns false for a layout that BLAS has no words for, or that overflows CLBlast's ints. */
static bool describe_matrix(const singa_operand *x, matrix *found)
{
    for (int inner = 1; inner >= 0; inner--) {
        int64_t length = x->shape[inner];
        int64_t count = x->shape[1 - inner];
        int64_t pitch = count > 1 ? x->strides[1 - inner] : length;
        *found = (matrix){inner == 0, pitch, (count - 1) * pitch + length};
        if ((length == 1 || x->strides[inner] == 1) && pitch >= length)
            return found->span < INT32_MAX / 2;
    }
    return false;
}

static int order_of(const product *work)
{
    return work->matrices[C].is_column_major ? COLUMN_MAJOR : ROW_MAJOR;
}

static int form_of(const product *work, int which)
{
    bool is_like_c = work->matrices[which].is_column_major == work->matrices[C].is_column_major;
    return is_like_c ? AS_STORED : TRANSPOSED;
}

/* With a beta of 0, CLBlast does not read C, so a NaN there does no harm. */
static int call_gemm(const product *work, cl_command_queue queue, const cl_mem *buffers,
                     const size_t *offsets, cl_mem temporary)
{
#define GEMM_ARGUMENTS                                                                             \
    order_of(work), form_of(work, A), form_of(work, B), work->rows, work->columns, work->depth, 1, \
        buffers[A], offsets[A], work->matrices[A].pitch, buffers[B], offsets[B],                   \
        work->matrices[B].pitch, 0, buffers[C], offsets[C], work->matrices[C].pitch, &queue, NULL, \
        temporary
    return work->dtype == SINGA_FLOAT64 ? library.double_gemm(GEMM_ARGUMENTS)
                                        : library.float_gemm(GEMM_ARGUMENTS);
}

/* CLBlast builds its program before it looks at the sizes, so an empty product only compiles. */
static singa_status compile(opencl_device *device, singa_dtype dtype)
{
    device->has_used_clblast = true;
    int code = call_gemm(&(product){.dtype = dtype}, device->queue, (cl_mem[MATRICES]){0},
                         (size_t[MATRICES]){0}, NULL);
    return check_clblast(code == INVALID_DIMENSION ? CL_SUCCESS : code);
}

static singa_status size_temporary(opencl_device *device, product *work)
{
    cl_uint alignment_bits = 0;
    cl_int code =
        clGetDeviceInfo(singa_prim_device(device->environment), CL_DEVICE_MEM_BASE_ADDR_ALIGN,
                        sizeof alignment_bits, &alignment_bits, NULL);
    if (code != CL_SUCCESS)
        return opencl_check(code, "clGetDeviceInfo");
    work->window_alignment = larger(alignment_bits / 8, sizeof(double));

    /* Offsets are known only at run time. Any but 0 needs the most room. */
    const matrix *matrices = work->matrices;
    temporary_size *ask =
        work->dtype == SINGA_FLOAT64 ? library.double_temporary : library.float_temporary;
    return check_clblast(ask(order_of(work), form_of(work, A), form_of(work, B), work->rows,
                             work->columns, work->depth, 1, matrices[A].pitch, 1, matrices[B].pitch,
                             1, matrices[C].pitch, &device->queue, &work->temporary_bytes));
}

/* ---- The epilogue ---- */

static singa_operand dense_like(const singa_operand *y)
{
    singa_operand dense = *y;
    dense.strides[0] = y->shape[0] > 1 ? y->shape[1] : 0;
    dense.strides[1] = y->shape[1] > 1;
    dense.alignment = SINGA_ALIGNMENT;
    dense.alias = -1;
    return dense;
}

static void append(singa_pointwise_parameters *program, singa_dtype dtype, singa_function function,
                   int64_t first, int64_t second)
{
    program->instructions[program->count++] = (singa_instruction){
        .function = function, .dtype = dtype, .arguments = {(uint8_t)first, (uint8_t)second}};
}

static singa_status prepare_epilogue(opencl_device *device, const singa_request *request,
                                     const singa_operand *sums, product *work)
{
    const singa_matmul_parameters *parameters = request->parameters;
    const singa_operand *inputs[SINGA_MAX_PROGRAM_INPUTS] = {sums};
    singa_pointwise_parameters program = {0};
    int count = 1;
    append(&program, work->dtype, SINGA_FN_LOAD, 0, 0);
    for (int slot = SINGA_INPUT_BIAS; slot <= SINGA_INPUT_GATE; slot++) {
        bool is_gate = slot == SINGA_INPUT_GATE;
        if (is_gate && parameters->activation)
            append(&program, work->dtype, parameters->activation, program.count - 1, 0);
        if (!request->inputs[slot])
            continue;
        append(&program, work->dtype, SINGA_FN_LOAD, count, 0);
        append(&program, work->dtype, is_gate ? SINGA_FN_GATE : SINGA_FN_ADD, program.count - 2,
               program.count - 1);
        work->epilogue_slots[count] = slot;
        inputs[count++] = request->inputs[slot];
    }
    singa_request pointwise = {.size = sizeof pointwise,
                               .op = SINGA_OP_POINTWISE,
                               .parameters = &program,
                               .input_count = count,
                               .output_count = 1,
                               .inputs = inputs,
                               .outputs = request->outputs};
    work->epilogue_inputs = count;
    work->product_bytes = round_up(
        (int64_t)(work->matrices[C].span * singa_dtype_size(work->dtype)), SINGA_ALIGNMENT);
    work->epilogue.size = sizeof work->epilogue;
    return kernels_math.prepare(device, &pointwise, &work->epilogue);
}

static singa_status run_epilogue(opencl_device *device, void *queue, const product *work,
                                 const singa_arguments *arguments)
{
    singa_buffer inputs[SINGA_MAX_PROGRAM_INPUTS] = {arguments->scratch};
    for (int index = 1; index < work->epilogue_inputs; index++)
        inputs[index] = arguments->inputs[work->epilogue_slots[index]];
    singa_arguments own = *arguments;
    own.inputs = inputs;
    own.scratch.offset += work->product_bytes;
    return kernels_math.run(device, queue, work->epilogue.kernel, &own);
}

/* ---- The vtable ---- */

/* CLBlast is tuned for each GPU, but it copies its operands, never splits the depth and has no
 * epilogue; only a product that is large every way hides that. */
static bool is_worthwhile(const product *work)
{
    enum { LEAST_SIDE = 1024 };
    return work->rows >= LEAST_SIDE && work->columns >= LEAST_SIDE && work->depth >= LEAST_SIDE;
}

static singa_status require_library(const opencl_device *device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    if (!library.trouble[0])
        return SINGA_OK;
    if (!device->forces_clblast)
        return SINGA_ERROR_UNSUPPORTED;
    return opencl_host->fail(SINGA_ERROR_BACKEND,
                             "SINGA_OPENCL_CLBLAST is \"always\", but CLBlast does not load: %s",
                             library.trouble);
}

static singa_status prepare(void *context, const singa_request *request, singa_prepared *prepared)
{
    opencl_device *device = context;
    if (request->op != SINGA_OP_MATMUL)
        return SINGA_ERROR_UNSUPPORTED;
    const singa_operand *y = request->outputs[0];
    if (y->rank != 2 || y->dtype != singa_dtype_arithmetic(y->dtype))
        return SINGA_ERROR_UNSUPPORTED;
    singa_operand sums = has_epilogue(request) ? dense_like(y) : *y;
    product work = {.dtype = y->dtype,
                    .rows = y->shape[0],
                    .columns = y->shape[1],
                    .depth = request->inputs[A]->shape[1]};
    if (!(device->forces_clblast || is_worthwhile(&work)) ||
        !describe_matrix(request->inputs[A], &work.matrices[A]) ||
        !describe_matrix(request->inputs[B], &work.matrices[B]) ||
        !describe_matrix(&sums, &work.matrices[C]))
        return SINGA_ERROR_UNSUPPORTED;

    product *kernel = malloc(sizeof *kernel);
    if (!kernel)
        return opencl_host->fail(SINGA_ERROR_MEMORY, "no memory for a kernel");
    singa_status status = require_library(device);
    if (status == SINGA_OK)
        status = compile(device, work.dtype);
    if (status == SINGA_OK)
        status = size_temporary(device, &work);
    if (status == SINGA_OK && has_epilogue(request))
        status = prepare_epilogue(device, request, &sums, &work);
    if (status != SINGA_OK) {
        free(kernel);
        return status;
    }
    *kernel = work;
    size_t temporary = work.temporary_bytes ? work.temporary_bytes + work.window_alignment : 0;
    prepared->kernel = kernel;
    prepared->scratch_bytes =
        work.product_bytes + larger((int64_t)temporary, (int64_t)work.epilogue.scratch_bytes);
    snprintf(prepared->implementation, sizeof prepared->implementation, "clblast");
    return SINGA_OK;
}

/* CLBlast takes offsets as ints, and none at all for its temporary buffer. So each operand becomes
 * a sub-buffer, which is no allocation. `lead` receives the elements that precede the operand. */
static cl_int open_window(const product *work, singa_buffer start, size_t bytes, cl_mem *window,
                          size_t *lead)
{
    size_t lead_bytes = start.offset % work->window_alignment;
    cl_buffer_region region = {start.offset - lead_bytes, lead_bytes + bytes};
    cl_int code;
    *window = clCreateSubBuffer(start.handle, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
    *lead = lead_bytes / singa_dtype_size(work->dtype);
    return code;
}

static singa_status run(void *context, void *queue, const void *kernel,
                        const singa_arguments *arguments)
{
    enum { TEMPORARY = MATRICES, WINDOWS };
    const product *work = kernel;
    singa_buffer starts[WINDOWS] = {
        arguments->inputs[A], arguments->inputs[B],
        work->epilogue.kernel ? arguments->scratch : arguments->outputs[0], arguments->scratch};
    starts[TEMPORARY].offset = round_up((int64_t)(arguments->scratch.offset + work->product_bytes),
                                        (int64_t)work->window_alignment);
    cl_mem windows[WINDOWS] = {0};
    size_t leads[WINDOWS] = {0};
    cl_int code = CL_SUCCESS;
    for (int index = 0; index < WINDOWS && code == CL_SUCCESS; index++) {
        size_t bytes = index == TEMPORARY
                           ? work->temporary_bytes
                           : work->matrices[index].span * singa_dtype_size(work->dtype);
        if (bytes > 0)
            code = open_window(work, starts[index], bytes, &windows[index], &leads[index]);
    }
    singa_status status = opencl_check(code, "clCreateSubBuffer");
    if (status == SINGA_OK)
        status = check_clblast(
            call_gemm(work, opencl_queue(context, queue), windows, leads, windows[TEMPORARY]));
    for (int index = 0; index < WINDOWS; index++)
        if (windows[index])
            clReleaseMemObject(windows[index]);
    if (status == SINGA_OK && work->epilogue.kernel)
        status = run_epilogue(context, queue, work, arguments);
    return status;
}

static void release(void *context, void *kernel)
{
    product *work = kernel;
    if (work->epilogue.kernel)
        kernels_math.release(context, work->epilogue.kernel);
    free(work);
}

singa_status clblast_open(opencl_device *device, vendor_library *offer)
{
    static const singa_math_vtable math = {
        .size = sizeof math, .prepare = prepare, .run = run, .release = release};
    const char *choice = getenv("SINGA_OPENCL_CLBLAST");
    choice = choice ? choice : "";
    bool is_off = strcmp(choice, "never") == 0;
    device->forces_clblast = strcmp(choice, "always") == 0;
    if (*choice && !is_off && !device->forces_clblast)
        return opencl_host->fail(SINGA_ERROR_ARGUMENT,
                                 "SINGA_OPENCL_CLBLAST is \"%s\"; it must be always or never",
                                 choice);
    /* On a CPU, our kernel is several times as fast. */
    bool is_offered = device->forces_clblast || !(is_off || device->capabilities.is_cpu);
    *offer = (vendor_library){is_offered ? &math : NULL, device};
    return SINGA_OK;
}

void clblast_close(const opencl_device *device)
{
    /* It finds its programs by their context's address, which a later context may be given. */
    if (device->has_used_clblast)
        library.clear_cache();
}
