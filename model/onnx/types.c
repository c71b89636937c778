/* ONNX's element types, and which of them we have. */
#include "onnx/graph.h"

/* By their numbers. */
static const char *const names[] = {
    "undefined",      "float32",    "uint8",          "int8",       "uint16",     "int16",
    "int32",          "int64",      "string",         "bool",       "float16",    "float64",
    "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",   "float8e4m3fn",
    "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",       "float4e2m1",
    "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2",
};

static const int numbers[] = {
    [SINGA_FLOAT32] = 1, [SINGA_UINT8] = 2,    [SINGA_INT32] = 6,    [SINGA_INT64] = 7,
    [SINGA_BOOL] = 9,    [SINGA_FLOAT16] = 10, [SINGA_FLOAT64] = 11, [SINGA_BFLOAT16] = 16,
};

bool onnx_to_dtype(int64_t type, singa_dtype *dtype)
{
    for (size_t index = 0; index < COUNT_OF(numbers); index++) {
        if (numbers[index] == type) {
            *dtype = (singa_dtype)index;
            return true;
        }
    }
    return false;
}

int onnx_from_dtype(singa_dtype dtype)
{
    return (size_t)dtype < COUNT_OF(numbers) ? numbers[dtype] : 0;
}

const char *onnx_type_name(int64_t type)
{
    return (uint64_t)type < COUNT_OF(names) ? names[type] : "unknown";
}
