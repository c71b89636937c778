/* The op table: finding a row, and listing the ways in which a node departs from it. */
#include "onnx/model.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { PROBLEM_BYTES = 240 };

/* ---- Problems ---- */

void onnx_problem(struct onnx_problems *problems, const char *format, ...)
{
    char problem[PROBLEM_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);

    problems->count++;
    if (!problems->seen)
        problems->seen = json_object();
    if (json_object_get(problems->seen, problem))
        return;
    if (json_object_set_new_nocheck(problems->seen, problem, json_null()) != 0)
        out_of_memory(problems->scope);
    size_t length = strlen(problems->text);
    const char *separator = length ? "; " : "";
    if (length + strlen(separator) + strlen(problem) < sizeof problems->text)
        stpcpy(stpcpy(problems->text + length, separator), problem);
    else
        problems->left_out++;
}

void onnx_refuse(struct onnx_problems *problems, const struct onnx_node *node, const char *format,
                 ...)
{
    char what[PROBLEM_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    onnx_problem(problems, "%s with %s", node->op->name, what);
}

void onnx_report(struct onnx_problems *problems)
{
    if (problems->left_out)
        singa_fail(problems->scope, SINGA_ERROR_UNSUPPORTED, "not supported: %s; and %zu more",
                   problems->text, problems->left_out);
    else if (*problems->text)
        singa_fail(problems->scope, SINGA_ERROR_UNSUPPORTED, "not supported: %s", problems->text);
    json_decref(problems->seen);
}

/* ---- Rows ---- */

/* Calls `matches` on the rows in turn, and returns the first for which it holds. */
static const struct onnx_op *search(bool (*matches)(const struct onnx_op *op, void *wanted),
                                    void *wanted)
{
    static const struct onnx_op *const own_tables[] = {onnx_basic_ops, onnx_control_ops, NULL};
    static const struct onnx_op *const *const lists[] = {own_tables, onnx_tensor_tables,
                                                         onnx_network_tables};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (const struct onnx_op *const *table = lists[list]; *table; table++)
            for (const struct onnx_op *op = *table; op->name; op++)
                if (matches(op, wanted))
                    return op;
    return NULL;
}

static bool is_last_counted(const struct onnx_op *op, void *left)
{
    (void)op;
    return (*(size_t *)left)-- == 0;
}

const struct onnx_op *onnx_op_at(size_t index)
{
    return search(is_last_counted, &index);
}

static bool covers(int since, int until, int opset)
{
    return opset >= since && (until == 0 || opset <= until);
}

static bool serves(const struct onnx_op *op, void *wanted)
{
    const struct onnx_node *node = wanted;
    return strcmp(op->name, node->name) == 0 && covers(op->since, op->until, node->opset);
}

const struct onnx_op *onnx_find_op(const char *name, int opset)
{
    return search(serves, &(struct onnx_node){.name = name, .opset = opset});
}

char onnx_input_letter(const struct onnx_op *op, size_t index)
{
    size_t count = strcspn(op->inputs, "*");
    if (index >= count && op->inputs[count] != '*')
        return 0;
    return op->inputs[index < count ? index : count - 1];
}

/* ---- Checking a node ---- */

static void check_counts(struct onnx_problems *problems, const struct onnx_node *node)
{
    const struct onnx_op *op = node->op;
    if (node->input_count > 0 && !onnx_input_letter(op, node->input_count - 1))
        onnx_refuse(problems, node, "%zu inputs", node->input_count);
    size_t letters = strcspn(op->inputs, "*");
    for (size_t index = 0; index < letters || index < node->input_count; index++)
        if (islower(onnx_input_letter(op, index)) &&
            (index >= node->input_count || !node->inputs[index]))
            onnx_refuse(problems, node, "no input %zu", index);
    if (node->output_count > (size_t)(op->most_outputs ? op->most_outputs : 1))
        onnx_refuse(problems, node, "%zu outputs", node->output_count);
}

static void check_text(struct onnx_problems *problems, const struct onnx_node *node,
                       const struct onnx_rule *rule, const char *text)
{
    if (!rule->choices)
        return;
    for (const char *choice = rule->choices; *choice; choice += *choice == '|') {
        size_t length = strcspn(choice, "|");
        if (strlen(text) == length && strncmp(choice, text, length) == 0)
            return;
        choice += length;
    }
    onnx_refuse(problems, node, "%s = %s", rule->name, text);
}

static void check_integer(struct onnx_problems *problems, const struct onnx_node *node,
                          const struct onnx_rule *rule, int64_t value)
{
    singa_dtype dtype;
    if (rule->is_type && !onnx_to_dtype(value, &dtype))
        onnx_refuse(problems, node, "%s = %s", rule->name, onnx_type_name(value));
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    check_text(problems, node, rule, text);
}

static void check_attribute(struct onnx_problems *problems, const struct onnx_node *node,
                            const struct onnx_attribute *attribute)
{
    const struct onnx_rule *rule = node->op->rules;
    while (rule && rule->name &&
           (strcmp(rule->name, attribute->name) != 0 ||
            !covers(rule->since, rule->until, node->opset)))
        rule++;
    if (!rule || !rule->name)
        onnx_refuse(problems, node, "the attribute %s", attribute->name);
    else if (attribute->kind != rule->kind)
        onnx_refuse(problems, node, "the wrong kind of value for %s", rule->name);
    else if (attribute->kind == ONNX_TEXT)
        check_text(problems, node, rule, attribute->text);
    else if (attribute->kind == ONNX_INTEGER)
        check_integer(problems, node, rule, attribute->integer);
    else if (attribute->kind == ONNX_TEXTS)
        for (size_t index = 0; index < attribute->texts.count; index++)
            check_text(problems, node, rule, attribute->texts.values[index]);
    else if (attribute->kind == ONNX_INTEGERS)
        for (size_t index = 0; index < attribute->integers.count; index++)
            check_integer(problems, node, rule, attribute->integers.values[index]);
}

void onnx_check_node(struct onnx_problems *problems, const struct onnx_node *node)
{
    size_t before = problems->count;
    check_counts(problems, node);
    for (size_t index = 0; index < node->attribute_count; index++)
        check_attribute(problems, node, &node->attributes[index]);
    for (const struct onnx_rule *rule = node->op->rules; rule && rule->name; rule++)
        if (rule->is_required && covers(rule->since, rule->until, node->opset) &&
            !onnx_attribute(node, rule->name))
            onnx_refuse(problems, node, "no %s", rule->name);
    if (node->op->check && problems->count == before)
        node->op->check(problems, node);
}
