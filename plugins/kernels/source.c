/* Puts a program's text together from embedded files and definitions. */
#include "internal.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

extern const char dialect_common_source[], dialect_dtypes_source[], dialect_operand_source[],
    dialect_lanes_source[], dialect_functions_source[], dialect_integer_functions_source[],
    dialect_real_functions_source[];

enum {
    GPU_GROUP_SIZE = 256,
    /* Enough to hide latency and even out the tail. Past this, work-items loop. */
    GPU_GROUPS_PER_UNIT = 32,
    CPU_GROUPS_PER_UNIT = 8,
    /* Less work than this is not worth waking another thread for. */
    CPU_GROUP_COST = 16384
};

int usual_group_size(const recipe *plan)
{
    const device_traits *device = recipe_device(plan);
    int size = device->cpu_style ? 1 : GPU_GROUP_SIZE;
    while (size > device->most_group_size)
        size /= 2;
    return size;
}

int64_t groups_for(const source *code, int64_t count, int64_t cost)
{
    if (!code)
        return 1;
    const device_traits *device = recipe_device(code->plan);
    int64_t groups = divide_up(count, code->group_size);
    if (!device->cpu_style)
        return smaller(groups, device->units * GPU_GROUPS_PER_UNIT);
    groups = smaller(groups, divide_up(count, divide_up(CPU_GROUP_COST, cost)));
    return smaller(groups, device->units * CPU_GROUPS_PER_UNIT);
}

source *source_create(recipe *plan, int group_size)
{
    const device_traits *device = recipe_device(plan);
    if (group_size > device->most_group_size)
        recipe_decline(plan, "its groups are too large for the device");
    if (recipe_failed(plan))
        return NULL;
    source *code = malloc(sizeof *code);
    if (!code) {
        recipe_out_of_memory(plan);
        return NULL;
    }
    *code = (source){.next = plan->sources, .plan = plan, .group_size = group_size};
    plan->sources = code;
    source_define(code, "GROUP_SIZE", group_size);
    source_define(code, "CPU_STYLE", device->cpu_style);
    source_define(code, "VECTOR_WIDTH", device->vector_width);
    source_define(code, "HAS_FLOAT64", device->has_float64);
    source_include(code, dialect_common_source);
    return code;
}

void source_print(source *code, const char *format, ...)
{
    if (!code)
        return;
    va_list values;
    va_start(values, format);
    size_t length = vsnprintf(NULL, 0, format, values);
    va_end(values);
    char *text = recipe_grow(code->plan, code->text, &code->capacity, code->length + length + 1, 1);
    if (!text)
        return;
    code->text = text;
    va_start(values, format);
    vsnprintf(text + code->length, length + 1, format, values);
    va_end(values);
    code->length += length;
}

/* Returns whether `key` is new to this source. */
static bool first_time(source *code, const char *key)
{
    if (!code)
        return false;
    for (int index = 0; index < code->file_count; index++)
        if (code->files[index] == key)
            return false;
    if (code->file_count == MOST_SOURCE_FILES) {
        recipe_decline(code->plan, "its source has too many files");
        return false;
    }
    code->files[code->file_count++] = key;
    return true;
}

void source_include(source *code, const char *file)
{
    if (first_time(code, file))
        source_print(code, "%s", file);
}

void source_define(source *code, const char *name, int64_t value)
{
    source_print(code, "#define %s %" PRId64 "\n", name, value);
}

/* Appends a file in which NAMED(word) stands for NAME_word. */
static void source_instance(source *code, const char *file, const char *name)
{
    source_print(code, "#define NAMED(word) %s_##word\n%s#undef NAMED\n", name, file);
}

const char *dtype_name(singa_dtype dtype)
{
    static const char *const names[] = {
        [SINGA_FLOAT32] = "float32",   [SINGA_FLOAT64] = "float64", [SINGA_FLOAT16] = "float16",
        [SINGA_BFLOAT16] = "bfloat16", [SINGA_INT32] = "int32",     [SINGA_INT64] = "int64",
        [SINGA_UINT8] = "uint8",       [SINGA_BOOL] = "boolean"};
    return names[dtype];
}

static void require_dtype(source *code, singa_dtype dtype)
{
    if (code && dtype == SINGA_FLOAT64 && !recipe_device(code->plan)->has_float64)
        recipe_decline(code->plan, "the device has no float64");
    source_include(code, dialect_dtypes_source);
}

void source_operand(source *code, const char *name, singa_dtype dtype)
{
    require_dtype(code, dtype);
    const char *stored = dtype_name(dtype);
    const char *value = dtype_name(singa_dtype_arithmetic(dtype));
    source_print(code, "typedef %s_stored %s_stored;\n", stored, name);
    source_print(code, "typedef %s_stored %s_value;\n", value, name);
    source_print(code, "#define %s_widen %s_widen\n", name, stored);
    source_print(code, "#define %s_narrow %s_from_%s\n", name, stored, value);
    source_instance(code, dialect_operand_source, name);
}

void source_lanes(source *code, const char *name)
{
    source_instance(code, dialect_lanes_source, name);
}

typedef struct function_row {
    const char *name;
    bool takes_integers;
} function_row;

static const function_row functions[] = {
    [SINGA_FN_NONE] = {"same", true},
    [SINGA_FN_NEG] = {"neg", true},
    [SINGA_FN_ABS] = {"abs", true},
    [SINGA_FN_SIGN] = {"sign", true},
    [SINGA_FN_NOT] = {"is_false", true},
    [SINGA_FN_RELU] = {"relu", true},
    [SINGA_FN_FLOOR] = {"floor", false},
    [SINGA_FN_CEIL] = {"ceil", false},
    [SINGA_FN_ROUND] = {"round", false},
    [SINGA_FN_TRUNC] = {"trunc", false},
    [SINGA_FN_EXP] = {"exp", false},
    [SINGA_FN_EXPM1] = {"expm1", false},
    [SINGA_FN_LOG] = {"log", false},
    [SINGA_FN_LOG1P] = {"log1p", false},
    [SINGA_FN_SQRT] = {"sqrt", false},
    [SINGA_FN_RSQRT] = {"rsqrt", false},
    [SINGA_FN_RECIPROCAL] = {"reciprocal", false},
    [SINGA_FN_ERF] = {"erf", false},
    [SINGA_FN_SIN] = {"sin", false},
    [SINGA_FN_COS] = {"cos", false},
    [SINGA_FN_TAN] = {"tan", false},
    [SINGA_FN_ASIN] = {"asin", false},
    [SINGA_FN_ACOS] = {"acos", false},
    [SINGA_FN_ATAN] = {"atan", false},
    [SINGA_FN_SINH] = {"sinh", false},
    [SINGA_FN_COSH] = {"cosh", false},
    [SINGA_FN_TANH] = {"tanh", false},
    [SINGA_FN_ASINH] = {"asinh", false},
    [SINGA_FN_ACOSH] = {"acosh", false},
    [SINGA_FN_ATANH] = {"atanh", false},
    [SINGA_FN_SIGMOID] = {"sigmoid", false},
    [SINGA_FN_SILU] = {"silu", false},
    [SINGA_FN_GELU] = {"gelu", false},
    [SINGA_FN_GELU_TANH] = {"gelu_tanh", false},
    [SINGA_FN_ADD] = {"add", true},
    [SINGA_FN_SUB] = {"sub", true},
    [SINGA_FN_MUL] = {"mul", true},
    [SINGA_FN_DIV] = {"div", true},
    [SINGA_FN_FMOD] = {"fmod", true},
    [SINGA_FN_POW] = {"pow", true},
    [SINGA_FN_MIN] = {"min", true},
    [SINGA_FN_MAX] = {"max", true},
    [SINGA_FN_EQ] = {"eq", true},
    [SINGA_FN_NE] = {"ne", true},
    [SINGA_FN_LT] = {"lt", true},
    [SINGA_FN_LE] = {"le", true},
    [SINGA_FN_AND] = {"both", true},
    [SINGA_FN_OR] = {"either", true},
    [SINGA_FN_XOR] = {"just_one", true},
    [SINGA_FN_GATE] = {"gate", true},
    [SINGA_FN_WHERE] = {"where", true},
};

static void include_functions(source *code, singa_dtype type)
{
    const char *name = dtype_name(type);
    require_dtype(code, type);
    if (!first_time(code, name))
        return;
    source_print(code, "#define NUMBER %s_stored\n", name);
    source_print(code, "#define LITERAL(digits) digits%s\n", type == SINGA_FLOAT32 ? "##f" : "");
    source_define(code, "IS_FLOAT32", type == SINGA_FLOAT32);
    source_instance(code, dialect_functions_source, name);
    source_instance(code,
                    type == SINGA_INT64 ? dialect_integer_functions_source
                                        : dialect_real_functions_source,
                    name);
    source_print(code, "#undef NUMBER\n#undef LITERAL\n#undef IS_FLOAT32\n");
}

bool function_exists(singa_function function, singa_dtype dtype)
{
    return (size_t)function < sizeof functions / sizeof functions[0] && functions[function].name &&
           (singa_dtype_is_float(dtype) || functions[function].takes_integers);
}

void source_function(source *code, const char *name, singa_function function, singa_dtype dtype)
{
    if (!code)
        return;
    if (!function_exists(function, dtype)) {
        recipe_decline(code->plan, "it does not know a pointwise function");
        return;
    }
    singa_dtype type = singa_dtype_arithmetic(dtype);
    include_functions(code, type);
    source_print(code, "#define %s %s_%s\n", name, dtype_name(type), functions[function].name);
}
