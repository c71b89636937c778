/* Checks the importer's op table, and that docs/onnx-ops.md shows it. With the argument "write", it
 * prints that page. */
#include "../io/files.h"
#include "../support/tap.h"
#undef COUNT_OF
#include "onnx/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ROWS = 1024 };

static const struct onnx_op *rows[MAX_ROWS];
static size_t row_count;

static int first_opset(const struct onnx_op *op)
{
    return op->since > ONNX_FIRST_OPSET ? op->since : ONNX_FIRST_OPSET;
}

static int last_opset(const struct onnx_op *op)
{
    return op->until ? op->until : ONNX_LAST_OPSET;
}

static int compare_rows(const void *first, const void *second)
{
    const struct onnx_op *a = *(const struct onnx_op *const *)first;
    const struct onnx_op *b = *(const struct onnx_op *const *)second;
    int order = strcmp(a->name, b->name);
    return order ? order : first_opset(a) - first_opset(b);
}

static void print_rule(FILE *page, const struct onnx_rule *rule)
{
    fprintf(page, "`%s`", rule->name);
    if (!rule->choices || strcmp(rule->choices, "0|1") == 0)
        return;
    fputs(" (", page);
    for (const char *at = rule->choices; *at; at++)
        fputs(*at == '|' ? ", " : (char[]){*at, 0}, page);
    fputs(")", page);
}

static void print_page(FILE *page)
{
    size_t names = 0;
    for (size_t index = 0; index < row_count; index++)
        names += index == 0 || strcmp(rows[index]->name, rows[index - 1]->name) != 0;
    fprintf(
        page,
        "# ONNX ops\n\n"
        "The [importer](onnx.md) takes these %zu ops of the default domain, with the attributes "
        "and values\nthat are listed, and refuses any other. `tests/onnx/table write` prints "
        "this page.\n\n"
        "| Op | Opsets | Attributes | Also refused |\n|---|---|---|---|\n",
        names);
    for (size_t index = 0; index < row_count; index++) {
        const struct onnx_op *op = rows[index];
        fprintf(page, "| %s | %d", op->name, first_opset(op));
        if (last_opset(op) != first_opset(op))
            fprintf(page, " to %d", last_opset(op));
        fputs(" | ", page);
        for (const struct onnx_rule *rule = op->rules; rule && rule->name; rule++) {
            fputs(rule == op->rules ? "" : ", ", page);
            print_rule(page, rule);
        }
        fprintf(page, " | %s |\n", op->limits ? op->limits : "");
    }
}

static void rows_are_well_formed(void)
{
    CHECK(row_count > 0 && row_count < MAX_ROWS);
    for (size_t index = 0; index < row_count; index++) {
        const struct onnx_op *op = rows[index];
        const char *rest = op->inputs + strspn(op->inputs, "wapsxWAPSX");
        CHECK_THAT(op->run && (!*rest || (rest > op->inputs && strcmp(rest, "*") == 0)),
                   "%s has the inputs \"%s\"", op->name, op->inputs);
        for (int opset = first_opset(op); opset <= last_opset(op); opset++)
            CHECK_THAT(onnx_find_op(op->name, opset) == op, "two rows have %s in opset %d",
                       op->name, opset);
    }
}

static void the_docs_show_the_table(void)
{
    if (!getenv("TOP_SRCDIR")) {
        tap_skip("TOP_SRCDIR is not set; run it through make check");
        return;
    }
    char path[1024];
    snprintf(path, sizeof path, "%s/docs/onnx-ops.md", getenv("TOP_SRCDIR"));
    char *text;
    size_t bytes;
    FILE *page = open_memstream(&text, &bytes);
    print_page(page);
    fclose(page);
    CHECK_THAT(blobs_equal(read_file(path), blob_of(text, bytes)),
               "the page is out of date; run tests/onnx/table write >%s", path);
    free(text);
}

int main(int count, char **arguments)
{
    while (row_count < MAX_ROWS && (rows[row_count] = onnx_op_at(row_count)))
        row_count++;
    qsort((void *)rows, row_count, sizeof *rows, compare_rows);
    if (count > 1 && strcmp(arguments[1], "write") == 0) {
        print_page(stdout);
        return 0;
    }
    RUN(rows_are_well_formed);
    RUN(the_docs_show_the_table);
    return tap_finish();
}
