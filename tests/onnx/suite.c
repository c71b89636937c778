/* Runs ONNX's own test cases through the importer. Each must be right, or be refused cleanly.
 *
 *     suite                          Debian's cases, against the share that must pass
 *     suite [-d FOLDER] [WORD...]    the cases in FOLDER's subfolders whose paths hold a WORD, with
 *                                    the reason for each that is refused
 */
#include "../io/files.h"
#include "../support/tap.h"
#include "config.h"

#include <fnmatch.h>
#include <glob.h>
#include <jansson.h>
#include <libgen.h>
#include <math.h>
#include <singa/extend.h>
#include <singa/singa.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PORTS = 64, PATH_BYTES = 1024 };

static const double least_share = 0.9;

static const char debian_root[] = "/usr/share/libonnx-testdata/data";
static const char *root = debian_root;
static char **words;
static bool is_verbose;
static singa_scope *scope;

/* The cases whose expected values do not follow from the specification. Their types and shapes are
 * still checked. docs/onnx-conformance.md has the reasons. */
static const struct {
    const char *pattern;
    bool is_corrected; /* in suites after Debian's, where it must be right */
} unfounded[] = {
    /* One draw from NumPy's generator. */
    {"test_bernoulli", false},
    {"test_bernoulli_double*", false},
    {"test_bernoulli_expanded", false},
    /* Indices are taken to count in the default shape, and not in the output's. */
    {"test_maxunpool_export_with_output_shape", true},
    /* The corners are not aligned: the output's length is taken to be 2.4 or 3.2. */
    {"test_resize_downsample_scales_cubic_align_corners", true},
    {"test_resize_downsample_scales_linear_align_corners", true},
    /* The rest are in later suites, and tests/crosscheck/onnx_suite.py runs them again with
     * corrected values. Rounding noise stands for a value that is exactly 0. */
    {"test_dft_inverse", false},
    {"test_dft_inverse_opset19", false},
    /* The graph's own sum must round to 1, whose logarithm is 0. */
    {"test_logsoftmax_small_log_probability_*_expanded", false},
    {"test_logsoftmax_small_log_probability_*_expanded_ver18", false},
};

enum verdict { RIGHT, REFUSED, WRONG, UNFOUNDED, VERDICT_COUNT };
static const char *const verdict_names[] = {"right", "refused", "WRONG", "unfounded"};

/* ---- Comparing ---- */

static double *read_doubles(singa_tensor *tensor)
{
    size_t count = singa_tensor_count(tensor);
    double *values = calloc(count + 1, sizeof *values);
    singa_read(scope, singa_cast(scope, tensor, SINGA_FLOAT64), values, count * sizeof *values);
    return values;
}

/* A case may have tolerances of its own, in place of the usual ones of ONNX's runner. */
static struct {
    double relative;
    double absolute;
} tolerance;

static void read_tolerance(const char *folder)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/data.json", folder);
    tolerance.relative = 1e-3;
    tolerance.absolute = 1e-7;
    json_t *own = json_load_file(path, 0, NULL);
    if (own)
        CHECK(json_unpack(own, "{s?F s?F}", "rtol", &tolerance.relative, "atol",
                          &tolerance.absolute) == 0);
    json_decref(own);
}

/* The 16-bit floats are allowed two steps, since one may be more than the tolerance. */
static bool is_close(double actual, double expected, singa_dtype dtype)
{
    if (!singa_dtype_is_float(dtype) || !isfinite(expected))
        return actual == expected || (isnan(actual) && isnan(expected));
    double share = tolerance.relative;
    if (singa_dtype_size(dtype) == 2)
        share = fmax(share, dtype == SINGA_BFLOAT16 ? 0x1p-6 : 0x1p-9);
    return fabs(actual - expected) <= tolerance.absolute + share * fabs(expected);
}

static void compare(singa_tensor *actual, singa_tensor *expected)
{
    singa_dtype dtype = singa_tensor_dtype(expected);
    singa_shape_text shape = singa_format_shape(singa_tensor_shape(actual));
    singa_shape_text expected_shape = singa_format_shape(singa_tensor_shape(expected));
    if (singa_tensor_dtype(actual) != dtype || strcmp(shape.text, expected_shape.text) != 0) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s %s, not %s %s",
                   singa_dtype_name(singa_tensor_dtype(actual)), shape.text,
                   singa_dtype_name(dtype), expected_shape.text);
        return;
    }
    double *values = read_doubles(actual);
    double *expected_values = read_doubles(expected);
    for (int64_t index = 0; index < singa_tensor_count(expected); index++)
        if (!is_close(values[index], expected_values[index], dtype))
            singa_fail(scope, SINGA_ERROR_NUMERIC, "element %ld is %.9g, not %.9g", (long)index,
                       values[index], expected_values[index]);
    free(expected_values);
    free(values);
}

/* ---- One case ---- */

static size_t read_tensors(const char *folder, const char *kind, singa_tensor **tensors)
{
    size_t count = 0;
    for (; count < MAX_PORTS; count++) {
        char path[PATH_BYTES];
        snprintf(path, sizeof path, "%s/test_data_set_0/%s_%zu.pb", folder, kind, count);
        if (access(path, F_OK) != 0)
            break;
        tensors[count] = singa_load_onnx_tensor(scope, path);
    }
    return count;
}

static void run_model(const char *folder, bool for_inference)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/model.onnx", folder);
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.for_inference = for_inference;
    singa_module *model = singa_load_model(scope, path, &options);

    singa_tensor *inputs[MAX_PORTS];
    singa_tensor *expected[MAX_PORTS];
    singa_tensor *outputs[MAX_PORTS];
    size_t input_count = read_tensors(folder, "input", inputs);
    size_t count = read_tensors(folder, "output", expected);
    singa_forward_all(scope, model, inputs, input_count, outputs, count, SINGA_EVALUATION);
    for (size_t index = 0; index < count && singa_sync(scope) == SINGA_OK; index++) {
        compare(outputs[index], expected[index]);
        singa_fail_context(scope, "output %zu", index);
    }
    singa_module_destroy(model);
}

static const uint8_t *next_field(const uint8_t *at, uint64_t *number, uint64_t *value)
{
    uint64_t parts[2] = {0, 0};
    for (int part = 0; part < 2; part++)
        for (int shift = 0, more = 1; more; shift += 7, more = *at++ >> 7)
            parts[part] |= (uint64_t)(*at & 0x7F) << shift;
    *number = parts[0] >> 3;
    *value = parts[1];
    return (parts[0] & 7) == 2 ? at + parts[1] : at;
}

static bool has_plain_types(const uint8_t *at, const uint8_t *end, int depth)
{
    /* The fields that lead to a type: graph; input or output; type; tensor_type; elem_type. */
    static const uint64_t ways[][2] = {{7, 7}, {11, 12}, {2, 2}, {1, 1}, {1, 1}};
    enum { FLOAT = 1, INT64 = 7, BOOL = 9, LAST = COUNT_OF(ways) - 1 };
    bool is_found = false;
    while (at < end) {
        uint64_t number;
        uint64_t value;
        at = next_field(at, &number, &value);
        if (number != ways[depth][0] && number != ways[depth][1])
            continue;
        if (depth == LAST)
            return value == FLOAT || value == INT64 || value == BOOL;
        if (!has_plain_types(at - value, at, depth + 1))
            return false;
        is_found = true;
    }
    return is_found;
}

/* Whether all of a case's inputs and outputs are float32, int64 or bool tensors. It is told from
 * the model's bytes, with no help from the importer. */
static bool is_plain(const char *folder)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/model.onnx", folder);
    blob content = read_file(path);
    return has_plain_types(content.data, content.data + content.size, 0);
}

static bool is_unfounded(const char *name)
{
    for (size_t index = 0; index < COUNT_OF(unfounded); index++)
        if (fnmatch(unfounded[index].pattern, name, 0) == 0)
            return root == debian_root || !unfounded[index].is_corrected;
    return false;
}

static enum verdict judge(const char *folder)
{
    read_tolerance(folder);
    run_model(folder, false);
    singa_status status = singa_scope_status(scope);
    if (status == SINGA_OK) {
        run_model(folder, true);
        return singa_fail_context(scope, "for inference") == SINGA_OK ? RIGHT : WRONG;
    }
    if (status == SINGA_ERROR_NUMERIC && is_unfounded(strrchr(folder, '/') + 1))
        return UNFOUNDED;
    return status == SINGA_ERROR_UNSUPPORTED ? REFUSED : WRONG;
}

/* ---- A group of cases ---- */

static bool is_chosen(const char *path)
{
    for (char **word = words; *word; word++)
        if (strstr(path + strlen(root), *word))
            return true;
    return !*words;
}

/* `least` is the share of the cases with plain types that must be right. */
static void run_group(const char *group, double least)
{
    char pattern[PATH_BYTES];
    snprintf(pattern, sizeof pattern, "%s/%s/test_*/model.onnx", root, group);
    glob_t found;
#ifndef HAVE_PROTOBUF
    tap_skip("built without protobuf-c");
    return;
#endif
    if (glob(pattern, 0, NULL, &found) != 0) {
        tap_skip("ONNX's test data is missing; on Debian, install libonnx-testdata");
        return;
    }
    int counts[VERDICT_COUNT] = {0};
    int plain = 0;
    int plain_right = 0;
    for (size_t index = 0; index < found.gl_pathc; index++) {
        const char *folder = dirname(found.gl_pathv[index]);
        if (!is_chosen(folder))
            continue;
        enum verdict verdict = judge(folder);
        bool has_plain = is_plain(folder);
        counts[verdict]++;
        plain += has_plain;
        plain_right += has_plain && verdict == RIGHT;
        const char *error = singa_scope_error(scope);
        const char *reason = strstr(error, "model.onnx: ");
        if (verdict == WRONG || (is_verbose && verdict != RIGHT))
            tap_note("%s%s %s: %s", verdict_names[verdict], has_plain ? "" : " (other types)",
                     strrchr(folder, '/') + 1, reason ? strchr(reason, ' ') + 1 : error);
        singa_scope_reset(scope);
    }
    globfree(&found);
    tap_note("%s: %d right, %d refused, %d wrong, %d unfounded; with plain types, %d of %d right",
             group, counts[RIGHT], counts[REFUSED], counts[WRONG], counts[UNFOUNDED], plain_right,
             plain);
    CHECK_EQUAL(counts[WRONG], 0);
    CHECK_THAT(plain_right >= least * plain, "fewer than %.0f%% are right", 100 * least);
}

static void node_cases(void)
{
    run_group("node", least_share);
}

static void pytorch_converted_cases(void)
{
    run_group("pytorch-converted", least_share);
}

static void pytorch_operator_cases(void)
{
    run_group("pytorch-operator", least_share);
}

static void simple_cases(void)
{
    run_group("simple", 0);
}

static void chosen_cases(void)
{
    run_group("*", 0);
}

int main(int count, char **arguments)
{
    is_verbose = count > 1;
    words = arguments + 1;
    if (count > 2 && strcmp(arguments[1], "-d") == 0) {
        root = arguments[2];
        words += 2;
    }
    scope = singa_scope_create(NULL);
    if (is_verbose) {
        RUN(chosen_cases);
    } else {
        RUN(node_cases);
        RUN(pytorch_converted_cases);
        RUN(pytorch_operator_cases);
        RUN(simple_cases);
    }
    singa_scope_destroy(scope);
    return tap_finish();
}
