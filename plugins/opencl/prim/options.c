/* The element types and algorithms, and which options make sense together. */
#include "plan.h"

static const prim_type types[] = {
    [SINGA_PRIM_NO_TYPE] = {"no type", "uchar", "uchar", NULL, NULL, NULL, 0, false},
    [SINGA_PRIM_INT8] = {"int8", "char", "char", "CHAR_MIN", "CHAR_MAX", NULL, 1, true},
    [SINGA_PRIM_UINT8] = {"uint8", "uchar", "uchar", "0", "UCHAR_MAX", NULL, 1, false},
    [SINGA_PRIM_INT16] = {"int16", "short", "short", "SHRT_MIN", "SHRT_MAX", NULL, 2, true},
    [SINGA_PRIM_UINT16] = {"uint16", "ushort", "ushort", "0", "USHRT_MAX", NULL, 2, false},
    [SINGA_PRIM_INT32] = {"int32", "int", "int", "INT_MIN", "INT_MAX", NULL, 4, true},
    [SINGA_PRIM_UINT32] = {"uint32", "uint", "uint", "0", "UINT_MAX", NULL, 4, false},
    [SINGA_PRIM_INT64] = {"int64", "long", "long", "LONG_MIN", "LONG_MAX", NULL, 8, true},
    [SINGA_PRIM_UINT64] = {"uint64", "ulong", "ulong", "0", "ULONG_MAX", NULL, 8, false},
    [SINGA_PRIM_FLOAT16] = {"float16", "ushort", "float", "-INFINITY", "INFINITY", "0x7c00", 2,
                            true},
    [SINGA_PRIM_BFLOAT16] = {"bfloat16", "ushort", "float", "-INFINITY", "INFINITY", "0x7f80", 2,
                             true},
    [SINGA_PRIM_FLOAT32] = {"float32", "float", "float", "-INFINITY", "INFINITY", "0x7f800000", 4,
                            true},
    [SINGA_PRIM_FLOAT64] = {"float64", "double", "double", "-INFINITY", "INFINITY",
                            "0x7ff0000000000000", 8, true},
    [SINGA_PRIM_CUSTOM] = {"custom", "custom", "custom", NULL, NULL, NULL, 0, false},
};

const prim_type *prim_type_of(singa_prim_type type)
{
    return &types[type];
}

bool prim_is_float(singa_prim_type type)
{
    return types[type].infinity_bits;
}

bool prim_is_integer(singa_prim_type type)
{
    return types[type].bytes > 0 && !prim_is_float(type);
}

size_t prim_bytes_of(const singa_prim_plan *plan, singa_prim_type type)
{
    return type == SINGA_PRIM_CUSTOM ? plan->options.custom_bytes : types[type].bytes;
}

/* Groups of options. */
enum {
    TAKES_TRANSFORM = 1,
    TAKES_OPERATOR = 2,
    TAKES_REVERSE = 4,
    TAKES_PREDICATE = 8,
    TAKES_ORDER = 16,
    TAKES_ALL_OF_SCAN = TAKES_TRANSFORM | TAKES_OPERATOR | TAKES_REVERSE
};

static const struct {
    const char *name;
    prim_family family;
    int takes;
} algorithms[] = {
    [SINGA_PRIM_REDUCE] = {"reduce", FAMILY_FOLD, TAKES_TRANSFORM | TAKES_OPERATOR},
    [SINGA_PRIM_ARG_MIN] = {"arg-min", FAMILY_FOLD, TAKES_TRANSFORM},
    [SINGA_PRIM_ARG_MAX] = {"arg-max", FAMILY_FOLD, TAKES_TRANSFORM},
    [SINGA_PRIM_INCLUSIVE_SCAN] = {"inclusive scan", FAMILY_FOLD, TAKES_ALL_OF_SCAN},
    [SINGA_PRIM_EXCLUSIVE_SCAN] = {"exclusive scan", FAMILY_FOLD, TAKES_ALL_OF_SCAN},
    [SINGA_PRIM_SELECT] = {"select", FAMILY_FOLD, TAKES_TRANSFORM | TAKES_PREDICATE},
    [SINGA_PRIM_HISTOGRAM] = {"histogram", FAMILY_HISTOGRAM, TAKES_TRANSFORM},
    [SINGA_PRIM_SORT] = {"sort", FAMILY_RADIX, TAKES_ORDER},
    [SINGA_PRIM_TOP_K] = {"top-k", FAMILY_RADIX, TAKES_ORDER},
};

const char *prim_algorithm_name(singa_prim_algorithm algorithm)
{
    return algorithms[algorithm].name;
}

prim_family prim_family_of(singa_prim_algorithm algorithm)
{
    return algorithms[algorithm].family;
}

bool prim_scans(singa_prim_algorithm algorithm)
{
    return algorithms[algorithm].takes & (TAKES_REVERSE | TAKES_PREDICATE);
}

bool prim_finds_positions(singa_prim_algorithm algorithm)
{
    return algorithm == SINGA_PRIM_ARG_MIN || algorithm == SINGA_PRIM_ARG_MAX;
}

static singa_prim_status check_enumerations(const singa_prim_plan_options *options)
{
    if (options->algorithm < SINGA_PRIM_REDUCE || options->algorithm > SINGA_PRIM_TOP_K)
        return PRIM_REFUSE("there is no algorithm %d", (int)options->algorithm);
    if ((unsigned)options->operation > SINGA_PRIM_MAX)
        return PRIM_REFUSE("there is no operation %d", (int)options->operation);
    singa_prim_type given[] = {options->input, options->accumulator, options->output,
                               options->values};
    bool has_custom = false;
    for (size_t i = 0; i < sizeof given / sizeof *given; i++) {
        if ((unsigned)given[i] > SINGA_PRIM_CUSTOM)
            return PRIM_REFUSE("there is no type %d", (int)given[i]);
        has_custom |= given[i] == SINGA_PRIM_CUSTOM;
    }
    /* Elements live in registers and local memory. */
    const size_t largest_custom = 1024;
    if (has_custom && (!options->source || options->custom_bytes == 0))
        return PRIM_REFUSE("a custom type needs `source` to define it, and `custom_bytes`");
    if (!has_custom && options->custom_bytes > 0)
        return PRIM_REFUSE("`custom_bytes` is set, but no type is custom");
    if (options->custom_bytes > largest_custom)
        return PRIM_FAIL(SINGA_PRIM_ERROR_UNSUPPORTED, "a custom type has at most %zu bytes",
                         largest_custom);
    return SINGA_PRIM_OK;
}

static singa_prim_status check_relevance(const singa_prim_plan_options *options)
{
    const struct {
        const char *name;
        bool is_set;
        int group;
    } uses[] = {
        {"accumulator", options->accumulator, TAKES_TRANSFORM},
        {"output", options->output, TAKES_TRANSFORM},
        {"transform", options->transform, TAKES_TRANSFORM},
        {"operation", options->operation, TAKES_OPERATOR},
        {"combine", options->combine, TAKES_OPERATOR},
        {"identity", options->identity, TAKES_OPERATOR},
        {"commutative", options->commutative, TAKES_OPERATOR},
        {"reverse", options->reverse, TAKES_REVERSE},
        {"predicate", options->predicate, TAKES_PREDICATE},
        {"values", options->values, TAKES_ORDER},
        {"descending", options->descending, TAKES_ORDER},
        {"positions", options->positions, TAKES_ORDER},
    };
    for (size_t i = 0; i < sizeof uses / sizeof *uses; i++) {
        if (uses[i].is_set && !(algorithms[options->algorithm].takes & uses[i].group))
            return PRIM_REFUSE("%s has no use for the option `%s`",
                               prim_algorithm_name(options->algorithm), uses[i].name);
    }
    return SINGA_PRIM_OK;
}

static singa_prim_status settle_order(singa_prim_plan_options *options)
{
    if (types[options->input].bytes == 0)
        return PRIM_REFUSE("keys are integers or floats, but `input` is %s",
                           types[options->input].name);
    if (options->positions && !options->values)
        options->values = SINGA_PRIM_INT64;
    if (options->positions && !prim_is_integer(options->values))
        return PRIM_REFUSE("positions are integers, but `values` is %s",
                           types[options->values].name);
    options->output = options->input;
    return SINGA_PRIM_OK;
}

static singa_prim_status settle_operator(singa_prim_plan_options *options)
{
    if (options->combine && !options->identity)
        return PRIM_REFUSE("`combine` needs an `identity`");
    if (options->combine && options->operation)
        return PRIM_REFUSE("`combine` and `operation` are both set");
    if (prim_finds_positions(options->algorithm))
        options->operation =
            options->algorithm == SINGA_PRIM_ARG_MIN ? SINGA_PRIM_MIN : SINGA_PRIM_MAX;
    options->commutative |= !options->combine;
    if (options->accumulator == SINGA_PRIM_CUSTOM && !options->combine &&
        options->algorithm != SINGA_PRIM_SELECT)
        return PRIM_REFUSE(
            "%s of a custom accumulator needs %s", prim_algorithm_name(options->algorithm),
            algorithms[options->algorithm].takes & TAKES_OPERATOR ? "`combine`"
                                                                  : "a `transform` to a number");
    return SINGA_PRIM_OK;
}

static singa_prim_status settle_types(singa_prim_plan_options *options,
                                      const singa_prim_capabilities *device)
{
    bool is_histogram = options->algorithm == SINGA_PRIM_HISTOGRAM;
    if (!options->input && (!options->transform || !options->accumulator))
        return PRIM_REFUSE("without an `input` type, `transform` and `accumulator` are needed");
    if (!options->accumulator)
        options->accumulator = options->input;
    if (!options->output)
        options->output = is_histogram ? SINGA_PRIM_UINT64 : options->accumulator;

    bool accumulates_custom = options->accumulator == SINGA_PRIM_CUSTOM;
    if (is_histogram && !prim_is_integer(options->output))
        return PRIM_REFUSE("counts are integers, but `output` is %s", types[options->output].name);
    if (!is_histogram && accumulates_custom != (options->output == SINGA_PRIM_CUSTOM))
        return PRIM_REFUSE("`accumulator` and `output` are both custom, or neither is");
    if (!options->transform && accumulates_custom != (options->input == SINGA_PRIM_CUSTOM))
        return PRIM_REFUSE("a `transform` is needed to turn %s into %s", types[options->input].name,
                           types[options->accumulator].name);
    if (!device->has_float64 &&
        (options->input == SINGA_PRIM_FLOAT64 || options->accumulator == SINGA_PRIM_FLOAT64 ||
         options->output == SINGA_PRIM_FLOAT64))
        return PRIM_FAIL(SINGA_PRIM_ERROR_UNSUPPORTED, "%s has no float64", device->name);
    return SINGA_PRIM_OK;
}

singa_prim_status prim_settle_options(singa_prim_plan_options *options,
                                      const singa_prim_capabilities *device)
{
    singa_prim_status status = check_enumerations(options);
    if (!status)
        status = check_relevance(options);
    if (status)
        return status;
    if (prim_family_of(options->algorithm) == FAMILY_RADIX)
        return settle_order(options);
    status = settle_types(options, device);
    return status ? status : settle_operator(options);
}
