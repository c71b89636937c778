/* Writes the text that specialises the sources in device/ for one plan, and builds them. */
#include "plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char device_job_source[], device_elements_source[], device_histogram_source[];
extern const char device_fold_source[], device_fold_kernels_source[];
extern const char device_fold_chunks_source[], device_fold_tiles_source[];
extern const char device_radix_source[], device_radix_kernels_source[];
extern const char device_radix_chunks_source[], device_radix_tiles_source[];

static void define(FILE *text, const char *name, size_t value)
{
    fprintf(text, "#define %s %zuu\n", name, value);
}

static void name_type(FILE *text, const char *name, const char *type)
{
    fprintf(text, "typedef %s prim_%s;\n", type, name);
}

/* The #line makes the compiler's log name the option that is at fault. */
static void write_function(FILE *text, const char *result, const char *name, const char *parameters,
                           const char *expression)
{
    fprintf(text, "static inline %s prim_%s(%s)\n{\nreturn\n#line 1 \"%s\"\n%s\n;\n}\n", result,
            name, parameters, name, expression);
}

static const char *unsigned_type(size_t bytes)
{
    static const char *const names[] = {[1] = "uchar", [2] = "ushort", [4] = "uint", [8] = "ulong"};
    return names[bytes];
}

static void write_elements(FILE *text, const singa_prim_plan_options *options)
{
    name_type(text, "input", prim_type_of(options->input)->stored);
    name_type(text, "element", prim_type_of(options->input)->computed);
    name_type(text, "value", prim_type_of(options->accumulator)->computed);
    name_type(text, "output", prim_type_of(options->output)->stored);
    name_type(text, "side", "uchar");
    name_type(text, "second", "ulong");
    write_function(text, "prim_value", "transform", "prim_element x, ulong index",
                   options->transform ? options->transform : "x");
    if (options->predicate)
        write_function(text, "bool", "predicate", "prim_element x, ulong index",
                       options->predicate);
    define(text, "HAS_INPUT", options->input != SINGA_PRIM_NO_TYPE);
    define(text, "INPUT_IS_FLOAT16", options->input == SINGA_PRIM_FLOAT16);
    define(text, "INPUT_IS_BFLOAT16", options->input == SINGA_PRIM_BFLOAT16);
    define(text, "OUTPUT_IS_FLOAT16", options->output == SINGA_PRIM_FLOAT16);
    define(text, "OUTPUT_IS_BFLOAT16", options->output == SINGA_PRIM_BFLOAT16);
}

/* Signed overflow is undefined, so integer sums and products are taken unsigned. */
static const char *total_type(const singa_prim_plan_options *options)
{
    const prim_type *type = prim_type_of(options->accumulator);
    if (options->algorithm == SINGA_PRIM_SELECT)
        return "ulong";
    if (!options->combine && options->operation <= SINGA_PRIM_PRODUCT &&
        prim_is_integer(options->accumulator))
        return type->bytes == 8 ? "ulong" : "uint";
    return type->computed;
}

static void write_operator(FILE *text, const singa_prim_plan_options *options)
{
    const prim_type *type = prim_type_of(options->accumulator);
    const struct {
        const char *macro;
        const char *identity;
    } operations[] = {
        [SINGA_PRIM_SUM] = {"SINGA_PRIM_SUM", "0"},
        [SINGA_PRIM_PRODUCT] = {"SINGA_PRIM_PRODUCT", "1"},
        [SINGA_PRIM_MIN] = {"SINGA_PRIM_MIN", type->highest},
        [SINGA_PRIM_MAX] = {"SINGA_PRIM_MAX", type->lowest},
    };
    name_type(text, "total", total_type(options));
    if (!options->combine) {
        fprintf(text, "typedef %s8 prim_vector;\n", total_type(options));
        fprintf(text, "#define OPERATION %s\n", operations[options->operation].macro);
    }
    write_function(text, "prim_total", "combine", "prim_total a, prim_total b",
                   options->combine ? options->combine : "OPERATION(a, b)");
    write_function(text, "prim_total", "identity", "void",
                   options->identity ? options->identity : operations[options->operation].identity);
}

static void write_fold(FILE *text, const singa_prim_plan *plan)
{
    const singa_prim_plan_options *options = &plan->options;
    bool is_select = options->algorithm == SINGA_PRIM_SELECT;
    write_operator(text, options);
    write_elements(text, options);
    define(text, "ARG", prim_finds_positions(options->algorithm));
    define(text, "SCAN", prim_scans(options->algorithm));
    define(text, "SELECT", is_select);
    define(text, "HAS_PREDICATE", plan->has_predicate);
    define(text, "EXCLUSIVE", is_select || options->algorithm == SINGA_PRIM_EXCLUSIVE_SCAN);
    define(text, "REVERSE", options->reverse);
    define(text, "COMMUTATIVE", options->commutative);
}

static void write_histogram(FILE *text, const singa_prim_plan *plan)
{
    /* Half of the local memory that OpenCL 1.2 promises, so that two groups fit. */
    const uint64_t most_local_bytes = 16384;
    uint64_t local_bytes = plan->environment->capabilities.local_bytes / 2;
    write_elements(text, &plan->options);
    define(text, "VALUE_IS_FLOAT", prim_is_float(plan->options.accumulator));
    define(text, "VALUE_IS_FLOAT64", plan->options.accumulator == SINGA_PRIM_FLOAT64);
    define(text, "LOCAL_BINS",
           (local_bytes < most_local_bytes ? local_bytes : most_local_bytes) / sizeof(cl_uint));
    define(text, "ROW_GRAIN", ROW_GRAIN);
    define(text, "ROW_CAPACITY", ROW_CAPACITY);
}

static void write_radix(FILE *text, const singa_prim_plan *plan)
{
    const singa_prim_plan_options *options = &plan->options;
    const prim_type *key = prim_type_of(options->input);
    const prim_type *value = prim_type_of(options->values);
    const char *value_bits = value->bytes ? unsigned_type(value->bytes) : value->stored;
    name_type(text, "input", unsigned_type(key->bytes));
    name_type(text, "output", unsigned_type(key->bytes));
    name_type(text, "side", value_bits);
    name_type(text, "second", value_bits);
    if (key->infinity_bits)
        fprintf(text, "#define INFINITY_BITS %s\n", key->infinity_bits);
    define(text, "KEY_IS_SIGNED", key->is_signed);
    define(text, "DESCENDING", options->descending);
    define(text, "HAS_VALUES", options->values != SINGA_PRIM_NO_TYPE);
    define(text, "POSITIONS", options->positions);
    define(text, "TOP_K", options->algorithm == SINGA_PRIM_TOP_K);
    define(text, "DIGIT_BITS", plan->digit_bits);
}

static const struct {
    void (*write)(FILE *text, const singa_prim_plan *plan);
    const char *elements;
    const char *common;
    const char *chunks;
    const char *tiles;
    const char *kernels;
} families[] = {
    [FAMILY_FOLD] = {write_fold, device_elements_source, device_fold_source,
                     device_fold_chunks_source, device_fold_tiles_source,
                     device_fold_kernels_source},
    [FAMILY_HISTOGRAM] = {write_histogram, device_elements_source, "", "", "",
                          device_histogram_source},
    [FAMILY_RADIX] = {write_radix, "", device_radix_source, device_radix_chunks_source,
                      device_radix_tiles_source, device_radix_kernels_source},
};

/* The user's text comes before our macros, and our other names start with prim_. */
static void write_program(FILE *text, const singa_prim_plan *plan)
{
    const singa_prim_plan_options *options = &plan->options;
    if (plan->environment->capabilities.has_float64)
        fputs("#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n", text);
    fputs(singa_prim_work_group_source(), text);
    fprintf(text, "#line 1 \"source\"\n%s\n", options->source ? options->source : "");
    if (options->custom_bytes > 0)
        fprintf(text, "typedef char custom_bytes_is_its_size[sizeof(custom) == %zu ? 1 : -1];\n",
                options->custom_bytes);
    families[plan->family].write(text, plan);
    define(text, "TILES", plan->has_tiles);
    define(text, "GROUP", plan->group);
    define(text, "ITEMS", plan->items);
    fputs("#line 1 \"singa-prim\"\n", text);
    fputs(device_job_source, text);
    fputs(families[plan->family].elements, text);
    fputs(families[plan->family].common, text);
    fputs(plan->has_tiles ? families[plan->family].tiles : families[plan->family].chunks, text);
    fputs(families[plan->family].kernels, text);
}

/* Some drivers print the number of warnings, hence -w. Oclgrind cannot run what is left of a
 * function that returns a struct once it is inlined. */
static const char *build_options(const singa_prim_plan *plan)
{
    bool has_structs =
        plan->options.custom_bytes > 0 || prim_finds_positions(plan->options.algorithm);
    if (has_structs && strcmp(plan->environment->capabilities.platform, "Oclgrind") == 0)
        return "-cl-std=CL1.2 -w -fno-inline -DNO_INLINING";
    return "-cl-std=CL1.2 -w";
}

singa_prim_status prim_build_plan(const singa_prim_plan *plan, cl_program *program)
{
    char *source = NULL;
    size_t size = 0;
    FILE *text = open_memstream(&source, &size);
    if (!text)
        return PRIM_OUT_OF_MEMORY();
    write_program(text, plan);
    bool failed = ferror(text);
    failed |= fclose(text) != 0 || !source;
    singa_prim_status status =
        failed ? PRIM_OUT_OF_MEMORY()
               : singa_prim_build(plan->environment, (const char *const *)&source, 1,
                                  build_options(plan), program);
    free(source);
    return status;
}
