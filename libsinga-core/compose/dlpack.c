/* DLPack, in and out. */
#include "compose/compose.h"

#include <dlpack/dlpack.h>
#include <singa/dlpack.h>

#include <limits.h>

/* kDLBool, which headers older than DLPack 0.8 lack. */
enum { BOOL_CODE = 6 };

static const uint8_t codes[] = {
    [SINGA_FLOAT32] = kDLFloat,   [SINGA_FLOAT64] = kDLFloat, [SINGA_FLOAT16] = kDLFloat,
    [SINGA_BFLOAT16] = kDLBfloat, [SINGA_INT32] = kDLInt,     [SINGA_INT64] = kDLInt,
    [SINGA_UINT8] = kDLUInt,      [SINGA_BOOL] = BOOL_CODE,
};

static const char *const code_names[] = {
    [kDLInt] = "int",
    [kDLUInt] = "uint",
    [kDLFloat] = "float",
    [BOOL_CODE] = "bool",
    [kDLBfloat] = "bfloat",
    [kDLComplex] = "complex",
    [kDLOpaqueHandle] = "handle",
};

static DLDataType describe_dtype(singa_dtype dtype)
{
    return (DLDataType){
        .code = codes[dtype], .bits = (uint8_t)(singa_dtype_size(dtype) * CHAR_BIT), .lanes = 1};
}

static singa_dtype read_dtype(singa_scope *scope, DLDataType given)
{
    for (size_t dtype = 0; dtype < COUNT_OF(codes); dtype++) {
        DLDataType known = describe_dtype((singa_dtype)dtype);
        if (given.code == known.code && given.bits == known.bits && given.lanes == known.lanes)
            return (singa_dtype)dtype;
    }
    if (given.code >= COUNT_OF(code_names) || given.lanes != 1)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "the dtype with code %d, %d bits and %d lanes is not supported", given.code,
                   given.bits, given.lanes);
    else
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "the dtype %s%d is not supported",
                   code_names[given.code], given.bits);
    return SINGA_FLOAT32;
}

static singa_shape read_shape(singa_scope *scope, const DLTensor *given)
{
    singa_shape shape = {0};
    if (given->ndim < 0 || given->ndim > SINGA_MAX_RANK)
        refuse(scope, "the rank is %d, but must be from 0 to %d", given->ndim, SINGA_MAX_RANK);
    else if (given->ndim > 0 && !given->shape)
        refuse(scope, "the shape is NULL");
    else
        for (; shape.rank < given->ndim; shape.rank++)
            shape.sizes[shape.rank] = given->shape[shape.rank];
    return shape;
}

static void release_import(void *user)
{
    DLManagedTensor *managed = user;
    if (managed->deleter)
        managed->deleter(managed);
}

singa_tensor *singa_from_dlpack(singa_scope *scope, DLManagedTensor *managed)
{
    if (!managed)
        return refuse(scope, "from_dlpack: the managed tensor is NULL");
    if (scope_failed(scope)) {
        release_import(managed);
        return NULL;
    }
    const DLTensor *given = &managed->dl_tensor;
    if (given->device.device_type != kDLCPU)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "the device type is %d, but only kDLCPU (%d) is supported",
                   (int)given->device.device_type, (int)kDLCPU);
    singa_dtype dtype = read_dtype(scope, given->dtype);
    singa_shape shape = read_shape(scope, given);
    char *data = given->data ? (char *)given->data + given->byte_offset : NULL;
    /* After an error too, since that is what calls the deleter. */
    singa_tensor *tensor =
        singa_tensor_wrap(scope, dtype, shape, given->strides, data, release_import, managed);
    singa_fail_context(scope, "from_dlpack");
    return tensor;
}

static void release_export(DLManagedTensor *managed)
{
    singa_release(managed->manager_ctx);
    free(managed);
}

DLManagedTensor *singa_to_dlpack(singa_scope *scope, singa_tensor *tensor)
{
    if (!check_tensor(scope, "to_dlpack", tensor))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    /* A view of its own holds the shape and the strides, and nothing that a gradient needs. */
    singa_tensor *view = singa_detach(scope, tensor);
    void *data = singa_tensor_data(scope, view);
    DLManagedTensor *managed = singa_sync(scope) == SINGA_OK ? malloc(sizeof *managed) : NULL;
    if (managed)
        *managed = (DLManagedTensor){.dl_tensor = {.data = data,
                                                   .device = {.device_type = kDLCPU},
                                                   .ndim = rank_of(view),
                                                   .dtype = describe_dtype(dtype_of(view)),
                                                   .shape = view->view.shape.sizes,
                                                   .strides = view->view.strides},
                                     .manager_ctx = singa_retain(view),
                                     .deleter = release_export};
    else
        failure_out_of_memory(&scope->failure);
    conclude(scope, mark, "to_dlpack", NULL);
    return managed;
}
